//! Who is next. Teams take turns; within a team it is foreground first, then arrival.
//!
//! A request that must wait shuts a [`Gate`], and all behind that gate are passed over, at no cost, until it opens.

mod tree;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use fleet_protocol::{HoldId, Moment, ScopeId};
use tree::{Fork, Node};

use crate::{
    HoldRequest,
    scope::{Kind, ScopeIndex},
};

/// What a request can wait for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Gate {
    /// A model's pause or pace.
    Model(Arc<str>),
    /// Room in a scope.
    Room(ScopeId),
}

/// Whether it is in the background, then its arrival.
pub(crate) type Place = (bool, u64);

/// The requests that name no team count as one.
type Team = Option<ScopeId>;

#[derive(Debug)]
struct Waiter {
    request: Arc<HoldRequest>,
    team: Team,
    path: Vec<Fork>,
    /// How much of the path leads to the team's node.
    team_depth: usize,
}

impl Waiter {
    fn new(request: HoldRequest) -> Self {
        let mut scopes: Vec<_> = request.shared_scopes.iter().chain([&request.run]).collect();
        scopes.sort_by_key(|scope| Kind::of(scope));
        let team = scopes.iter().copied().find(|scope| Kind::of(scope) == Kind::Team).cloned();
        let above_team = 1 + scopes.partition_point(|scope| Kind::of(scope) < Kind::Team);
        let mut path = vec![Fork::Gate(Gate::Model(request.model.as_str().into()))];
        path.extend(scopes.into_iter().map(|scope| Fork::Gate(Gate::Room(scope.clone()))));
        path.insert(above_team, Fork::Team(team.clone()));
        Self { request: request.into(), team, path, team_depth: above_team + 1 }
    }

    fn gates(&self) -> impl Iterator<Item = (usize, &Gate)> {
        self.path.iter().enumerate().filter_map(|(index, fork)| match fork {
            Fork::Gate(gate) => Some((index, gate)),
            Fork::Team(_) => None,
        })
    }
}

#[derive(Debug)]
struct Turn {
    /// The lowest goes first.
    number: u64,
    waiters: u64,
}

#[derive(Debug)]
struct Shut {
    until: Option<Moment>,
    /// The branches that have been found behind the gate.
    parked: HashSet<Vec<Fork>>,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    waiters: HashMap<Place, Waiter>,
    places: BTreeMap<HoldId, Place>,
    by_scope: ScopeIndex<Place>,
    tree: Node,
    turns: HashMap<Team, Turn>,
    shut: HashMap<Gate, Shut>,
    timers: BTreeSet<(Moment, Gate)>,
    /// Numbers both arrivals and turns.
    counter: u64,
}

impl Queue {
    pub(crate) fn push(&mut self, request: HoldRequest) {
        self.counter += 1;
        let place = (request.background, self.counter);
        // It may come before whoever shut one of its gates.
        self.open_rooms(request.scopes());
        self.places.insert(request.id.clone(), place);
        self.by_scope.insert(request.scopes(), &place);
        let waiter = Waiter::new(request);
        let last = Turn { number: self.counter, waiters: 0 };
        let turn = self.turns.entry(waiter.team.clone()).or_insert(last);
        turn.waiters += 1;
        let (to_team, from_team) = waiter.path.split_at(waiter.team_depth);
        self.tree.edit(to_team, |team| {
            team.turn.get_or_insert(turn.number);
            team.edit(from_team, |run| run.insert(place));
        });
        self.waiters.insert(place, waiter);
    }

    /// Takes a request out, and says whether it was there.
    pub(crate) fn remove(&mut self, id: &HoldId) -> bool {
        let Some(place) = self.places.remove(id) else { return false };
        let Some(waiter) = self.waiters.remove(&place) else { return false };
        self.tree.edit(&waiter.path, |run| run.remove(place));
        self.by_scope.remove(waiter.request.scopes(), &place);
        match self.turns.get_mut(&waiter.team) {
            Some(turn) if turn.waiters > 1 => turn.waiters -= 1,
            _ => drop(self.turns.remove(&waiter.team)),
        }
        // It may be the one that shut them.
        self.open_rooms(waiter.request.scopes());
        true
    }

    /// The first request that is behind no shut gate.
    pub(crate) fn first(&mut self) -> Option<Arc<HoldRequest>> {
        loop {
            let waiter = &self.waiters[&self.tree.best()?];
            let Some((index, gate)) = waiter.gates().find(|(_, gate)| self.shut.contains_key(gate))
            else {
                return Some(waiter.request.clone());
            };
            let branch = &waiter.path[..=index];
            self.tree.edit(branch, |node| node.parked = true);
            self.shut.get_mut(gate)?.parked.insert(branch.to_vec());
        }
    }

    /// Sends a request's team to the back. It keeps its turn at a model that it is waiting for, or its calls to a free
    /// model would starve those to a paced one.
    pub(crate) fn end_turn(&mut self, id: &HoldId) {
        let waiter = &self.waiters[&self.places[id]];
        self.counter += 1;
        let number = self.counter;
        self.turns.entry(waiter.team.clone()).and_modify(|turn| turn.number = number);
        let mut path = waiter.path[..waiter.team_depth].to_vec();
        for model in self.tree.unparked_forks().cloned().collect::<Vec<_>>() {
            path[0] = model;
            self.tree.edit(&path, |team| team.turn = Some(number));
        }
    }

    /// Shuts a gate until it is opened, or the moment given.
    pub(crate) fn shut(&mut self, gate: Gate, until: Option<Moment>) {
        self.open(&gate);
        self.timers.extend(until.map(|until| (until, gate.clone())));
        self.shut.insert(gate, Shut { until, parked: HashSet::new() });
    }

    pub(crate) fn open(&mut self, gate: &Gate) {
        let Some(Shut { until, parked }) = self.shut.remove(gate) else { return };
        if let Some(until) = until {
            self.timers.remove(&(until, gate.clone()));
        }
        for branch in parked {
            self.tree.edit(&branch, |node| node.parked = false);
        }
    }

    pub(crate) fn open_rooms<'a>(&mut self, scopes: impl IntoIterator<Item = &'a ScopeId>) {
        for scope in scopes {
            self.open(&Gate::Room(scope.clone()));
        }
    }

    pub(crate) fn open_due(&mut self, now: Moment) {
        while let Some((_, gate)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.open(&gate);
        }
    }

    /// When the next gate opens by itself.
    pub(crate) fn wake_at(&self) -> Option<Moment> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub(crate) fn places(&self) -> &BTreeMap<HoldId, Place> {
        &self.places
    }

    /// The requests that `scope` would pay for.
    pub(crate) fn of(&self, scope: &ScopeId) -> impl ExactSizeIterator<Item = &HoldRequest> {
        self.by_scope.of(scope).map(|place| &*self.waiters[place].request)
    }

    /// Those of `scope` and the scopes named `SCOPE/…` that have requests.
    pub(crate) fn scopes_within(&self, scope: &ScopeId) -> impl Iterator<Item = &ScopeId> {
        self.by_scope.within(scope).map(|(scope, _)| scope)
    }
}
