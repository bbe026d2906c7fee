//! Who may call the model, and when: the queue in front of the ledger.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fleet_protocol::{AgentId, HoldId, Moment, ScopeId, Usage};

use crate::{
    Answer, Catalog, Closing, Command, Decisions, Entry, Hold, HoldRequest, Ledger, Statement,
    ledger::Stage,
    pacing::Pacing,
    queue::{Gate, Queue},
    scope::Kind,
    sizing::{Fit, exhaustion, fit},
};

const ENDED: &str = "this run has ended";

/// The ledger and its queue. It keeps confirmed + unconfirmed + held within every limit.
///
/// Only the ledger is stored. After a crash the queue is empty, and callers ask again.
#[derive(Debug)]
pub struct Grants {
    catalog: Arc<Catalog>,
    ledger: Ledger,
    queue: Queue,
    pacing: Pacing,
    last_reading: Moment,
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
            queue: Queue::default(),
            pacing: Pacing::default(),
            last_reading: Moment::default(),
            decisions: Decisions::default(),
        }
    }

    /// The books.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Where the fleet, its teams and its repositories stand. The number of runs does not add to its cost.
    pub fn statement(&self, now: Moment) -> Statement {
        Statement::of(&self.ledger, self.queue.places().len() as u64, now)
    }

    /// Entries that must replace all those stored so far.
    ///
    /// They leave out the holds that closed before the previous checkpoint and the figures of days more than 400 days
    /// ago, and those are dropped from memory too.
    pub fn checkpoint(&mut self, now: Moment) -> Vec<Entry> {
        self.ledger.checkpoint(now)
    }

    /// Acts on a command, then serves whoever in the queue can be served.
    pub fn handle(&mut self, command: Command, now: Moment) -> Decisions {
        // When the clock is put back, every wait that was reckoned by it would grow by as much.
        if now < std::mem::replace(&mut self.last_reading, now) {
            self.pacing = Pacing::default();
            self.queue.open_due(Moment(u64::MAX));
        }
        match command {
            Command::Request(request) => self.admit(request),
            Command::Close(id, closing) => self.close(id, closing),
            Command::CloseWithin(id, mut closing) => {
                if let (
                    Some(Stage::Open(hold) | Stage::Unconfirmed(hold)),
                    Closing::Settled(cost, _),
                ) = (self.ledger.holds().stage(&id), &mut closing)
                {
                    *cost = hold.amount.min(*cost);
                }
                self.close(id, closing);
            }
            Command::Reconcile(id, cost) => {
                if let Some(Stage::Unconfirmed(_)) = self.ledger.holds().stage(&id) {
                    self.close(id, Closing::Settled(cost, Usage::default()));
                }
            }
            Command::Limit(scope, limit) => {
                self.queue.open_rooms([&scope]);
                if let Some(reason) = exhaustion(&self.ledger, &scope, limit, now) {
                    self.exhaust(scope.clone(), reason);
                }
                self.record(Entry::Limited(scope, limit));
            }
            Command::Unlimit(scope, period) => {
                self.queue.open_rooms([&scope]);
                self.record(Entry::Unlimited(scope, period));
            }
            Command::Suspend(suspended) => self.record(Entry::Suspended(suspended)),
            Command::Pace(model, pace) => {
                self.queue.open(&Gate::Model(model.as_str().into()));
                self.record(Entry::Paced(model, pace));
            }
            Command::Pause(model, millis) => {
                self.pacing.pause(&model, now.after(millis), now);
                self.hold_back(&model, now);
            }
            Command::Abandon(agent) => self.abandon(agent.as_ref()),
            Command::End(scope) => self.end(&scope),
            Command::Forget(scope) => {
                // A request left in the queue would be granted without the limits that are dropped here.
                self.give_up_within(&scope);
                self.record(Entry::Forgotten(scope));
            }
            Command::Tick => {}
        }
        self.queue.open_due(now);
        while !self.ledger.is_suspended()
            && let Some(request) = self.queue.first()
        {
            self.serve(&request, now);
        }
        self.decisions.wake_at = self.queue.wake_at();
        std::mem::take(&mut self.decisions)
    }

    fn admit(&mut self, request: HoldRequest) {
        let answer = match self.ledger.holds().stage(&request.id) {
            Some(Stage::Open(hold)) => Some(Answer::Granted(hold.max_tokens)),
            Some(Stage::Unconfirmed(_) | Stage::Closed) => Some(Answer::Stale),
            None if self.queue.places().contains_key(&request.id) => return,
            None => self.objection(&request),
        };
        match answer {
            Some(answer) => self.decisions.answers.push((request.id, answer)),
            None => self.queue.push(request),
        }
    }

    /// What stands against a request, however much room there is.
    fn objection(&self, request: &HoldRequest) -> Option<Answer> {
        if let Some(reason) = self.ledger.refusal(&request.run) {
            return Some(Answer::Refused(reason.to_owned()));
        }
        let unpriced = self.catalog.price(&request.model).err()?;
        let is_limited = request.scopes().any(|scope| !self.ledger.limits(scope).is_empty());
        is_limited.then_some(Answer::Unpriced(unpriced))
    }

    /// Answers the first request, or shuts the gate that it waits at.
    fn serve(&mut self, request: &HoldRequest, now: Moment) {
        let HoldRequest { id, model, .. } = request;
        // A limit may have been set while it queued.
        if let Some(answer) = self.objection(request) {
            return self.answer(id, answer);
        }
        if self.hold_back(model, now) {
            return;
        }
        let waiting = |scope: &ScopeId| self.queue.of(scope).len() as u64;
        let fit = fit(request, self.catalog.price(model).ok(), &self.ledger, waiting, now);
        let is_whole = matches!(fit, Fit::Now(max_tokens, _) if max_tokens == request.max_tokens);
        match fit {
            _ if request.can_tighten && !is_whole => self.answer(id, Answer::Tighten),
            Fit::Now(max_tokens, amount) => {
                let scopes = request.scopes().cloned().collect();
                let hold = Hold { scopes, model: model.clone(), max_tokens, amount, at: now };
                self.record(Entry::Held(id.clone(), hold));
                self.pacing.note_grant(model, self.pace(model), now);
                self.queue.end_turn(id);
                self.answer(id, Answer::Granted(max_tokens));
            }
            // Nobody overtakes a request that waits for room in a scope, or large requests would starve.
            Fit::Later(scope, turn) => {
                self.queue.shut(Gate::Room(scope), turn.filter(|turn| *turn > now));
            }
            Fit::Never { reason, exhausted } => {
                self.refuse(request.run.clone(), &reason);
                for (scope, reason) in exhausted {
                    self.exhaust(scope, reason);
                }
            }
        }
    }

    /// Shuts a model's gate if its next grant is not yet due, and says whether it did.
    fn hold_back(&mut self, model: &str, now: Moment) -> bool {
        let due = self.pacing.due(model, self.pace(model));
        let is_early = due.is_none_or(|due| due > now);
        if is_early {
            self.queue.shut(Gate::Model(model.into()), due);
        }
        is_early
    }

    fn pace(&self, model: &str) -> Option<u32> {
        self.ledger.paces().get(model).copied()
    }

    fn refuse(&mut self, run: ScopeId, reason: &str) {
        let queued = self.queue.of(&run).filter(|request| request.run == run);
        for id in queued.map(|request| request.id.clone()).collect::<Vec<_>>() {
            self.answer(&id, Answer::Refused(reason.to_owned()));
        }
        self.record(Entry::Refused(run, reason.to_owned()));
    }

    fn exhaust(&mut self, scope: ScopeId, reason: String) {
        if self.decisions.exhausted.iter().all(|(told, _)| *told != scope) {
            self.decisions.exhausted.push((scope, reason));
        }
    }

    fn close(&mut self, id: HoldId, closing: Closing) {
        self.answer(&id, Answer::Stale);
        if let Some(Stage::Open(hold) | Stage::Unconfirmed(hold)) = self.ledger.holds().stage(&id) {
            self.queue.open_rooms(&hold.scopes);
        }
        self.record(Entry::Closed(id, closing));
    }

    fn abandon(&mut self, agent: Option<&AgentId>) {
        let open = holds_of(self.ledger.holds().open(), agent);
        self.give_up(open.chain(holds_of(self.queue.places(), agent)).cloned().collect());
    }

    fn end(&mut self, scope: &ScopeId) {
        let known = self.ledger.scopes_within(scope).chain(self.queue.scopes_within(scope));
        let prompts: BTreeSet<_> = (known.chain([scope]))
            .filter(|scope| Kind::of(scope) == Kind::Prompt && self.ledger.refusal(scope).is_none())
            .cloned()
            .collect();
        self.give_up_within(scope);
        for prompt in prompts {
            self.refuse(prompt, ENDED);
        }
    }

    fn give_up_within(&mut self, scope: &ScopeId) {
        let queued = self.queue.scopes_within(scope).flat_map(|scope| self.queue.of(scope));
        let open = self.ledger.holds().open_within(scope);
        self.give_up(open.chain(queued.map(|request| &request.id)).cloned().collect());
    }

    /// Withdraws those that queue, and counts those that are open as unconfirmed.
    fn give_up(&mut self, ids: BTreeSet<HoldId>) {
        for id in ids {
            self.close(id, Closing::Unconfirmed);
        }
    }

    /// Takes a request out of the queue, if it is there, with this answer.
    fn answer(&mut self, id: &HoldId, answer: Answer) {
        if self.queue.remove(id) {
            self.decisions.answers.push((id.clone(), answer));
        }
    }

    fn record(&mut self, entry: Entry) {
        if self.ledger.apply(&entry) {
            self.decisions.entries.push(entry);
        }
    }
}

/// One agent's keys, which sort together, or else all of them.
fn holds_of<'a, T>(
    holds: &'a BTreeMap<HoldId, T>,
    agent: Option<&AgentId>,
) -> impl Iterator<Item = &'a HoldId> + use<'a, T> {
    let found = agent.map_or(holds.range(..), |agent| {
        let [first, last] = [0, u64::MAX].map(|position| HoldId { agent: agent.clone(), position });
        holds.range(first..=last)
    });
    found.map(|(id, _)| id)
}
