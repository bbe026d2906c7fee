//! Random grants, settlements, repeats and crashes, beside a provider that keeps its own bill.

use std::collections::{BTreeMap, BTreeSet};

use fleet_budget::{Answer, Closing, Command, Entry, Grants, HoldRequest, Limit, Period};
use fleet_protocol::{HoldId, Moment, Money, ScopeId, Usage};
use proptest::{prelude::*, sample::Index};

use crate::{CATALOG, SONNET, fleet, request, seeded, usd};

#[derive(Clone, Debug)]
enum Move {
    Ask {
        run: u8,
        input_tokens: u64,
        background: bool,
        at_least: Option<u64>,
    },
    Settle {
        call: Index,
        percent: u64,
    },
    Fail(Index),
    Cut(Index),
    Withdraw(Index),
    Repeat(Index),
    /// The coordinator dies while handling a repeat, having stored only some of its entries and answered nobody.
    CoordinatorCrash {
        during: Index,
        stored: Index,
    },
    ProcessCrash,
}

fn any_move() -> impl Strategy<Value = Move> {
    let ask =
        (0..12_u8, 0..30_000_u64, any::<bool>(), prop::option::weighted(0.1, 4_096..32_000_u64));
    prop_oneof![
        12 => ask.prop_map(|(run, input_tokens, background, at_least)| Move::Ask { run, input_tokens, background, at_least }),
        10 => (any::<Index>(), 0..=100_u64).prop_map(|(call, percent)| Move::Settle { call, percent }),
        3 => any::<Index>().prop_map(Move::Fail),
        1 => any::<Index>().prop_map(Move::Cut),
        1 => any::<Index>().prop_map(Move::Withdraw),
        6 => any::<Index>().prop_map(Move::Repeat),
        2 => any::<(Index, Index)>().prop_map(|(during, stored)| Move::CoordinatorCrash { during, stored }),
        1 => Just(Move::ProcessCrash),
    ]
}

struct World {
    grants: Grants,
    stored: Vec<Entry>,
    sent: Vec<Command>,
    waiting: BTreeMap<HoldId, HoldRequest>,
    in_flight: Vec<(HoldRequest, u64)>,
    bills: BTreeMap<ScopeId, Money>,
    limits: BTreeMap<ScopeId, Money>,
    settled: Money,
}

impl World {
    fn new(fleet_limit: Money) -> Self {
        let limits = BTreeMap::from([
            (fleet(), fleet_limit),
            (ScopeId::new("0"), usd("0.5")),
            (ScopeId::new("1"), usd("1")),
        ]);
        let mut world = Self {
            grants: Grants::recover(CATALOG.clone(), []),
            stored: Vec::new(),
            sent: Vec::new(),
            waiting: BTreeMap::new(),
            in_flight: Vec::new(),
            bills: BTreeMap::new(),
            limits: limits.clone(),
            settled: Money::ZERO,
        };
        for (scope, amount) in limits {
            world.send(Command::Limit(scope, Limit::forever(amount)));
        }
        world
    }

    fn send(&mut self, command: Command) {
        if command != Command::Abandon(None) {
            self.sent.push(command.clone());
        }
        let decisions = self.grants.handle(command, Moment(0));
        self.stored.extend(decisions.entries);
        for (id, answer) in decisions.answers {
            if let (Some(request), Answer::Granted(max_tokens)) = (self.waiting.remove(&id), answer)
            {
                assert!((request.at_least.unwrap_or(4_096)..=32_000).contains(&max_tokens));
                self.in_flight.push((request, max_tokens));
            }
        }
    }

    /// The provider bills `percent` of the most that the call could use, at the dearest rates.
    fn bill(&mut self, (request, max_tokens): &(HoldRequest, u64), percent: u64) -> Closing {
        let (cache_write_5m, output) =
            (request.input_tokens * percent / 100, max_tokens * percent / 100);
        let usage = Usage { cache_write_5m, output, ..Usage::default() };
        let cost = CATALOG.price(SONNET).unwrap().cost(&usage, true);
        for scope in [request.run.clone(), fleet()] {
            *self.bills.entry(scope).or_default() += cost;
        }
        Closing::Settled(cost, usage)
    }

    fn end_call(
        &mut self,
        call: Index,
        close: impl FnOnce(&mut Self, &(HoldRequest, u64)) -> Closing,
    ) {
        if !self.in_flight.is_empty() {
            let call = self.in_flight.remove(call.index(self.in_flight.len()));
            let closing = close(self, &call);
            if let Closing::Settled(cost, _) = closing {
                self.settled += cost;
            }
            self.send(Command::Close(call.0.id, closing));
        }
    }

    fn play(&mut self, next: Move, position: u64) {
        match next {
            Move::Ask { run, input_tokens, background, at_least } => {
                let request = HoldRequest {
                    input_tokens,
                    background,
                    at_least,
                    ..request(position, &run.to_string())
                };
                self.waiting.insert(request.id.clone(), request.clone());
                self.send(Command::Request(request));
            }
            Move::Settle { call, percent } => {
                self.end_call(call, |world, call| world.bill(call, percent))
            }
            Move::Fail(call) => self.end_call(call, |_, _| Closing::Released),
            Move::Cut(call) => self.end_call(call, |world, call| {
                world.bill(call, 100);
                Closing::Unconfirmed
            }),
            Move::Withdraw(which) => {
                if let Some(id) =
                    self.waiting.keys().nth(which.index(self.waiting.len().max(1))).cloned()
                {
                    self.send(Command::Close(id, Closing::Released));
                }
            }
            Move::Repeat(which) => self.send(which.get(&self.sent).clone()),
            Move::CoordinatorCrash { during, stored } => {
                let entries = self.grants.handle(during.get(&self.sent).clone(), Moment(0)).entries;
                self.stored.extend_from_slice(&entries[..stored.index(entries.len() + 1)]);
                self.grants = Grants::recover(CATALOG.clone(), &self.stored);
                for request in self.waiting.clone().into_values() {
                    self.send(Command::Request(request));
                }
            }
            Move::ProcessCrash => {
                for call in std::mem::take(&mut self.in_flight) {
                    self.bill(&call, 100);
                }
                self.waiting.clear();
                self.grants = Grants::recover(CATALOG.clone(), &self.stored);
                self.send(Command::Abandon(None));
            }
        }
    }

    fn check(&self) {
        let spend = |scope| {
            self.grants
                .ledger()
                .spend(scope, Period::Forever, Moment(0))
                .cloned()
                .unwrap_or_default()
        };
        for (scope, limit) in &self.limits {
            let (spend, bill) = (spend(scope), self.bills.get(scope).copied().unwrap_or_default());
            assert!(spend.total() <= *limit, "{scope}: {spend:?} passes {limit}");
            assert!(
                bill <= spend.confirmed + spend.unconfirmed,
                "{scope}: billed {bill}, but booked {spend:?}"
            );
        }
        let fleet = fleet();
        assert_eq!(spend(&fleet).confirmed, self.settled, "each settlement counts once");
        let open: BTreeSet<_> = self.grants.ledger().open_holds().collect();
        assert!(
            self.in_flight.iter().all(|(request, _)| open.contains(&request.id)),
            "every call has its hold"
        );
        assert!(self.waiting.is_empty() || !open.is_empty(), "nobody waits for nothing");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn spend_never_passes_a_limit(cents in 0..1_500_u64, moves in prop::collection::vec(any_move(), 0..150)) {
        let mut world = World::new(Money::from_cents(cents));
        for (position, next) in (0..).zip(moves) {
            world.play(next, position);
            world.check();
        }
    }
}
