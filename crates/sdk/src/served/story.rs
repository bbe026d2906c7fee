//! A run's messages, read from its agents' journals while other processes write them.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use fleet_budget::{Catalog, Spend};
use fleet_bus::{Bus, BusError, Tail, now};
use fleet_protocol::{
    AGENT_JOURNAL, AgentId, Ending, Event, Moment, News, Outcome, Record, ScopeId,
};

use super::Cursor;
use crate::{Body, Init, Message, SessionInfo, System, projection::Projection};

struct Feed {
    tail: Tail,
    unread: VecDeque<Record>,
    read: u64,
}

impl Feed {
    fn of(agent: &AgentId) -> Self {
        Self { tail: Tail::new(agent.as_str(), AGENT_JOURNAL), unread: VecDeque::new(), read: 0 }
    }
}

/// Tells a run from a [`Cursor`] on.
pub struct Story {
    root: AgentId,
    projection: Projection,
    /// The root, and the subagents that have started and not ended.
    feeds: BTreeMap<AgentId, Feed>,
    /// Where to start telling, until it has been reached.
    start: Option<Cursor>,
    results: usize,
    /// What to tell after the run's first message.
    pub notes: Vec<String>,
    /// The attempt that the root's journal is in, and when that began.
    attempt: Option<(ScopeId, Moment)>,
    /// How the root's last record says that it ended.
    ending: Option<Ending>,
    told: Option<Vec<(Cursor, Message)>>,
}

/// What a root's journal says of the attempt that has just ended.
pub struct Account {
    /// Its result.
    pub result: Message,
    /// How long the journal is.
    pub records: u64,
    /// Whether its prompt could go on.
    pub is_unfinished: bool,
}

impl Story {
    /// A story that has yet to read anything.
    pub fn new(root: AgentId, forwards_subagent_text: bool, from: Cursor) -> Self {
        Self {
            projection: Projection::new(root.clone(), 0, forwards_subagent_text),
            feeds: BTreeMap::from([(root.clone(), Feed::of(&root))]),
            results: from.results,
            start: Some(from),
            root,
            notes: Vec::new(),
            attempt: None,
            ending: None,
            told: Some(Vec::new()),
        }
    }

    /// Reads a whole run, to give the result of the attempt that ended with `outcome`.
    pub async fn account(
        bus: &dyn Bus,
        (root, attempt): (&AgentId, &ScopeId),
        outcome: &Outcome,
        spend: &Spend,
        catalog: &Catalog,
    ) -> Result<Account, BusError> {
        let story = Self::new(root.clone(), false, Cursor::default());
        let mut story = Self { told: None, start: None, ..story };
        story.fetch_root(bus).await?;
        story.advance(bus, u64::MAX).await?;
        let began = story.attempt.filter(|(journalled, _)| journalled == attempt);
        if began.is_none() {
            story.projection.begin_prompt();
        }
        let took = Duration::from_millis(began.map_or(0, |(_, at)| now().since(at)));
        let result = story.projection.result(outcome.clone(), spend, catalog, took);
        Ok(Account {
            result: story.projection.stamp(result),
            records: story.feeds[root].read,
            is_unfinished: matches!(outcome.ending, Ending::Halted(_))
                || story.ending.as_ref() != Some(&outcome.ending),
        })
    }

    /// Whether the run's first message is next, and with it the notes.
    pub fn is_about_to_open(&self) -> bool {
        self.feeds[&self.root].read == 0 && !self.feeds[&self.root].unread.is_empty()
    }

    /// How many results have been told.
    pub fn results(&self) -> usize {
        self.results
    }

    /// Counts a result as told, and gives the place after it.
    pub fn pass_result(&mut self) -> Cursor {
        self.results += 1;
        self.cursor()
    }

    /// The messages for news that no journal holds.
    pub fn live(&mut self, news: News) -> Vec<Message> {
        let bodies = self.projection.bodies_for(news);
        bodies.into_iter().map(|body| self.projection.stamp(body)).collect()
    }

    /// Fetches what the root has recorded. Only a caller that learns of the run's results afterwards knows where each
    /// falls among these records.
    pub async fn fetch_root(&mut self, bus: &dyn Bus) -> Result<(), BusError> {
        self.fetch(bus, &self.root.clone()).await
    }

    /// The messages up to the root's first `records`, each with the place after it.
    pub async fn advance(
        &mut self,
        bus: &dyn Bus,
        records: u64,
    ) -> Result<Vec<(Cursor, Message)>, BusError> {
        if self.start.is_some() {
            self.read_all(bus, records).await?;
            self.start = None;
            // Only now is every journal at its place, which the messages that were still ahead must name.
            let place = self.cursor();
            for (cursor, _) in self.told.iter_mut().flatten() {
                cursor.records.clone_from(&place.records);
            }
        }
        self.read_all(bus, records).await?;
        Ok(self.told.as_mut().map(std::mem::take).unwrap_or_default())
    }

