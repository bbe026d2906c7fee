//! The budget's rules, as tables and as properties.
#![expect(clippy::unwrap_used, reason = "tests")]

mod crowd;
mod desk;
mod ending;
mod granting;
mod invariant;
mod limits;
mod pacing;
mod prices;
mod retention;
mod trends;
mod turns;

use std::sync::{Arc, LazyLock};

use fleet_budget::{Catalog, HoldRequest};
use fleet_protocol::{AgentId, HoldId, Money, ScopeId};

const SONNET: &str = "claude-sonnet-4-6";
const HAIKU: &str = "claude-haiku-4-5";
const DAY: u64 = 86_400_000;

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Arc::new(Catalog::built_in()));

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

/// A request from the prompt `run:SESSION/POSITION`.
fn team_request(position: u64, team: &str, session: &str) -> HoldRequest {
    let (team, session) = (format!("team:{team}"), format!("run:{session}"));
    let request = request(position, &format!("{session}/{position}"));
    HoldRequest {
        shared_scopes: vec![fleet(), ScopeId::new(team), ScopeId::new(session)],
        ..request
    }
}

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
