//! When a worker is sent to look for what webhooks missed.

use std::{collections::BTreeMap, time::Duration};

use fleet_forge::Address;
use fleet_protocol::Moment;

use super::{Cases, Change};
use crate::{Poll, Polled, Review, rules::path_on};

/// How far back a poll looks, and so the longest outage that is made up for.
const HORIZON: Duration = Duration::from_secs(7 * 86_400);

/// Keeps polling to 900 requests an hour, however many repositories there are.
const MS_PER_REQUEST: u64 = 4_000;
/// So many cost no rest, so that one quiet repository can be polled as often as the operator likes.
const FREE_REQUESTS: u32 = 2;

/// The most pull requests whose close one poll looks for. Those with the latest reviews come first.
const MAX_OPEN: usize = 2_000;

impl Cases {
    /// What was quiet before a pattern came is left alone, or turning Fleet on would review every old pull request.
    pub(super) fn watch(&mut self) {
        let wanted = self.policy.entries.iter().filter(|(_, rules)| rules.skip != Some(true));
        let since = |pattern: &String| self.watching.get(pattern).copied().unwrap_or(self.now);
        let patterns: BTreeMap<_, _> = wanted.map(|(it, _)| (it.clone(), since(it))).collect();
        if patterns != self.watching {
            self.record(Change::Watching(patterns));
        }
    }

    pub(super) fn poll(&mut self, server: &str) -> Option<Poll> {
        let every = self.policy.poll?;
        if self.polls.get(server).is_some_and(|due| *due > self.now) {
            return None;
        }
        self.polls.insert(server.to_owned(), self.now.after(every.as_secs() * 1_000));
        // A review that had been deleted would be done again.
        let horizon = HORIZON.min(self.policy.keep / 2).as_secs() * 1_000;
        let earliest = Moment(self.now.0.saturating_sub(horizon));
        let here = |(pattern, since): (&String, &Moment)| {
            Some((path_on(server, pattern)?.to_owned(), earliest.max(*since)))
        };
        let patterns: Vec<_> = self.watching.iter().filter_map(here).collect();
        (!patterns.is_empty()).then(|| Poll {
            server: server.to_owned(),
            patterns,
            open: self.open_on(server, earliest),
            read_until: self.read_until.get(server).cloned().unwrap_or_default(),
        })
    }

    fn open_on(&self, server: &str, since: Moment) -> Vec<Address> {
        let is_last = |review: &Review| {
            self.history(&review.address).next().is_some_and(|it| it.number == review.number)
        };
        let recent = self.reviews.values().rev().filter(|it| it.is_live() || it.updated >= since);
        let open = recent.filter(|it| {
            it.address.server == server && is_last(it) && self.awaits_close(&it.address)
        });
        open.take(MAX_OPEN).map(|review| review.address.clone()).collect()
    }

    pub(crate) fn polled(&mut self, Polled { server, requests, read_until }: Polled) {
        let rested =
            self.now.after(u64::from(requests.saturating_sub(FREE_REQUESTS)) * MS_PER_REQUEST);
        self.polls.entry(server.clone()).and_modify(|due| *due = rested.max(*due));
        self.read_until.insert(server, read_until);
    }
}
