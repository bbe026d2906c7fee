//! The books: what each scope has spent, may have spent, and has set aside.

mod checkpoint;
mod holds;

use std::collections::BTreeMap;

use fleet_protocol::{HoldId, Moment, Money, ScopeId};
use holds::Holds;
pub(crate) use holds::Stage;

use crate::{
    Account, Closing, Entry, Hold, Limit, Period, Spend, account::Figures, period::Day, scope,
};

/// A fold over [`Entry`]s. It records; [`Grants`](crate::Grants) decides.
#[derive(Debug, Default)]
pub struct Ledger {
    accounts: BTreeMap<ScopeId, Account>,
    holds: Holds,
    suspended: bool,
    paces: BTreeMap<String, u32>,
}

impl Ledger {
    /// Folds stored entries.
    pub fn from_entries<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut ledger = Self::default();
        for entry in entries {
            ledger.apply(entry);
        }
        ledger
    }

    /// Books an entry, and says whether it changed anything. A repeat does not.
    pub fn apply(&mut self, entry: &Entry) -> bool {
        match entry {
            Entry::Limited(scope, limit) => self.set_limit(scope, limit.period, Some(limit.amount)),
            Entry::Unlimited(scope, period) => self.set_limit(scope, *period, None),
            Entry::Refused(run, reason) => {
                self.account(run).refusal.replace(reason.clone()).as_ref() != Some(reason)
            }
            Entry::Held(id, hold) => self.open(id, hold),
            Entry::Closed(id, closing) => self.close(id, *closing),
            Entry::Suspended(suspended) => {
                std::mem::replace(&mut self.suspended, *suspended) != *suspended
            }
            Entry::Paced(model, Some(pace)) => {
                self.paces.insert(model.clone(), *pace) != Some(*pace)
            }
            Entry::Paced(model, None) => self.paces.remove(model).is_some(),
            Entry::Forgotten(scope) => self.forget(scope),
            Entry::CarriedAccount(scope, account) => {
                self.accounts.insert(scope.clone(), (**account).clone()).as_ref() != Some(account)
            }
            Entry::CarriedOpen(id, hold) => self.holds.add_open(id, hold),
            Entry::CarriedUnconfirmed(id, hold) => self.holds.add_unconfirmed(id, hold),
            Entry::CarriedClosed(ids) => self.holds.add_closed_earlier(ids),
        }
    }

    fn set_limit(&mut self, scope: &ScopeId, period: Period, amount: Option<Money>) -> bool {
        let account = self.account(scope);
        let changed = account.set_limit(period, amount);
        if *account == Account::default() {
            self.accounts.remove(scope);
        }
        changed
    }

    fn open(&mut self, id: &HoldId, hold: &Hold) -> bool {
        if !self.holds.add_open(id, hold) {
            return false;
        }
        let day = Day::of(hold.at);
        for scope in &hold.scopes {
            self.account(scope).figures.get_or_insert_with(|| Figures::starting(day)).open(day);
        }
        self.book(hold, |spend| {
            spend.held += hold.amount;
            spend.open_holds += 1;
        });
        true
    }

    fn close(&mut self, id: &HoldId, closing: Closing) -> bool {
        let was_open = match self.holds.stage(id) {
            Some(Stage::Closed) => return false,
            Some(Stage::Unconfirmed(_)) if closing == Closing::Unconfirmed => return false,
            stage => matches!(stage, Some(Stage::Open(_))),
        };
        // A hold that was never granted is remembered too, so that a late request for it gets nothing.
        let Some(hold) = self.holds.remove(id) else { return self.holds.add_closed(id) };
        // What the call has counted as spent so far, and what it counts as from now on.
        let before = if was_open { Money::ZERO } else { hold.amount };
        let after = match closing {
            Closing::Released => Money::ZERO,
            Closing::Unconfirmed => hold.amount,
            Closing::Settled(cost, _) => cost,
        };
        self.book(&hold, |spend| {
            if was_open {
                spend.held -= hold.amount;
                spend.open_holds = spend.open_holds.saturating_sub(1);
            }
            spend.unconfirmed -= before;
            let (tokens, model_cost) = spend.by_model.entry(hold.model.clone()).or_default();
            *model_cost = *model_cost - before + after;
            if let Closing::Settled(_, usage) = closing {
                spend.confirmed += after;
                spend.overrun += after - hold.amount;
                *tokens += usage;
            } else {
                spend.unconfirmed += after;
            }
        });
        for scope in hold.scopes.iter().filter(|scope| scope::Kind::of(scope).is_shared()) {
            if let Some(Account { figures: Some(figures), .. }) = self.accounts.get_mut(scope) {
                figures.recount(hold.at, before, after);
            }
        }
        match closing {
            Closing::Unconfirmed => self.holds.add_unconfirmed(id, &hold),
            Closing::Released | Closing::Settled(..) => self.holds.add_closed(id),
        }
    }

    fn forget(&mut self, scope: &ScopeId) -> bool {
        let forgotten: Vec<_> = self.scopes_within(scope).cloned().collect();
        for scope in &forgotten {
            self.accounts.remove(scope);
            self.holds.detach(scope);
        }
        !forgotten.is_empty()
    }

    fn book(&mut self, hold: &Hold, change: impl Fn(&mut Spend)) {
        for scope in &hold.scopes {
            if let Some(Account { figures: Some(figures), .. }) = self.accounts.get_mut(scope) {
                figures.around(Day::of(hold.at)).for_each(&change);
            }
        }
    }

    fn account(&mut self, scope: &ScopeId) -> &mut Account {
        self.accounts.entry(scope.clone()).or_default()
    }

    /// A scope's figures for the period around `at`, if it has any.
    pub fn spend(&self, scope: &ScopeId, period: Period, at: Moment) -> Option<&Spend> {
        self.figures(scope)?.get(period, Day::of(at))
    }

    pub(crate) fn figures(&self, scope: &ScopeId) -> Option<&Figures> {
        self.accounts.get(scope)?.figures.as_ref()
    }

    /// A scope's limits, at most one for each period.
    pub fn limits(&self, scope: &ScopeId) -> &[Limit] {
        self.accounts.get(scope).map_or(&[], |account| &account.limits)
    }

    /// The holds of calls in flight.
    pub fn open_holds(&self) -> impl Iterator<Item = &HoldId> {
        self.holds.open().keys()
    }

    pub(crate) fn refusal(&self, run: &ScopeId) -> Option<&str> {
        self.accounts.get(run)?.refusal.as_deref()
    }

    pub(crate) fn holds(&self) -> &Holds {
        &self.holds
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.suspended
    }

    pub(crate) fn paces(&self) -> &BTreeMap<String, u32> {
        &self.paces
    }

    pub(crate) fn scopes_within(&self, scope: &ScopeId) -> impl Iterator<Item = &ScopeId> {
        scope::within(&self.accounts, scope).map(|(scope, _)| scope)
    }

    pub(crate) fn shared_scopes(&self) -> impl Iterator<Item = &ScopeId> {
        scope::shared(&self.accounts).map(|(scope, _)| scope)
    }
}
