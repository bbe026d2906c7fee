//! What the ledger stores.

use fleet_protocol::{Format, HoldId, Moment, Money, ScopeId, Usage};
use serde::{Deserialize, Serialize};

use crate::{Account, Limit, Period};

/// The format of stored [`Entry`]s.
pub const LEDGER_JOURNAL: Format = Format { name: "fleet-ledger", version: 1 };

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
    /// A scope's limit for one period was set.
    Limited(ScopeId, Limit),
    /// A scope's limit for one period was removed.
    Unlimited(ScopeId, Period),
    /// A hold was granted.
    Held(HoldId, Hold),
    /// A hold ended, or was withdrawn before it was granted.
    Closed(HoldId, Closing),
    /// A run was refused a hold for the reason given, and gets no more.
    Refused(ScopeId, String),
    /// All grants were stopped, or allowed again.
    Suspended(bool),
    /// A model's grants a minute were capped, or freed.
    Paced(String, Option<u32>),
    /// The accounts of a scope and of those named `SCOPE/…` were dropped.
    Forgotten(ScopeId),
    /// From a checkpoint: a whole account.
    CarriedAccount(ScopeId, Box<Account>),
    /// From a checkpoint: an open hold, which its accounts already count.
    CarriedOpen(HoldId, Hold),
    /// From a checkpoint: an unconfirmed hold, which its accounts already count.
    CarriedUnconfirmed(HoldId, Hold),
    /// From a checkpoint: holds that ended shortly before it.
    CarriedClosed(Vec<HoldId>),
}
