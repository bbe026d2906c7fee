//! The docket's decisions, with no I/O. Its changes are stored before anyone is answered.

mod deferral;
mod intake;
mod polls;
mod queries;
#[cfg(test)]
mod tests;
mod work;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fleet_api::ReviewStatus;
use fleet_forge::{Address, Pull};
use fleet_protocol::{Format, Moment};
use serde::{Deserialize, Serialize};
use work::Lease;

use crate::{Policy, Review, passage::Passage};

pub(crate) const FORMAT: Format = Format { name: "fleet-docket", version: 1 };

/// One line of the docket.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Review(Box<Review>),
    Forgotten(u64),
    /// The operator's patterns, each with the time since which it has been one.
    Watching(BTreeMap<String, Moment>),
}

impl Change {
    fn review(&self) -> Option<&Review> {
        if let Self::Review(review) = self { Some(review) } else { None }
    }
}

#[derive(Default)]
pub(crate) struct Cases {
    pub(crate) now: Moment,
    /// Those that are not stored yet.
    pub(crate) changes: Vec<Change>,
    /// What they amount to, to be reported once they are.
    pub(crate) passages: Vec<Passage>,
    /// How many there have been.
    pub(crate) version: u64,
    /// The last change before this keeper took over.
    pub(crate) inherited_at: Moment,
    policy: Policy,
    watching: BTreeMap<String, Moment>,
    reviews: BTreeMap<u64, Review>,
    numbers: HashMap<String, u64>,
    /// Each pull request's reviews.
    pulls: HashMap<String, BTreeSet<u64>>,
    /// Those that are queued or running.
    active: BTreeSet<u64>,
    deferred: BTreeSet<u64>,
    leases: HashMap<u64, Lease>,
    /// The pull requests that the filters last left out, each with the time since which it has had its head.
    left_out: HashMap<String, (Moment, Pull)>,
    /// When each forge is next looked over.
    polls: HashMap<String, Moment>,
    /// How far the comments on each forge have been read. After a failover they are all read again.
    read_until: HashMap<String, BTreeMap<String, Moment>>,
    /// When a worker with a credential for each forge was last heard of.
    staffed: HashMap<String, Moment>,
}

/// Forges ignore the case of names.
fn pull_key(address: &Address) -> String {
    address.url.to_lowercase()
}

impl Cases {
    pub(crate) fn recover(policy: Policy, stored: Vec<Change>, now: Moment) -> Self {
        let mut cases = Self { now, policy, ..Self::default() };
        // The last keeper may have died with the spans of its last changes.
        let latest = stored.iter().filter_map(Change::review).map(|review| review.updated).max();
        cases.inherited_at = latest.unwrap_or(now);
        let unsure = fleet_telemetry::unsure_since(latest.unwrap_or_default());
        for change in &stored {
            let recent = change.review().filter(|it| it.trace.is_some() && it.updated >= unsure);
            recent.and_then(|review| cases.passage_to(review)?.export());
            cases.apply(change);
        }
        // Their workers call within a second, if they live.
        let heard = Moment(now.0.saturating_sub(work::SILENCE_MS / 2));
        let running =
            cases.active.iter().filter(|it| cases.reviews[it].status() == ReviewStatus::Running);
        cases.leases = running.map(|number| (*number, Lease { worker: None, heard })).collect();
        cases.watch();
        cases
    }

    fn apply(&mut self, change: &Change) {
        match change {
            Change::Review(review) => {
                let (number, is_deferred) =
                    (review.number, review.status() == ReviewStatus::Deferred);
                let is_active = review.is_live() && !is_deferred;
                for (set, is_in) in
                    [(&mut self.active, is_active), (&mut self.deferred, is_deferred)]
                {
                    let _ = if is_in { set.insert(number) } else { set.remove(&number) };
                }
                self.numbers.insert(review.id.clone(), number);
                self.pulls.entry(pull_key(&review.address)).or_default().insert(number);
                self.reviews.insert(number, Review::clone(review));
            }
            Change::Forgotten(number) => {
                let Some(review) = self.reviews.remove(number) else { return };
                self.numbers.remove(&review.id);
                let key = pull_key(&review.address);
                if self.pulls.get_mut(&key).is_some_and(|all| all.remove(number) && all.is_empty())
                {
                    self.pulls.remove(&key);
                }
            }
            Change::Watching(patterns) => self.watching.clone_from(patterns),
        }
    }

    fn passage_to(&self, review: &Review) -> Option<Passage> {
        Passage::between(self.reviews.get(&review.number), review)
    }

    fn record(&mut self, change: Change) {
        self.passages.extend(change.review().and_then(|review| self.passage_to(review)));
        self.apply(&change);
        self.changes.push(change);
        self.version += 1;
    }

    fn update(&mut self, number: u64, change: impl FnOnce(&mut Review)) {
        let mut review = Box::new(self.reviews[&number].clone());
        review.updated = self.now;
        change(&mut review);
        self.record(Change::Review(review));
    }

    /// A pull request's reviews, newest first.
    fn history(&self, address: &Address) -> impl Iterator<Item = &Review> + use<'_> {
        self.pulls.get(&pull_key(address)).into_iter().flatten().rev().map(|it| &self.reviews[it])
    }

    pub(crate) fn size(&self) -> usize {
        self.reviews.len()
    }

    /// The fewest changes that fold to the same docket.
    pub(crate) fn checkpoint(&self) -> Vec<Change> {
        let reviews = self.reviews.values().cloned().map(Box::new).map(Change::Review);
        reviews.chain([Change::Watching(self.watching.clone())]).collect()
    }

    /// The reviews of some pull requests that have long had none.
    pub(crate) fn expired(&self, most: usize, at_latest: Moment) -> Vec<Vec<Review>> {
        let is_old = |number: &u64| {
            let review = &self.reviews[number];
            !review.is_live()
                && u128::from(self.now.min(at_latest).since(review.updated))
                    >= self.policy.keep.as_millis()
        };
        let old = self.pulls.values().filter(|all| all.iter().rev().all(is_old)).take(most);
        old.map(|all| all.iter().map(|number| self.reviews[number].clone()).collect()).collect()
    }

    pub(crate) fn forget(&mut self, reviews: &[Review]) {
        reviews.iter().for_each(|review| self.record(Change::Forgotten(review.number)));
    }
}
