//! How large a hold a call gets.

use fleet_protocol::{HoldId, Moment, Money, ScopeId};

use crate::{Ceiling, Ledger};

/// The smallest `max_tokens` that is worth a call.
pub const SMALLEST_MAX_TOKENS: u64 = 4_096;

/// One call's output gets at most this fraction of the free room, so that latecomers fit beside it and one cut stream
/// cannot burn the budget.
const ROOM_DIVISOR: u64 = 4;

/// A request for leave to call the model.
#[derive(Clone, Debug, PartialEq)]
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

/// What the limits allow a request now.
#[derive(Debug, PartialEq)]
pub(crate) enum Fit {
    /// This `max_tokens`.
    Now(u64),
    /// Nothing until calls in flight in these scopes end.
    Later(Vec<ScopeId>),
    /// Nothing, even if every call in flight turns out free.
    Never(String),
}

/// `waiting` says how many requests, this one included, queue in a scope.
pub(crate) fn fit(
    request: &HoldRequest,
    ceiling: Ceiling,
    ledger: &Ledger,
    waiting: impl Fn(&ScopeId) -> u64,
    now: Moment,
) -> Fit {
    let fewest = request.at_least.unwrap_or(SMALLEST_MAX_TOKENS).min(request.max_tokens);
    let needed = ceiling.at(fewest);
    let (mut max_tokens, mut full) = (request.max_tokens, Vec::new());
    for scope in request.scopes() {
        let Some(limit) = ledger.limit(scope) else { continue };
        let (total, held, in_flight) =
            ledger.spend(scope, limit.period, now).map_or((Money::ZERO, Money::ZERO, 0), |spend| {
                (spend.total(), spend.held, spend.open_holds)
            });
        let (room, unspent) = (limit.amount - total, limit.amount - (total - held));
        if needed > unspent {
            return Fit::Never(format!(
                "{unspent} of {} is left, and the next call could cost {needed}",
                limit.amount
            ));
        }
        if needed > room {
            full.push(scope.clone());
            continue;
        }
        max_tokens = max_tokens.min(ceiling.output_for(room - ceiling.at(0)));
        if request.at_least.is_none() {
            let share = room
                .scaled(1, ROOM_DIVISOR)
                .min(unspent.scaled(1, (in_flight + waiting(scope)).max(1)));
            max_tokens = max_tokens.min(ceiling.output_for(share).max(fewest));
        }
    }
    if full.is_empty() { Fit::Now(max_tokens) } else { Fit::Later(full) }
}
