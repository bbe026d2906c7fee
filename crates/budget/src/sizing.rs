//! How large a hold a call gets, or why it gets none.

use fleet_protocol::{Moment, Money, ScopeId, Usage};

use crate::{HoldRequest, Ledger, Limit, Price, scope::Kind};

/// The smallest `max_tokens` that is worth a call.
pub const SMALLEST_MAX_TOKENS: u64 = 4_096;

/// One call's output gets at most this fraction of the free room, so that latecomers fit beside it and one cut stream
/// cannot burn the budget.
const ROOM_DIVISOR: u64 = 4;

/// A shared scope that refuses a call with less than this left, or less than so many of the smallest replies, is
/// exhausted. With more, the call was too large, which is no reason to halt the other runs.
const EXHAUSTED_PERCENT: u64 = 2;
const EXHAUSTED_REPLIES: u64 = 2;

/// What the limits allow a request now.
#[derive(Debug)]
pub(crate) enum Fit {
    /// This `max_tokens`, for a hold of this much.
    Now(u64, Money),
    /// Nothing until a call in flight in this scope ends, or its period turns at the moment given.
    Later(ScopeId, Option<Moment>),
    /// Nothing, even if every call in flight turns out free.
    Never { reason: String, exhausted: Vec<(ScopeId, String)> },
}

/// How one limit stands now.
struct Standing<'a> {
    scope: &'a ScopeId,
    limit: Limit,
    /// What is left if every call in flight is free.
    unspent: Money,
    /// What is left if every call in flight costs its whole hold.
    room: Money,
    in_flight: u64,
}

impl<'a> Standing<'a> {
    fn new(ledger: &Ledger, scope: &'a ScopeId, limit: Limit, now: Moment) -> Self {
        let (spent, total, in_flight) = (ledger.spend(scope, limit.period, now))
            .map(|spend| (spend.spent(), spend.total(), spend.open_holds))
            .unwrap_or_default();
        Self { scope, limit, unspent: limit.amount - spent, room: limit.amount - total, in_flight }
    }

    fn is_shared(&self) -> bool {
        Kind::of(self.scope).is_shared()
    }

    fn in_words(&self) -> String {
        if self.is_shared() {
            format!("{} has {} of {} left", self.scope, self.unspent, self.limit.in_words())
        } else {
            format!("{} of {} is left", self.unspent, self.limit.amount)
        }
    }
}

/// Why a limit that has just been set exhausts its scope, if it does.
pub(crate) fn exhaustion(
    ledger: &Ledger,
    scope: &ScopeId,
    limit: Limit,
    now: Moment,
) -> Option<String> {
    let standing = Standing::new(ledger, scope, limit, now);
    (standing.is_shared() && standing.unspent == Money::ZERO).then(|| standing.in_words())
}

/// `waiting` says how many requests, this one included, queue in a scope. A model with no price is free.
pub(crate) fn fit(
    request: &HoldRequest,
    price: Option<Price>,
    ledger: &Ledger,
    waiting: impl Fn(&ScopeId) -> u64,
    now: Moment,
) -> Fit {
    let ceiling = price
        .map(|price| price.ceiling(request.input_tokens).allowing(request.allowance))
        .unwrap_or_default();
    let fewest = request.at_least.unwrap_or(SMALLEST_MAX_TOKENS).min(request.max_tokens);
    let needed = ceiling.at(fewest);
    let standings: Vec<_> = (request.scopes())
        .flat_map(|scope| ledger.limits(scope).iter().map(move |limit| (scope, *limit)))
        .map(|(scope, limit)| Standing::new(ledger, scope, limit, now))
        .collect();
    if let Some(never) = refusal(&standings, needed, price) {
        return never;
    }
    // It waits at the narrowest scope that is full, so that a team at its own limit holds up no other.
    let full = standings.iter().filter(|standing| needed > standing.room);
    if let Some(Standing { scope, limit, .. }) =
        full.rev().max_by_key(|standing| Kind::of(standing.scope))
    {
        return Fit::Later((*scope).clone(), limit.period.turn(now));
    }
    let mut max_tokens = request.max_tokens;
    for Standing { scope, unspent, room, in_flight, .. } in standings {
        max_tokens = max_tokens.min(ceiling.output_for(room - ceiling.at(0)));
        if request.at_least.is_none() {
            let share = room
                .scaled(1, ROOM_DIVISOR)
                .min(unspent.scaled(1, (in_flight + waiting(scope)).max(1)));
            max_tokens = max_tokens.min(ceiling.output_for(share).max(fewest));
        }
    }
    Fit::Now(max_tokens, ceiling.at(max_tokens))
}

fn refusal(standings: &[Standing], needed: Money, price: Option<Price>) -> Option<Fit> {
    let refusing = || standings.iter().filter(|standing| needed > standing.unspent);
    let first = refusing().next()?;
    let replies = Usage { output: EXHAUSTED_REPLIES * SMALLEST_MAX_TOKENS, ..Usage::default() };
    let replies = price.map_or(Money::ZERO, |price| price.cost(&replies, false));
    let is_exhausted = |standing: &&Standing| {
        let sliver = standing.limit.amount.scaled(EXHAUSTED_PERCENT, 100);
        standing.is_shared() && standing.unspent < sliver.max(replies)
    };
    let reason = |standing: &Standing| {
        format!("{}, and the next call could cost {needed}", standing.in_words())
    };
    let exhausted = || refusing().filter(is_exhausted);
    Some(Fit::Never {
        reason: reason(exhausted().next().unwrap_or(first)),
        exhausted: exhausted().map(|standing| (standing.scope.clone(), reason(standing))).collect(),
    })
}
