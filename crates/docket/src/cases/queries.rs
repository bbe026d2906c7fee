//! What the API reads.

use std::collections::BTreeMap;

use fleet_api::{
    ReviewFilter, ReviewStatus, ReviewerUsefulness, Usefulness, UsefulnessFilter, page,
    repository_name,
};
use fleet_protocol::Money;
use fleet_registry::{Refusal, Target};

use super::{Cases, work::SILENCE_MS};
use crate::{Cause, Review};

/// Whether a review is of this team and of the repository with this name, where they are given.
fn is_of(review: &Review, team: Option<&String>, repository: Option<&String>) -> bool {
    // Most differ in their last letters, which are quicker to compare than the name is to make.
    let is_there = |name: &String| {
        let own = review.address.repository.as_bytes();
        let end = name.as_bytes().get(name.len().saturating_sub(own.len())..);
        end.is_some_and(|end| end.eq_ignore_ascii_case(own)) && review.repository() == *name
    };
    team.is_none_or(|team| *team == review.team) && repository.is_none_or(is_there)
}

impl Cases {
    fn shown(&self, review: &Review) -> Review {
        let (mut review, heard) = (review.clone(), self.staffed.get(&review.address.server));
        if review.status() == ReviewStatus::Queued
            && heard.is_none_or(|it| self.now.since(*it) > SILENCE_MS)
        {
            review.outcome.reason =
                Some(format!("No worker has a credential for {}.", review.address.server));
        }
        review
    }

    pub(crate) fn find(&mut self, Target { id, team, .. }: Target) -> Result<Review, Refusal> {
        let review = self.numbers.get(&id).map(|number| &self.reviews[number]);
        let review = review.filter(|review| is_of(review, team.as_ref(), None));
        review.map(|it| self.shown(it)).ok_or_else(|| Refusal::Unknown("review".to_owned()))
    }

    pub(crate) fn list(&mut self, filter: ReviewFilter) -> (Vec<Review>, Option<u64>) {
        let ReviewFilter { status, team, repository, pull, limit, before } = filter;
        let repository = repository.as_deref().map(repository_name);
        let is_wanted = |review: &Review| {
            review.cause != Cause::Closing
                && status.is_none_or(|status| status == review.status())
                && pull.as_ref().is_none_or(|url| url.eq_ignore_ascii_case(&review.address.url))
                && is_of(review, team.as_ref(), repository.as_ref())
        };
        let (found, next) = page(&self.reviews, before, limit, is_wanted);
        (found.into_iter().map(|review| self.shown(review)).collect(), next)
    }

    pub(crate) fn queued(&mut self, (): ()) -> (usize, usize) {
        let running = self.active.iter().filter(|number| self.leases.contains_key(number)).count();
        (self.active.len() - running, running)
    }

    /// A pull request's latest tally covers all its reviews, and each review has its own costs.
    pub(crate) fn usefulness(
        &mut self,
        UsefulnessFilter { team, repository }: UsefulnessFilter,
    ) -> Usefulness {
        let mut sums = BTreeMap::<&str, (ReviewerUsefulness, Money)>::new();
        let repository = repository.as_deref().map(repository_name);
        for numbers in self.pulls.values() {
            let all = numbers.iter().map(|number| &self.reviews[number]);
            let wanted = all.filter(|review| is_of(review, team.as_ref(), repository.as_ref()));
            for (reviewer, cost) in wanted.clone().flat_map(|review| &review.outcome.costs) {
                sums.entry(reviewer).or_default().1 += *cost;
            }
            let latest = wanted.filter(|it| it.outcome.tally.is_some()).max_by_key(|it| it.updated);
            let tally = latest.and_then(|review| review.outcome.tally.as_ref());
            for (reviewer, counts) in tally.into_iter().flat_map(|tally| &tally.by_reviewer) {
                let (sum, _) = sums.entry(reviewer).or_default();
                sum.posted += counts.open + counts.fixed + counts.dismissed;
                sum.fixed += counts.fixed;
                sum.dismissed += counts.dismissed;
            }
        }
        let row = |(name, (sum, cost)): (&str, (ReviewerUsefulness, Money))| ReviewerUsefulness {
            reviewer: name.to_owned(),
            cost_usd: cost.dollars(),
            cost_per_fixed_usd: (sum.fixed > 0).then(|| cost.scaled(1, sum.fixed as u64).dollars()),
            ..sum
        };
        Usefulness { reviewers: sums.into_iter().map(row).collect() }
    }
}
