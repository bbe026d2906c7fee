//! The registry's decisions, with no I/O. Its changes are stored before its effects start or anyone is answered.

mod access;
mod acts;
mod approvals;
mod joined;
mod passages;
mod runs;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

pub use acts::{Act, Deed};
use approvals::Approval;
use fleet_api::{Ceiling, TokenInfo, WorkerInfo, Workers};
use fleet_budget::Limit;
use fleet_protocol::{Address, AgentId, Format, Halt, Moment, ScopeId, Ticket};
use joined::Presence;
use passages::Passage;
use serde::{Deserialize, Serialize};

use crate::{Policy, Refusal, Run, Stage, Target};

pub(crate) const FORMAT: Format = Format { name: "fleet-registry", version: 1 };

/// How many of a team's runs are in the workers' queue at once. Another team's run waits behind no more than these.
const OFFERED_PER_TEAM: usize = 4;

/// How long a worker, or a request for approval, is listed after it was last heard of.
const MEMORY_MS: u64 = 10_000;

/// How long the answer to one is kept for a worker to fetch. It outlasts a move.
const ANSWER_MEMORY_MS: u64 = 60_000;

/// The effects of changes this close to the last may not have been carried out.
const LAST_WORDS_MS: u64 = 60_000;

/// One line of the registry.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Run(Box<Run>),
    Forgotten(AgentId),
    Act(AgentId, Act),
    /// A token by its hash, or its revocation.
    Token(String, Option<TokenInfo>),
    /// The fleet's limit, as a server's flags last gave it.
    Configured(Limit),
}

pub(crate) enum Effect {
    Offer(Ticket),
    Halt(Address, Halt),
    /// Nothing more may be spent in this scope.
    Close(ScopeId),
    Report(Box<Passage>),
}

/// A team's queued runs, by number.
#[derive(Default)]
struct Lane {
    waiting: VecDeque<u64>,
    offered: Vec<u64>,
}

/// A method that answers a service takes that service's question as its one argument: see [`Link`](crate::Link).
pub(crate) struct Book {
    pub(crate) now: Moment,
    /// The last change before this coordinator took over.
    pub(crate) inherited_at: Moment,
    pub(crate) changes: Vec<Change>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) configured: Option<Limit>,
    policy: Policy,
    runs: BTreeMap<u64, Run>,
    numbers: HashMap<AgentId, u64>,
    /// By team and idempotency key.
    keys: HashMap<(String, String), u64>,
    live: BTreeSet<u64>,
    lanes: HashMap<String, Lane>,
    is_paused: bool,
    acts: HashMap<AgentId, Vec<Act>>,
    act_count: usize,
    tokens: HashMap<String, TokenInfo>,
    approvals: HashMap<String, Approval>,
    joined: HashMap<u64, Presence>,
    workers: HashMap<String, (WorkerInfo, Moment)>,
}

impl Book {
    /// Folds the stored changes, and repeats whatever the last coordinator may not have got to.
    pub(crate) fn recover(
        policy: Policy,
        stored: Vec<Change>,
        is_paused: bool,
        now: Moment,
    ) -> Self {
        let mut book = Self {
            now,
            inherited_at: now,
            changes: Vec::new(),
            effects: Vec::new(),
            configured: None,
            policy,
            runs: BTreeMap::new(),
            numbers: HashMap::new(),
            keys: HashMap::new(),
            live: BTreeSet::new(),
            lanes: HashMap::new(),
            is_paused,
            acts: HashMap::new(),
            act_count: 0,
            tokens: HashMap::new(),
            approvals: HashMap::new(),
            joined: HashMap::new(),
            workers: HashMap::new(),
        };
        stored.iter().for_each(|change| book.apply(change));
        let latest = book.runs.values().map(|run| run.updated).max().unwrap_or(now);
        book.inherited_at = latest;
        for run in book.runs.values().filter(|run| latest.since(run.updated) < LAST_WORDS_MS) {
            let ended = run.conclusions.len().checked_sub(1);
            book.effects.extend(ended.map(|attempt| Effect::Close(run.scope().part(attempt))));
        }
        book.recall_passages(latest);
        for number in book.live.clone() {
            let run = &book.runs[&number];
            if run.is_joined() {
                book.joined.insert(number, Presence::at(now));
            } else if run.stage == Stage::Queued {
                book.enqueue(number);
            } else {
                book.effects.extend(run.halt.clone().map(|halt| Effect::Halt(run.address(), halt)));
                book.effects.push(Effect::Offer(run.ticket()));
            }
        }
        book
    }

