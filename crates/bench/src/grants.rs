//! How many calls a second the coordinator can grant and settle over NATS, under a limit, as its ledger ages.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fleet_budget::{Answer, Catalog, Closing, Command, HoldRequest, Limit};
use fleet_bus::{NatsBus, NatsConfig};
use fleet_protocol::{AgentId, HoldId, Money, ScopeId, Usage};
use fleet_registry::{Link, Office, Policy};
use fleet_testkit::NatsServer;
use futures::future::try_join_all;

use crate::{Measured, Options};

const LENGTH: Duration = Duration::from_secs(8);
const CALLS_PER_RUN: u64 = 10;

async fn call_and_call(link: &Link, caller: String) -> Result<u64> {
    let (started, mut position) = (Instant::now(), 0);
    while started.elapsed() < LENGTH {
        let agent = AgentId::new(format!("{caller}-{}", position / CALLS_PER_RUN));
        let (id, session) = (HoldId { agent: agent.clone(), position }, ScopeId::session(&agent));
        let request = HoldRequest {
            id: id.clone(),
            run: session.part(0),
            shared_scopes: vec![session, ScopeId::team("default"), ScopeId::fleet()],
            model: "claude-sonnet-4-6".to_owned(),
            input_tokens: 20_000,
            can_tighten: false,
            allowance: Money::ZERO,
            max_tokens: 32_000,
            at_least: None,
            background: false,
        };
        assert!(matches!(link.request_hold(request).await?, Answer::Granted(_)));
        link.command(Command::Close(id, Closing::Settled(Money::from_cents(1), Usage::default())))
            .await?;
        position += 1;
    }
    Ok(position)
}

#[tokio::main]
pub(crate) async fn measure(_: &Options) -> Result<Vec<Measured>> {
    let nats = NatsServer::start("");
    let connect =
        async || Box::pin(NatsBus::connect(&NatsConfig::new(nats.url()))).await.map(Arc::new);
    let policy = Policy::default();
    let limit = Limit::forever(Money::from_cents(1 << 30));
    let office = Office::take(connect().await?, Catalog::built_in().into(), policy, Some(limit));
    let office = Box::pin(office).await?.context("the office is taken")?;
    let mut holding = tokio::task::JoinSet::new();
    holding.spawn(Box::pin(office.hold()));
    let link = Link(connect().await?);
    let (mut lines, mut before, mut rates) = (Vec::new(), 0, Vec::new());
    for (round, agents) in [1, 1_000, 1_000, 1_000, 1_000].into_iter().enumerate() {
        let calling = (0..agents).map(|number| call_and_call(&link, format!("{round}-{number}")));
        let calls: u64 = try_join_all(calling).await?.into_iter().sum();
        let rate = calls / LENGTH.as_secs();
        rates.extend((agents > 1).then_some(rate));
        let keeps_up = agents == 1 || rate * 3 >= rates[0] * 2;
        lines.push((format!("{rate} grants a second, each with its settlement, for {agents} at once, after {before} earlier ones"), keeps_up));
        before += calls;
    }
    Ok(lines)
}
