//! The budget's rules, as tables and as properties.
#![expect(clippy::unwrap_used, reason = "tests")]

mod granting;
mod invariant;
mod prices;

use fleet_budget::HoldRequest;
use fleet_protocol::{AgentId, HoldId, Money, ScopeId};

const SONNET: &str = "claude-sonnet-4-6";

fn usd(text: &str) -> Money {
    text.parse().unwrap()
}

fn fleet() -> ScopeId {
    ScopeId::new("fleet")
}

fn hold(position: u64) -> HoldId {
    HoldId { agent: AgentId::new("agent"), position }
}

fn request(position: u64, run: &str) -> HoldRequest {
    HoldRequest {
        id: hold(position),
        run: ScopeId::new(run),
        shared_scopes: vec![fleet()],
        model: SONNET.into(),
        input_tokens: 1_000,
        can_tighten: false,
        allowance: Money::ZERO,
        max_tokens: 32_000,
        at_least: None,
        background: false,
    }
}

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
