//! Every hold that the ledger remembers, indexed so that no command has to scan them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use fleet_protocol::{HoldId, Moment, ScopeId};

use crate::{Hold, scope::ScopeIndex};

/// How far a hold has come.
pub(crate) enum Stage<'a> {
    Open(&'a Hold),
    Unconfirmed(&'a Hold),
    Closed,
}

/// Each `add_` says whether the hold was new.
#[derive(Debug, Default)]
pub(crate) struct Holds {
    open: BTreeMap<HoldId, Hold>,
    unconfirmed: HashMap<HoldId, Hold>,
    unconfirmed_by_age: BTreeSet<(Moment, HoldId)>,
    /// The open and the unconfirmed.
    by_scope: ScopeIndex<HoldId>,
    /// Since the last checkpoint.
    closed: HashSet<HoldId>,
    /// Between the last two checkpoints.
    closed_earlier: HashSet<HoldId>,
}

impl Holds {
    pub(crate) fn stage(&self, id: &HoldId) -> Option<Stage<'_>> {
        let is_closed = || self.closed.contains(id) || self.closed_earlier.contains(id);
        (self.open.get(id).map(Stage::Open))
            .or_else(|| self.unconfirmed.get(id).map(Stage::Unconfirmed))
            .or_else(|| is_closed().then_some(Stage::Closed))
    }

    pub(crate) fn open(&self) -> &BTreeMap<HoldId, Hold> {
        &self.open
    }

    /// The open holds that `scope`, or one named `SCOPE/…`, pays for. One may come twice.
    pub(crate) fn open_within(&self, scope: &ScopeId) -> impl Iterator<Item = &HoldId> {
        let ids = self.by_scope.within(scope).flat_map(|(_, ids)| ids);
        ids.filter(|id| self.open.contains_key(id))
    }

    /// Newest first.
    pub(crate) fn unconfirmed(&self) -> impl ExactSizeIterator<Item = (&HoldId, &Hold)> {
        self.unconfirmed_by_age.iter().rev().map(|(_, id)| (id, &self.unconfirmed[id]))
    }

    pub(super) fn add_open(&mut self, id: &HoldId, hold: &Hold) -> bool {
        self.index(id, hold) && self.open.insert(id.clone(), hold.clone()).is_none()
    }

    pub(super) fn add_unconfirmed(&mut self, id: &HoldId, hold: &Hold) -> bool {
        self.index(id, hold)
            && self.unconfirmed_by_age.insert((hold.at, id.clone()))
            && self.unconfirmed.insert(id.clone(), hold.clone()).is_none()
    }

    pub(super) fn add_closed(&mut self, id: &HoldId) -> bool {
        self.closed.insert(id.clone())
    }

    pub(super) fn add_closed_earlier(&mut self, ids: &[HoldId]) -> bool {
        let before = self.closed_earlier.len();
        self.closed_earlier.extend(ids.iter().cloned());
        self.closed_earlier.len() > before
    }

    fn index(&mut self, id: &HoldId, hold: &Hold) -> bool {
        let is_new = self.stage(id).is_none();
        if is_new {
            self.by_scope.insert(&hold.scopes, id);
        }
        is_new
    }

    /// Takes out a hold that is open or unconfirmed.
    pub(super) fn remove(&mut self, id: &HoldId) -> Option<Hold> {
        let hold = self.open.remove(id).or_else(|| self.unconfirmed.remove(id))?;
        self.unconfirmed_by_age.remove(&(hold.at, id.clone()));
        self.by_scope.remove(&hold.scopes, id);
        Some(hold)
    }

    /// Takes a scope off its holds, so that a late settlement cannot touch a new account of that name.
    pub(super) fn detach(&mut self, scope: &ScopeId) {
        for id in self.by_scope.take(scope) {
            if let Some(hold) = self.open.get_mut(&id).or(self.unconfirmed.get_mut(&id)) {
                hold.scopes.retain(|payer| payer != scope);
            }
        }
    }

    /// Forgets the holds that closed before the last call of this, and returns those that have closed since.
    pub(super) fn age(&mut self) -> Vec<HoldId> {
        self.closed_earlier = std::mem::take(&mut self.closed);
        let mut ids: Vec<_> = self.closed_earlier.iter().cloned().collect();
        ids.sort_unstable();
        ids
    }
}
