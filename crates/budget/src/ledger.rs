//! The books: what each scope has spent, may have spent, and has set aside.

use std::collections::{BTreeMap, HashMap};

use fleet_protocol::{Format, HoldId, Moment, Money, ScopeId, Usage};
use jiff::{Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};

/// The format of stored [`Entry`]s.
pub const LEDGER_JOURNAL: Format = Format { name: "fleet-ledger", version: 1 };

/// The stretch of time that a limit covers. Days and months are UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// It never starts afresh.
    Forever,
    /// A calendar day.
    Day,
    /// A calendar month.
    Month,
}

impl Period {
    const ALL: [Self; 3] = [Self::Forever, Self::Day, Self::Month];

    /// Which period of this kind `at` falls in.
    fn around(self, at: Moment) -> (Self, i32) {
        let instant =
            i64::try_from(at.0).ok().and_then(|millis| Timestamp::from_millisecond(millis).ok());
        let date = Offset::UTC.to_datetime(instant.unwrap_or(Timestamp::MAX));
        let month = i32::from(date.year()) * 12 + i32::from(date.month());
        match self {
            Self::Forever => (self, 0),
            Self::Day => (self, month * 32 + i32::from(date.day())),
            Self::Month => (self, month),
        }
    }
}

/// The most that a scope may spend.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// How much.
    pub amount: Money,
    /// In what time.
    pub period: Period,
}

impl Limit {
    /// A limit that never starts afresh.
    pub fn forever(amount: Money) -> Self {
        Self { amount, period: Period::Forever }
    }
}

/// Money set aside for one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// Every scope that pays.
    pub scopes: Vec<ScopeId>,
    /// The model called.
    pub model: String,
    /// The output that the call may ask for.
    pub max_tokens: u64,
    /// The most that the call can cost.
    pub amount: Money,
    /// When it was granted, which decides the periods that it belongs to.
    pub at: Moment,
}

/// How a hold ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    /// The call cost this much, for these tokens.
    Settled(Money, Usage),
    /// The call cost nothing.
    Released,
    /// Nobody knows, so the whole hold counts as spent until a settlement or release says otherwise.
    Unconfirmed,
}

/// One line of the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// A scope's limit was set.
    Limited(ScopeId, Limit),
    /// A hold was granted.
    Held(HoldId, Hold),
    /// A hold ended, or was withdrawn before it was granted.
    Closed(HoldId, Closing),
    /// A run was refused a hold for the reason given, and gets no more.
    Refused(ScopeId, String),
}

/// A scope's figures for one period.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spend {
    /// Known to be spent.
    pub confirmed: Money,
    /// The holds of calls whose cost was never learnt.
    pub unconfirmed: Money,
    /// Set aside for calls in flight.
    pub held: Money,
    /// The part of `confirmed` by which calls cost more than their holds.
    pub overrun: Money,
    /// How many calls are in flight.
    pub open_holds: u64,
    /// Tokens and cost by model, unconfirmed cost included.
    pub by_model: BTreeMap<String, (Usage, Money)>,
}

impl Spend {
    /// Everything that is or may be gone.
    pub fn total(&self) -> Money {
        self.confirmed + self.unconfirmed + self.held
    }
}

#[derive(Debug)]
enum HoldState {
    Open(Hold),
    Unconfirmed(Hold),
    Closed,
}

#[derive(Debug, Default)]
struct Account {
    limit: Option<Limit>,
    refusal: Option<String>,
    periods: HashMap<(Period, i32), Spend>,
}

/// A fold over [`Entry`]s. It records; [`Grants`](crate::Grants) decides.
#[derive(Debug, Default)]
pub struct Ledger {
    accounts: HashMap<ScopeId, Account>,
    holds: HashMap<HoldId, HoldState>,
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
            Entry::Limited(scope, limit) => {
                self.account(scope).limit.replace(*limit) != Some(*limit)
            }
            Entry::Refused(run, reason) => {
                self.account(run).refusal.replace(reason.clone()).as_ref() != Some(reason)
            }
            Entry::Held(id, _) if self.holds.contains_key(id) => false,
            Entry::Held(id, hold) => {
                self.book(hold, |spend| {
                    spend.held += hold.amount;
                    spend.open_holds += 1;
                });
                self.holds.insert(id.clone(), HoldState::Open(hold.clone()));
                true
            }
            Entry::Closed(id, closing) => self.close(id, *closing),
        }
    }

    fn close(&mut self, id: &HoldId, closing: Closing) -> bool {
        // A hold that was never granted is remembered too, so that a late request for it gets nothing.
        let (hold, was_open) = match self.holds.insert(id.clone(), HoldState::Closed) {
            None => return true,
            Some(HoldState::Closed) => return false,
            Some(HoldState::Open(hold)) => (hold, true),
            Some(HoldState::Unconfirmed(hold)) => (hold, false),
        };
        self.book(&hold, |spend| {
            let (tokens, model_cost) = spend.by_model.entry(hold.model.clone()).or_default();
            if was_open {
                spend.held -= hold.amount;
                spend.open_holds -= 1;
            } else {
                spend.unconfirmed -= hold.amount;
                *model_cost -= hold.amount;
            }
            match closing {
                Closing::Released => {}
                Closing::Unconfirmed => {
                    spend.unconfirmed += hold.amount;
                    *model_cost += hold.amount;
                }
                Closing::Settled(cost, usage) => {
                    spend.confirmed += cost;
                    spend.overrun += cost - hold.amount;
                    *model_cost += cost;
                    *tokens += usage;
                }
            }
        });
        if closing == Closing::Unconfirmed {
            self.holds.insert(id.clone(), HoldState::Unconfirmed(hold));
            return was_open;
        }
        true
    }

    fn book(&mut self, hold: &Hold, change: impl Fn(&mut Spend)) {
        let periods = Period::ALL.map(|period| period.around(hold.at));
        for scope in &hold.scopes {
            let account = self.account(scope);
            for period in periods {
                change(account.periods.entry(period).or_default());
            }
        }
    }

    fn account(&mut self, scope: &ScopeId) -> &mut Account {
        self.accounts.entry(scope.clone()).or_default()
    }

    /// A scope's figures for the period around `at`, if it has any.
    pub fn spend(&self, scope: &ScopeId, period: Period, at: Moment) -> Option<&Spend> {
        self.accounts.get(scope)?.periods.get(&period.around(at))
    }

    /// A scope's limit.
    pub fn limit(&self, scope: &ScopeId) -> Option<Limit> {
        self.accounts.get(scope)?.limit
    }

    pub(crate) fn refusal(&self, run: &ScopeId) -> Option<&str> {
        self.accounts.get(run)?.refusal.as_deref()
    }

    /// `None` for a hold never seen, and `Some(None)` for one that has ended.
    pub(crate) fn hold(&self, id: &HoldId) -> Option<Option<&Hold>> {
        self.holds.get(id).map(|state| match state {
            HoldState::Open(hold) => Some(hold),
            HoldState::Unconfirmed(_) | HoldState::Closed => None,
        })
    }

    /// The holds of calls in flight.
    pub fn open_holds(&self) -> impl Iterator<Item = &HoldId> {
        self.holds.iter().filter(|(_, state)| matches!(state, HoldState::Open(_))).map(|(id, _)| id)
    }
}
