//! 200 agents, each wanting twenty 4,000-token replies, share $20.

use std::collections::BTreeMap;

use fleet_budget::{Answer, Closing, Command, HoldRequest, Period};
use fleet_protocol::{Money, ScopeId, Usage};
use proptest::{prelude::*, sample::Index};

use crate::{CATALOG, SONNET, desk::Desk, hold, seeded, team_request, usd};

const AGENTS: u64 = 200;
const REPLIES: u64 = 20;
const REPLY_TOKENS: u64 = 4_000;

/// A hold's position is `agent * REPLIES + turn`.
struct Crowd {
    desk: Desk,
    model: &'static str,
    prompt_tokens: u64,
    /// Commands on their way to the ledger. A granted stream is here as its settlement, which nothing stops.
    under_way: Vec<Command>,
    /// What the provider has been asked for, by position.
    streams: BTreeMap<u64, Usage>,
    halted: bool,
}

impl Crowd {
    fn input_tokens(&self, position: u64) -> u64 {
        self.prompt_tokens + position % REPLIES * REPLY_TOKENS
    }

    fn cost(&self, usage: &Usage) -> Money {
        CATALOG.price(self.model).unwrap().cost(usage, false)
    }

    fn ask(&mut self, position: u64) {
        let agent = position / REPLIES;
        self.under_way.push(Command::Request(HoldRequest {
            run: ScopeId::new(format!("run:{agent}/1")),
            model: self.model.into(),
            input_tokens: self.input_tokens(position),
            ..team_request(position, &(agent % 3).to_string(), &agent.to_string())
        }));
    }

    fn deliver(&mut self, command: Command) {
        if let Command::Close(id, Closing::Settled(..)) = &command
            && (id.position + 1) % REPLIES != 0
            && !self.halted
        {
            self.ask(id.position + 1);
        }
        let answers = self.desk.send(command);
        // The worst case: the halt outruns even the grants that were decided with it.
        self.halted |= !self.desk.exhausted.is_empty();
        for (position, answer) in answers {
            let Answer::Granted(max_tokens) = answer else { continue };
            let closing = if self.halted {
                Closing::Released
            } else {
                let (input, output) = (self.input_tokens(position), max_tokens.min(REPLY_TOKENS));
                let usage = Usage { input, output, ..Usage::default() };
                self.streams.insert(position, usage);
                Closing::Settled(self.cost(&usage), usage)
            };
            self.under_way.push(Command::Close(hold(position), closing));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn a_shared_limit_is_never_passed_and_nearly_all_buys_whole_replies(
        model in prop::sample::select(&[SONNET, "claude-sonnet-5-6", "claude-opus-5-6", "claude-fable-5-1"]),
        prompt_tokens in 100..20_000_u64,
        order in prop::collection::vec(any::<Index>(), 997),
    ) {
        let (desk, limit) = (Desk::with_limit("20", Period::Day), usd("20"));
        let (under_way, streams, halted) = Default::default();
        let mut crowd = Crowd { desk, model, prompt_tokens, under_way, streams, halted };
        (0..AGENTS).for_each(|agent| crowd.ask(agent * REPLIES));
        let mut order = order.iter().cycle();
        while !crowd.under_way.is_empty() {
            let next = crowd.under_way.swap_remove(order.next().unwrap().index(crowd.under_way.len()));
            crowd.deliver(next);
            prop_assert!(crowd.desk.spend().total() <= limit);
        }
        let bill: Money = crowd.streams.values().map(|usage| crowd.cost(usage)).sum();
        prop_assert_eq!(bill, crowd.desk.spend().total());
        prop_assert!(crowd.streams.values().all(|usage| usage.output == REPLY_TOKENS));
        prop_assert!(bill >= limit.scaled(95, 100), "only {} was used", bill);
        prop_assert_eq!(crowd.desk.grants.statement(crowd.desk.now).waiting, 0);
    }
}