    /// Whether the root's first `records` have been told.
    pub fn has_told(&self, records: u64) -> bool {
        self.feeds[&self.root].read >= records
    }

    /// A subagent's id sorts after its parent's, so one pass meets those that it opens.
    async fn read_all(&mut self, bus: &dyn Bus, records: u64) -> Result<(), BusError> {
        let mut next = Some(self.root.clone());
        while let Some(agent) = next {
            let is_root = agent == self.root;
            if !is_root {
                self.fetch(bus, &agent).await?;
            }
            let limit = match &self.start {
                Some(start) => start.records.get(self.suffix(&agent)).copied().unwrap_or(0),
                None if is_root => records,
                None => u64::MAX,
            };
            self.read_up_to(bus, &agent, limit).await?;
            next = self
                .feeds
                .range(agent.clone()..)
                .map(|(id, _)| id)
                .find(|id| **id != agent)
                .cloned();
        }
        Ok(())
    }

    async fn fetch(&mut self, bus: &dyn Bus, agent: &AgentId) -> Result<(), BusError> {
        if let Some(feed) = self.feeds.get_mut(agent) {
            feed.unread.extend(feed.tail.read::<Record>(bus).await?);
        }
        Ok(())
    }

    async fn read_up_to(
        &mut self,
        bus: &dyn Bus,
        agent: &AgentId,
        limit: u64,
    ) -> Result<(), BusError> {
        while let Some(feed) = self.feeds.get_mut(agent).filter(|feed| feed.read < limit)
            && let Some(record) = feed.unread.pop_front()
        {
            match &record.event {
                Event::SubagentFinished { agent: child, .. } => {
                    self.fetch(bus, child).await?;
                    Box::pin(self.read_up_to(bus, child, u64::MAX)).await?;
                    self.feeds.remove(child);
                }
                Event::SubagentStarted(subagent) => {
                    self.feeds.insert(subagent.agent.clone(), Feed::of(&subagent.agent));
                }
                _ => {}
            }
            self.tell(agent, record);
        }
        Ok(())
    }

    fn tell(&mut self, agent: &AgentId, record: Record) {
        let mut bodies = if *agent == self.root { self.follow_root(&record) } else { Vec::new() };
        bodies.extend(self.projection.bodies_for(News::Recorded(agent.clone(), record)));
        let Some(feed) = self.feeds.get_mut(agent) else { return };
        feed.read += 1;
        let (read, name) = (feed.read, self.suffix(agent).to_owned());
        if let Some(start) = &self.start {
            let is_last = start.records.get(&name) == Some(&read);
            let ahead = start.ahead.as_ref().filter(|(cut, _)| is_last && *cut == name);
            bodies.drain(..bodies.len().saturating_sub(ahead.map_or(0, |(_, ahead)| *ahead)));
        }
        if bodies.is_empty() || self.told.is_none() {
            return;
        }
        let place = self.cursor();
        for (ahead, body) in (0..bodies.len()).rev().zip(bodies) {
            let cursor =
                Cursor { ahead: (ahead > 0).then(|| (name.clone(), ahead)), ..place.clone() };
            self.told.get_or_insert_default().push((cursor, self.projection.stamp(body)));
        }
    }

    fn follow_root(&mut self, Record { at, event }: &Record) -> Vec<Body> {
        self.ending =
            if let Event::Finished(end) = event { Some(end.ending.clone()) } else { None };
        if let Event::Started { run, .. } | Event::Resumed(run) = event {
            self.attempt = Some((run.id.clone(), *at));
            self.projection.begin_prompt();
        }
        let Event::Started { spec, run } = event else { return Vec::new() };
        self.projection.max_retries = spec.max_retries;
        let agents = spec.subagents.iter().map(|agent| (agent.name.clone(), String::new()));
        let info = SessionInfo { agents: agents.collect(), ..SessionInfo::default() };
        let init = System::Init(Init::new(spec, &info, &run.workspace.root).into());
        let notes = self.notes.drain(..).map(|content| System::Informational { content });
        std::iter::once(init).chain(notes).map(Body::System).collect()
    }

    fn suffix<'a>(&self, agent: &'a AgentId) -> &'a str {
        agent.as_str().strip_prefix(self.root.as_str()).unwrap_or_default()
    }

    fn cursor(&self) -> Cursor {
        let records = self.feeds.iter().map(|(id, feed)| (self.suffix(id).to_owned(), feed.read));
        Cursor { results: self.results, records: records.collect(), ahead: None }
    }
}
