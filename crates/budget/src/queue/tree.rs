//! Waiting requests, sorted into branches by what they could wait for.
//!
//! A path runs model, fleet, team, repository, session, run. Each node lists only the best request of each branch that is
//! not parked. So the best of all is at the root, and parking a branch costs the same however many wait in it.

use std::collections::{BTreeSet, HashMap};

use super::{Gate, Place, Team};

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fork {
    Gate(Gate),
    Team(Team),
}

/// The team's turn, which is 0 below its node, and then the place.
type Rank = (u64, Place);

#[derive(Debug, Default)]
pub(super) struct Node {
    branches: HashMap<Fork, Node>,
    /// The best of each branch, or the requests themselves at the end of a path.
    ready: BTreeSet<Rank>,
    /// What stands for this node in its parent's `ready`.
    listed: Option<Rank>,
    pub(super) parked: bool,
    /// Set on a team's node.
    pub(super) turn: Option<u64>,
}

impl Node {
    pub(super) fn best(&self) -> Option<Place> {
        self.ready.first().map(|(_, place)| *place)
    }

    pub(super) fn insert(&mut self, place: Place) {
        self.ready.insert((0, place));
    }

    pub(super) fn remove(&mut self, place: Place) {
        self.ready.remove(&(0, place));
    }

    pub(super) fn unparked_forks(&self) -> impl Iterator<Item = &Fork> {
        self.branches.iter().filter(|(_, branch)| !branch.parked).map(|(fork, _)| fork)
    }

    /// Edits the node at the end of `path`, and brings those above it up to date. An empty node is dropped.
    pub(super) fn edit(&mut self, path: &[Fork], edit: impl FnOnce(&mut Self)) {
        let Some((fork, rest)) = path.split_first() else { return edit(self) };
        let branch = self.branches.entry(fork.clone()).or_default();
        branch.edit(rest, edit);
        let best = branch.ready.first().filter(|_| !branch.parked);
        let listed = best.map(|(turn, place)| (branch.turn.unwrap_or(*turn), *place));
        if let Some(old) = std::mem::replace(&mut branch.listed, listed) {
            self.ready.remove(&old);
        }
        self.ready.extend(listed);
        if branch.ready.is_empty() && branch.branches.is_empty() {
            self.branches.remove(fork);
        }
    }
}
