//! Taking deferred reviews up again.

use std::collections::HashMap;

use fleet_api::ReviewStatus;
use fleet_budget::{Limit, Period, ScopeStatement, Statement};
use fleet_protocol::Money;
use fleet_review::DEFAULT_BUDGET;

use super::{Cases, work::SILENCE_MS};
use crate::{Review, Wait};

/// What is left under a scope's tightest limit, if it has any.
fn room_in(scope: &ScopeStatement) -> Option<Money> {
    let left = |limit: &Limit| {
        let spend = match limit.period {
            Period::Forever => &scope.forever,
            Period::Month => &scope.month,
            Period::Day => &scope.day,
        };
        limit.amount - spend.total()
    };
    scope.limits.iter().map(left).min()
}

impl Cases {
    pub(super) fn wake(&mut self, number: u64) {
        self.update(number, |review| {
            (review.outcome.status, review.outcome.wait) = (ReviewStatus::Queued, None);
        });
    }

    /// Frees the reviews of silent workers, wakes those whose time has come, and says whether any waits for room.
    pub(crate) fn sweep(&mut self) -> bool {
        let now = self.now;
        self.leases.retain(|_, lease| now.0.abs_diff(lease.heard.0) < SILENCE_MS);
        let is_due = |number: &&u64| matches!(self.reviews[number].outcome.wait, Some(Wait::Until(due)) if due <= now);
        for number in Vec::from_iter(self.deferred.iter().filter(is_due).copied()) {
            self.wake(number);
        }
        self.deferred.iter().any(|it| matches!(self.reviews[it].outcome.wait, Some(Wait::Room(_))))
    }

    /// Wakes the oldest first. Each is taken to use its whole budget, so that a little room finishes a few instead of
    /// starting all.
    pub(crate) fn wake_within(&mut self, statement: &Statement) {
        let rooms = statement.scopes.iter().filter_map(|it| Some((it.scope.clone(), room_in(it)?)));
        let mut rooms: HashMap<_, _> = rooms.collect();
        let is_resumed =
            |it: &Review| it.attempts > u32::from(it.status() == ReviewStatus::Running);
        let resumed = self.active.iter().filter(|number| is_resumed(&self.reviews[number]));
        for number in Vec::from_iter(resumed.chain(&self.deferred).copied()) {
            let (review, scopes) = (&self.reviews[&number], self.reviews[&number].shared_scopes());
            let fits =
                |needed| scopes.iter().all(|it| rooms.get(it).is_none_or(|room| *room >= needed));
            let is_woken = matches!(review.outcome.wait, Some(Wait::Room(needed)) if fits(needed));
            if is_woken || review.status() != ReviewStatus::Deferred {
                let rules = self.policy.rules_for(&review.address.repository_url());
                let budget = rules.and_then(|it| it.max_budget_usd).unwrap_or(DEFAULT_BUDGET);
                for scope in scopes {
                    rooms.entry(scope).and_modify(|room| *room -= budget);
                }
            }
            if is_woken {
                self.wake(number);
            }
        }
    }
}
