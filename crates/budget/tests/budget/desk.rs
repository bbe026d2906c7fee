//! [`Grants`] with a clock that tests set, and a journal in memory.

use fleet_budget::{Answer, Closing, Command, Entry, Grants, HoldRequest, Limit, Period, Spend};
use fleet_protocol::{Moment, ScopeId, Usage};

use crate::{CATALOG, hold, usd};

pub(crate) type Answers = Vec<(u64, Answer)>;

pub(crate) struct Desk {
    pub(crate) grants: Grants,
    pub(crate) now: Moment,
    pub(crate) stored: Vec<Entry>,
    /// From the last command.
    pub(crate) wake_at: Option<Moment>,
    /// From the last command.
    pub(crate) exhausted: Vec<(ScopeId, String)>,
}

impl Desk {
    pub(crate) fn new() -> Self {
        let (now, stored, wake_at, exhausted) = Default::default();
        Self { grants: Grants::recover(CATALOG.clone(), []), now, stored, wake_at, exhausted }
    }

    pub(crate) fn with_limit(amount: &str, period: Period) -> Self {
        let mut desk = Self::new();
        desk.limit("fleet", amount, period);
        desk
    }

    pub(crate) fn send(&mut self, command: Command) -> Answers {
        let decisions = self.grants.handle(command, self.now);
        self.stored.extend(decisions.entries);
        (self.wake_at, self.exhausted) = (decisions.wake_at, decisions.exhausted);
        decisions.answers.into_iter().map(|(id, answer)| (id.position, answer)).collect()
    }

    pub(crate) fn limit(&mut self, scope: &str, amount: &str, period: Period) -> Answers {
        self.send(Command::Limit(ScopeId::new(scope), Limit { amount: usd(amount), period }))
    }

    pub(crate) fn ask(&mut self, request: HoldRequest) -> Option<Answer> {
        self.send(Command::Request(request)).pop().map(|(_, answer)| answer)
    }

    pub(crate) fn settle(&mut self, position: u64, cost: &str) -> Answers {
        self.send(Command::Close(hold(position), Closing::Settled(usd(cost), Usage::default())))
    }

    /// Makes a whole call.
    pub(crate) fn pay(&mut self, request: HoldRequest, cost: &str) {
        let position = request.id.position;
        assert!(matches!(self.ask(request), Some(Answer::Granted(_))));
        self.settle(position, cost);
    }

    /// Ticks at the moment that was asked for.
    pub(crate) fn wake(&mut self) -> Answers {
        self.now = self.wake_at.unwrap();
        self.send(Command::Tick)
    }

    pub(crate) fn checkpoint(&mut self) {
        self.stored = self.grants.checkpoint(self.now);
    }

    /// Starts again from the stored entries, by way of JSON.
    pub(crate) fn restart(&mut self) {
        let entries: Vec<Entry> =
            serde_json::from_str(&serde_json::to_string(&self.stored).unwrap()).unwrap();
        self.grants = Grants::recover(CATALOG.clone(), &entries);
    }

    pub(crate) fn spend(&self) -> Spend {
        self.spend_of("fleet").unwrap_or_default()
    }

    pub(crate) fn spend_of(&self, scope: &str) -> Option<Spend> {
        self.grants.ledger().spend(&ScopeId::new(scope), Period::Forever, self.now).cloned()
    }
}

/// The positions of answers that must all be grants.
pub(crate) fn granted(answers: Answers) -> Vec<u64> {
    assert!(answers.iter().all(|(_, answer)| matches!(answer, Answer::Granted(_))), "{answers:?}");
    answers.into_iter().map(|(position, _)| position).collect()
}