    fn apply(&mut self, change: &Change) {
        let key_of = |run: &Run| run.key.clone().map(|(key, _)| (run.team.clone(), key));
        match change {
            Change::Run(run) => {
                self.numbers.insert(run.id.clone(), run.number);
                self.keys.extend(key_of(run).map(|key| (key, run.number)));
                if run.is_live() {
                    self.live.insert(run.number);
                } else {
                    self.live.remove(&run.number);
                }
                self.runs.insert(run.number, Run::clone(run));
            }
            Change::Act(run, act) => {
                self.acts.entry(run.clone()).or_default().push(act.clone());
                self.act_count += 1;
            }
            Change::Forgotten(id) => {
                self.act_count -= self.acts.remove(id).map_or(0, |acts| acts.len());
                let run = self.numbers.remove(id).and_then(|number| self.runs.remove(&number));
                if let Some(key) = run.as_ref().and_then(key_of) {
                    self.keys.remove(&key);
                }
            }
            Change::Token(hash, Some(token)) => {
                drop(self.tokens.insert(hash.clone(), token.clone()))
            }
            Change::Token(hash, None) => drop(self.tokens.remove(hash)),
            Change::Configured(limit) => self.configured = Some(*limit),
        }
    }

    pub(crate) fn record(&mut self, mut change: Change) {
        if let Change::Run(run) = &mut change {
            self.note_passage(run);
        }
        self.apply(&change);
        self.changes.push(change);
    }

    fn update(&mut self, number: u64, change: impl FnOnce(&mut Run)) {
        let mut run = Run { updated: self.now, ..self.runs[&number].clone() };
        change(&mut run);
        self.record(Change::Run(run.into()));
    }

    /// How many changes [`checkpoint`](Self::checkpoint) gives, roughly.
    pub(crate) fn size(&self) -> usize {
        self.runs.len() + self.act_count + self.tokens.len()
    }

    /// The fewest changes that fold to the same book.
    pub(crate) fn checkpoint(&self) -> Vec<Change> {
        let runs = self.runs.values().map(|run| Change::Run(run.clone().into()));
        let tokens =
            self.tokens.iter().map(|(hash, it)| Change::Token(hash.clone(), Some(it.clone())));
        runs.chain(self.acts_as_changes())
            .chain(tokens)
            .chain(self.configured.map(Change::Configured))
            .collect()
    }

    fn find(&self, Target { id, team, .. }: &Target) -> Result<&Run, Refusal> {
        let run = self.numbers.get(&AgentId::new(id.as_str())).map(|number| &self.runs[number]);
        run.filter(|run| run.stage != Stage::Expired && team.iter().all(|team| *team == run.team))
            .ok_or_else(|| Refusal::Unknown("run".to_owned()))
    }

    fn enqueue(&mut self, number: u64) {
        let team = self.runs[&number].team.clone();
        self.lanes.entry(team.clone()).or_default().waiting.push_back(number);
        self.offer(&team);
    }

    fn dequeue(&mut self, number: u64) {
        let team = self.runs[&number].team.clone();
        let Some(lane) = self.lanes.get_mut(&team) else { return };
        match lane.offered.iter().position(|offered| *offered == number) {
            Some(place) => drop(lane.offered.swap_remove(place)),
            None => lane.waiting.retain(|waiting| *waiting != number),
        }
        self.offer(&team);
    }

    fn offer(&mut self, team: &str) {
        let Some(lane) = self.lanes.get_mut(team).filter(|_| !self.is_paused) else { return };
        while lane.offered.len() < OFFERED_PER_TEAM
            && let Some(number) = lane.waiting.pop_front()
        {
            lane.offered.push(number);
            self.effects.push(Effect::Offer(self.runs[&number].ticket()));
        }
    }

    pub(crate) fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        for team in self.lanes.keys().cloned().collect::<Vec<_>>() {
            self.offer(&team);
        }
    }

    pub(crate) fn ceiling(&mut self, (): ()) -> Ceiling {
        self.policy.ceiling.clone()
    }

    pub(crate) fn hear_worker(&mut self, worker: WorkerInfo) {
        self.workers.insert(worker.id.clone(), (worker, self.now));
    }

    pub(crate) fn workers(&mut self, (): ()) -> Workers {
        let mut workers: Vec<_> = self.workers.values().map(|(worker, _)| worker.clone()).collect();
        workers.sort_by(|one, other| one.name.cmp(&other.name));
        let queued_runs = self.lanes.values().map(|lane| lane.waiting.len() + lane.offered.len());
        Workers { workers, queued_runs: queued_runs.sum(), coordinator: self.policy.name.clone() }
    }

    /// Forgets whoever has gone silent.
    pub(crate) fn sweep(&mut self) {
        let now = self.now;
        self.workers.retain(|_, (_, heard)| now.since(*heard) < MEMORY_MS);
        self.approvals.retain(|_, approval| now.since(approval.heard) < ANSWER_MEMORY_MS);
        self.end_silent_joins();
    }

    /// Hides some of the runs that ended too long ago, and gives those whose journals are still to be deleted.
    pub(crate) fn expire(&mut self, most: usize, at_latest: Moment) -> Vec<Run> {
        let is_old = |run: &&Run| {
            !run.is_live()
                && u128::from(self.now.min(at_latest).since(run.updated))
                    >= self.policy.keep.as_millis()
        };
        let old = self.runs.values().filter(|run| run.stage == Stage::Expired || is_old(run));
        let old: Vec<_> = old.take(most).cloned().collect();
        for run in &old {
            self.update(run.number, |run| run.stage = Stage::Expired);
        }
        old
    }
}
