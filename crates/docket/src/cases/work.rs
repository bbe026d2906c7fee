//! Who has which review.
//!
//! A lease here only decides who is offered one. The claim on its pull request's journal keeps two workers apart, so one
//! that is wrongly taken for dead loses nothing.

use std::collections::HashMap;

use fleet_api::ReviewStatus;
use fleet_forge::Pull;
use fleet_protocol::Moment;

use super::{Cases, intake::clipped};
use crate::{Attempt, Cause, Job, Orders, Outcome, Review, Roll, Sighting};

pub(super) const SILENCE_MS: u64 = 4_000;

pub(super) struct Lease {
    /// Not known just after a failover.
    pub(super) worker: Option<String>,
    pub(super) heard: Moment,
}

impl Review {
    fn is_in(&self, attempt: &Attempt) -> bool {
        self.status() == ReviewStatus::Running
            && self.attempt.as_ref().is_some_and(|(token, _)| *token == attempt.token)
    }

    fn see(&mut self, Sighting { pull, is_shadow }: Sighting) {
        (self.pull, self.is_shadow) = (clipped(pull), is_shadow);
    }
}

impl Cases {
    fn lease(&mut self, number: u64, worker: &str) {
        self.leases.insert(number, Lease { worker: Some(worker.to_owned()), heard: self.now });
    }

    pub(crate) fn roll(&mut self, roll: &Roll) -> Orders {
        let (mut orders, now) = (Orders::default(), self.now);
        self.staffed.extend(roll.servers.iter().map(|server| (server.clone(), now)));
        for (number, known) in &roll.held {
            let Some(review) = self.reviews.get(number) else { continue };
            let newest = self.history(&review.address).find(|it| it.counts()).map(|it| it.number);
            orders.doubts.extend(newest.filter(|newest| newest > known).map(|it| (*number, it)));
            let is_unclaimed = self.leases.get(number).is_none_or(|it| it.worker.is_none());
            if is_unclaimed && review.status() == ReviewStatus::Running {
                self.lease(*number, &roll.worker);
            }
        }
        let is_its = |lease: &Lease| lease.worker.as_ref() == Some(&roll.worker);
        self.leases
            .retain(|it, lease| roll.slots > 0 || !is_its(lease) || roll.held.contains_key(it));
        let mut own = Vec::new();
        for (number, lease) in self.leases.iter_mut().filter(|(_, lease)| is_its(lease)) {
            lease.heard = now;
            own.push(*number);
        }
        while own.len() < roll.slots
            && let Some(number) = self.next_for(&roll.servers)
        {
            self.lease(number, &roll.worker);
            own.push(number);
        }
        let new = own.into_iter().filter(|number| !roll.held.contains_key(number));
        orders.offers = new.map(|number| (number, self.reviews[&number].address.clone())).collect();
        orders.poll = roll.servers.iter().filter(|_| roll.can_poll).find_map(|it| self.poll(it));
        orders
    }

    /// The oldest that can start, of the team that has the fewest at work.
    fn next_for(&self, servers: &[String]) -> Option<u64> {
        let mut at_work = HashMap::<&str, usize>::new();
        for number in self.leases.keys() {
            *at_work.entry(&self.reviews[number].team).or_default() += 1;
        }
        let mut best: Option<(usize, u64)> = None;
        for review in self.active.iter().map(|number| &self.reviews[number]) {
            let load = at_work.get(&*review.team).copied().unwrap_or(0);
            let is_in_its_way = |other: &Review| {
                self.leases.contains_key(&other.number)
                    || (other.number < review.number && self.active.contains(&other.number))
            };
            if best.is_none_or(|(least, _)| load < least)
                && servers.contains(&review.address.server)
                && !self.history(&review.address).any(is_in_its_way)
            {
                best = Some((load, review.number));
            }
        }
        best.map(|(_, number)| number)
    }

    pub(crate) fn begin(&mut self, attempt: Attempt) -> Option<Job> {
        let number = *self.active.get(&attempt.number)?;
        if !self.reviews[&number].is_in(&attempt) {
            self.lease(number, &attempt.worker);
            self.update(number, |review| {
                review.deaths += u32::from(review.status() == ReviewStatus::Running);
                review.attempts += 1;
                review.attempt = Some((attempt.token, attempt.name));
                (review.outcome.status, review.outcome.reason) = (ReviewStatus::Running, None);
            });
        }
        let review = self.reviews[&number].clone();
        let shown =
            self.history(&review.address).filter(|it| it.is_announced).max_by_key(|it| it.updated);
        let has_ended = |it: &&Review| {
            matches!(
                it.status(),
                ReviewStatus::Complete | ReviewStatus::Partial | ReviewStatus::Failed
            )
        };
        let reviewed = shown.filter(has_ended).map(|it| it.pull.clone());
        let is_summary_stale = shown.is_some_and(|shown| {
            let is_later_notice = |it: &Review| {
                it.status() == ReviewStatus::Skipped
                    && it.updated > shown.updated
                    && it.pull.head != shown.pull.head
            };
            shown.status() == ReviewStatus::Complete
                && self.history(&review.address).any(is_later_notice)
        });
        Some(Job {
            is_summary_stale,
            rules: self.policy.rules_for(&review.address.repository_url()),
            review,
            reviewed,
        })
    }

    fn is_open(&self, attempt: &Attempt) -> bool {
        self.reviews.get(&attempt.number).is_some_and(|review| review.is_in(attempt))
    }

    pub(crate) fn announce(&mut self, (attempt, sighting): (Attempt, Sighting)) {
        if self.is_open(&attempt) {
            self.update(attempt.number, |review| {
                review.see(sighting);
                review.is_announced = true;
            });
        }
    }

    pub(crate) fn end(
        &mut self,
        (attempt, sighting, outcome): (Attempt, Option<Sighting>, Outcome),
    ) {
        if !self.is_open(&attempt) {
            return;
        }
        let number = attempt.number;
        self.leases.remove(&number);
        self.update(number, |review| {
            sighting.into_iter().for_each(|sighting| review.see(sighting));
            review.setbacks += u32::from(outcome.is_setback);
            let mut costs = std::mem::replace(&mut review.outcome, outcome).costs;
            costs.append(&mut review.outcome.costs);
            review.outcome.costs = costs;
        });
        let review = self.reviews[&number].clone();
        let has_heir = self.history(&review.address).any(|it| it.number > number && it.counts());
        match review.status() {
            // No webhook has told of the newer commit, and perhaps none will.
            ReviewStatus::Superseded if !has_heir => {
                let pull = Pull { head: String::new(), ..review.pull };
                self.open(review.team, review.address, Cause::Poll, pull, None, None);
            }
            ReviewStatus::Deferred if self.is_outdated(&review) => self.wake(number),
            _ => {}
        }
    }

    /// Whether news came during its first attempt. A later one has looked into that, and must not be woken for ever.
    fn is_outdated(&self, review: &Review) -> bool {
        let is_news = |it: &Review| it.number > review.number && it.counts() && it.attempts == 0;
        review.attempts == 1 && self.history(&review.address).any(is_news)
    }
}
