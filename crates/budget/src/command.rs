//! What callers ask of [`Grants`](crate::Grants), and what they get back.

use fleet_protocol::{AgentId, HoldId, Moment, Money, ScopeId};
use serde::{Deserialize, Serialize};

use crate::{Closing, Entry, Limit, NoPrice, Period};

/// A request for leave to call the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HoldRequest {
    /// The hold's name.
    pub id: HoldId,
    /// The run that pays, and that a refusal ends.
    pub run: ScopeId,
    /// The wider scopes that pay too.
    pub shared_scopes: Vec<ScopeId>,
    /// The model to call.
    pub model: String,
    /// An upper bound on the input.
    pub input_tokens: u64,
    /// Whether counting the input could lower that bound by much.
    pub can_tighten: bool,
    /// What to hold on top, for the API's own tools.
    pub allowance: Money,
    /// The `max_tokens` wanted.
    pub max_tokens: u64,
    /// Set after a reduced limit cut a reply: wait for this many tokens, and take all that fit, fair or not.
    pub at_least: Option<u64>,
    /// Whether it queues behind foreground calls.
    pub background: bool,
}

impl HoldRequest {
    pub(crate) fn scopes(&self) -> impl Iterator<Item = &ScopeId> {
        std::iter::once(&self.run).chain(&self.shared_scopes)
    }
}

/// The reply to a [`HoldRequest`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

/// Something for [`Grants`](crate::Grants) to act on. Each may be repeated without harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Ask for a hold.
    Request(HoldRequest),
    /// End a hold, or withdraw the request for it.
    Close(HoldId, Closing),
    /// The same, on the word of someone who is believed only up to the amount that was held.
    CloseWithin(HoldId, Closing),
    /// Give an unconfirmed hold its true cost. Any other hold is left as it is.
    Reconcile(HoldId, Money),
    /// Set a scope's limit for one period. Its limits for other periods hold too.
    Limit(ScopeId, Limit),
    /// Remove a scope's limit for one period.
    Unlimit(ScopeId, Period),
    /// Grant nothing at all, or grant again. Requests queue meanwhile.
    Suspend(bool),
    /// Grant at most so many calls a minute for a model, evenly spread.
    Pace(String, Option<u32>),
    /// Grant nothing for a model for so many milliseconds, as its provider asked. It is not a moment, because
    /// the sender's clock may differ.
    Pause(String, u64),
    /// This agent, or every agent, is known to be dead: withdraw its requests and count its holds as unconfirmed.
    Abandon(Option<AgentId>),
    /// This scope and those named `SCOPE/…` are over: withdraw their requests and count their holds as unconfirmed.
    /// Each of them that is named `run:ID/N` is refused from now on.
    End(ScopeId),
    /// [`End`](Self::End) this scope and those named `SCOPE/…`, and drop their accounts. Wider totals stay.
    Forget(ScopeId),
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
    /// Fleet, team and repository scopes that have run out, each with the reason. Every run in them should be halted.
    pub exhausted: Vec<(ScopeId, String)>,
    /// When a [`Command::Tick`] is due.
    pub wake_at: Option<Moment>,
}
