//! What a scope's name says about it, and finding things by that name.

use std::collections::{BTreeMap, BTreeSet};

use fleet_protocol::ScopeId;

const FLEET: &str = "fleet";
const REPOSITORY: &str = "repository:";
const RUN: &str = "run:";

/// Widest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Fleet,
    Team,
    Repository,
    /// A session, or any scope of a ledger that is not a fleet's.
    Other,
    /// One prompt of a session.
    Prompt,
}

impl Kind {
    pub(crate) fn of(scope: &ScopeId) -> Self {
        match scope.as_str() {
            FLEET => Self::Fleet,
            _ if scope.team_name().is_some() => Self::Team,
            name if name.starts_with(REPOSITORY) => Self::Repository,
            name if name.starts_with(RUN) && name.contains('/') => Self::Prompt,
            _ => Self::Other,
        }
    }

    /// Whether unrelated runs pay from it.
    pub(crate) fn is_shared(self) -> bool {
        self <= Self::Repository
    }
}

type Found<'a, T> = (&'a ScopeId, &'a T);

/// The entries of `scope` and of the scopes named `SCOPE/…`.
pub(crate) fn within<'a, T>(
    map: &'a BTreeMap<ScopeId, T>,
    scope: &ScopeId,
) -> impl Iterator<Item = Found<'a, T>> + use<'a, T> {
    map.get_key_value(scope).into_iter().chain(starting(map, scope.part("")))
}

/// The entries of the fleet, the teams and the repositories, in that order.
pub(crate) fn shared<T>(map: &BTreeMap<ScopeId, T>) -> impl Iterator<Item = Found<'_, T>> {
    let fleet = map.get_key_value(&ScopeId::fleet());
    fleet
        .into_iter()
        .chain(starting(map, ScopeId::team("")))
        .chain(starting(map, ScopeId::repository("")))
}

fn starting<T>(map: &BTreeMap<ScopeId, T>, prefix: ScopeId) -> impl Iterator<Item = Found<'_, T>> {
    map.range(&prefix..).take_while(move |(scope, _)| scope.as_str().starts_with(prefix.as_str()))
}

/// Holds or requests, by each scope that pays for them.
#[derive(Debug)]
pub(crate) struct ScopeIndex<T>(BTreeMap<ScopeId, BTreeSet<T>>);

impl<T> Default for ScopeIndex<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone + Ord> ScopeIndex<T> {
    pub(crate) fn insert<'a>(&mut self, scopes: impl IntoIterator<Item = &'a ScopeId>, item: &T) {
        for scope in scopes {
            self.0.entry(scope.clone()).or_default().insert(item.clone());
        }
    }

    pub(crate) fn remove<'a>(&mut self, scopes: impl IntoIterator<Item = &'a ScopeId>, item: &T) {
        for scope in scopes {
            if self.0.get_mut(scope).is_some_and(|items| items.remove(item) && items.is_empty()) {
                self.0.remove(scope);
            }
        }
    }

    pub(crate) fn take(&mut self, scope: &ScopeId) -> BTreeSet<T> {
        self.0.remove(scope).unwrap_or_default()
    }

    pub(crate) fn of(&self, scope: &ScopeId) -> impl ExactSizeIterator<Item = &T> {
        self.0.get(scope).map(BTreeSet::iter).unwrap_or_default()
    }

    pub(crate) fn within(&self, scope: &ScopeId) -> impl Iterator<Item = Found<'_, BTreeSet<T>>> {
        within(&self.0, scope)
    }
}
