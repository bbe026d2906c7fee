//! Who may call the model, and when: the queue in front of the ledger.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use fleet_protocol::{AgentId, HoldId, Moment, ScopeId};

use crate::{
    Catalog, Ceiling, Closing, Entry, Hold, HoldRequest, Ledger, Limit, NoPrice,
    sizing::{Fit, fit},
};

/// The reply to a [`HoldRequest`].
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Call, with this `max_tokens`.
    Granted(u64),
    /// The full hold does not fit: count the input, then ask again.
    Tighten,
    /// Nothing in flight can make room, for the reason given. The run is over.
    Refused(String),
    /// The model cannot run under a limit.
    Unpriced(NoPrice),
    /// This hold has already ended.
    Stale,
}

/// Something for [`Grants`] to act on. Each may be repeated without harm.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Ask for a hold.
    Request(HoldRequest),
    /// End a hold, or withdraw the request for it.
    Close(HoldId, Closing),
    /// Set a scope's limit.
    Limit(ScopeId, Limit),
    /// Grant nothing for a model before the given moment, as its provider asked.
    Pause(String, Moment),
    /// This agent, or every agent, is known to be dead: withdraw its requests and count its holds as unconfirmed.
    Abandon(Option<AgentId>),
    /// Time has passed.
    Tick,
}

/// What a command led to. The entries must be stored before the answers are sent.
#[derive(Debug, Default, PartialEq)]
pub struct Decisions {
    /// New lines for the ledger.
    pub entries: Vec<Entry>,
    /// Replies to requests, this one or earlier ones.
    pub answers: Vec<(HoldId, Answer)>,
    /// When a [`Command::Tick`] is due.
    pub wake_at: Option<Moment>,
}

/// Foreground first, then by arrival.
type Place = (bool, u64);

/// The ledger and its queue. It keeps confirmed + unconfirmed + held within every limit.
///
/// Only the ledger is stored. After a crash the queue is empty, and callers ask again.
#[derive(Debug)]
pub struct Grants {
    catalog: Arc<Catalog>,
    ledger: Ledger,
    queue: BTreeMap<Place, (HoldRequest, Ceiling)>,
    places: HashMap<HoldId, Place>,
    waiting: HashMap<ScopeId, u64>,
    paused_until: HashMap<String, Moment>,
    arrivals: u64,
    decisions: Decisions,
}

impl Grants {
    /// Rebuilds the ledger from its stored entries.
    pub fn recover<'a>(
        catalog: Arc<Catalog>,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Self {
        Self {
            catalog,
            ledger: Ledger::from_entries(entries),
            queue: BTreeMap::new(),
            places: HashMap::new(),
            waiting: HashMap::new(),
            paused_until: HashMap::new(),
            arrivals: 0,
            decisions: Decisions::default(),
        }
    }

    /// The books.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Acts on a command, then serves whoever in the queue can be served.
    pub fn handle(&mut self, command: Command, now: Moment) -> Decisions {
        match command {
            Command::Request(request) => self.admit(request),
            Command::Close(id, closing) => self.close(id, closing),
            Command::Limit(scope, limit) => self.record(Entry::Limited(scope, limit)),
            Command::Pause(model, until) => {
                let paused = self.paused_until.entry(model).or_default();
                *paused = until.max(*paused);
            }
            Command::Abandon(agent) => {
                let live = self.ledger.open_holds().chain(self.places.keys());
                let dead = live.filter(|id| agent.as_ref().is_none_or(|agent| id.agent == *agent));
                for id in dead.cloned().collect::<BTreeSet<_>>() {
                    self.close(id, Closing::Unconfirmed);
                }
            }
            Command::Tick => {}
        }
        self.paused_until.retain(|_, until| *until > now);
        while self.serve(now).is_break() {}
        self.decisions.wake_at = self.paused_until.values().min().copied();
        std::mem::take(&mut self.decisions)
    }

    fn close(&mut self, id: HoldId, closing: Closing) {
        self.answer(&id, Answer::Stale);
        self.record(Entry::Closed(id, closing));
    }

    fn admit(&mut self, request: HoldRequest) {
        let answer = match (self.ledger.hold(&request.id), self.catalog.price(&request.model)) {
            _ if self.places.contains_key(&request.id) => return,
            (Some(Some(hold)), _) => Answer::Granted(hold.max_tokens),
            (Some(None), _) => Answer::Stale,
            (None, Err(unpriced))
                if request.scopes().any(|scope| self.ledger.limit(scope).is_some()) =>
            {
                Answer::Unpriced(unpriced)
            }
            (None, price) => {
                let ceiling = price
                    .map(|price| price.ceiling(request.input_tokens).allowing(request.allowance))
                    .unwrap_or_default();
                self.arrivals += 1;
                let place = (request.background, self.arrivals);
                for scope in request.scopes() {
                    *self.waiting.entry(scope.clone()).or_default() += 1;
                }
                self.places.insert(request.id.clone(), place);
                self.queue.insert(place, (request, ceiling));
                return;
            }
        };
        self.decisions.answers.push((request.id, answer));
    }

    /// One pass over the queue. It breaks off at a refusal, which may concern requests already passed.
    fn serve(&mut self, now: Moment) -> std::ops::ControlFlow<()> {
        // Nobody overtakes a request that waits for room in a scope, or large requests would starve.
        let mut full = HashSet::new();
        for place in self.queue.keys().copied().collect::<Vec<_>>() {
            let (request, ceiling) = &self.queue[&place];
            let id = request.id.clone();
            if let Some(reason) = self.ledger.refusal(&request.run) {
                self.answer(&id, Answer::Refused(reason.to_owned()));
                continue;
            }
            if self.paused_until.contains_key(&request.model)
                || request.scopes().any(|scope| full.contains(scope))
            {
                continue;
            }
            match fit(request, *ceiling, &self.ledger, |scope| self.waiting[scope], now) {
                fit if request.can_tighten && fit != Fit::Now(request.max_tokens) => {
                    self.answer(&id, Answer::Tighten)
                }
                Fit::Now(max_tokens) => {
                    let (scopes, model) =
                        (request.scopes().cloned().collect(), request.model.clone());
                    let hold =
                        Hold { scopes, model, max_tokens, amount: ceiling.at(max_tokens), at: now };
                    self.record(Entry::Held(id.clone(), hold));
                    self.answer(&id, Answer::Granted(max_tokens));
                }
                Fit::Later(scopes) => full.extend(scopes),
                Fit::Never(reason) => {
                    self.record(Entry::Refused(request.run.clone(), reason));
                    return std::ops::ControlFlow::Break(());
                }
            }
        }
        std::ops::ControlFlow::Continue(())
    }

    /// Takes a request out of the queue, if it is there, with this answer.
    fn answer(&mut self, id: &HoldId, answer: Answer) {
        let Some((request, _)) = self.places.remove(id).and_then(|place| self.queue.remove(&place))
        else {
            return;
        };
        for scope in request.scopes() {
            match self.waiting.get_mut(scope) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.waiting.remove(scope)),
            }
        }
        self.decisions.answers.push((request.id, answer));
    }

    fn record(&mut self, entry: Entry) {
        if self.ledger.apply(&entry) {
            self.decisions.entries.push(entry);
        }
    }
}
