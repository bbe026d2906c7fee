//! When a worker is sent to look for what webhooks missed.

use std::{collections::BTreeMap, time::Duration};

use fleet_protocol::Moment;

use super::{Cases, Change};
use crate::{Poll, rules::path_on};

/// How far back a poll looks, and so the longest outage that is made up for.
const HORIZON: Duration = Duration::from_secs(7 * 86_400);

/// Each repository costs a request, so this keeps polling to 900 an hour however many there are.
const MS_PER_REPOSITORY: u64 = 4_000;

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
        (!patterns.is_empty()).then(|| Poll { server: server.to_owned(), patterns })
    }

    pub(crate) fn polled(&mut self, (server, repositories): (String, u32)) {
        let rested = self.now.after(u64::from(repositories.saturating_sub(1)) * MS_PER_REPOSITORY);
        self.polls.entry(server).and_modify(|due| *due = rested.max(*due));
    }
}
