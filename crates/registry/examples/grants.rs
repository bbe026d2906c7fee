//! Measures how many calls a second the coordinator can grant and settle over NATS, under a limit.

#![expect(clippy::print_stdout, reason = "the figure is this program's output")]

use std::{
    error::Error,
    sync::Arc,
    time::{Duration, Instant},
};

use fleet_budget::{Answer, Catalog, Closing, Command, HoldRequest, Limit};
use fleet_bus::{NatsBus, NatsConfig};
use fleet_protocol::{AgentId, HoldId, Money, ScopeId, Usage};
use fleet_registry::{Link, Office, Policy};
use fleet_testkit::NatsServer;
use futures::future::try_join_all;

const LENGTH: Duration = Duration::from_secs(10);

async fn call_and_call(link: &Link, agent: String) -> Result<u64, Box<dyn Error>> {
    let (agent, started, mut position) = (AgentId::new(agent), Instant::now(), 0);
    while started.elapsed() < LENGTH {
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
async fn main() -> Result<(), Box<dyn Error>> {
    let nats = NatsServer::start("");
    let connect =
        async || Box::pin(NatsBus::connect(&NatsConfig::new(nats.url()))).await.map(Arc::new);
    let policy = Policy::default();
    let limit = Limit::forever(Money::from_cents(1 << 30));
    let office = Office::take(connect().await?, Catalog::built_in().into(), policy, Some(limit));
    let office = Box::pin(office).await?.ok_or("the office is taken")?;
    let mut holding = tokio::task::JoinSet::new();
    holding.spawn(Box::pin(office.hold()));
    let link = Link(connect().await?);
    for agents in [1, 1_000] {
        let calling = (0..agents).map(|number| call_and_call(&link, format!("{agents}-{number}")));
        let calls: u64 = try_join_all(calling).await?.into_iter().sum();
        println!(
            "grants, each with its settlement: {} a second for {agents} at once",
            calls / LENGTH.as_secs()
        );
    }
    Ok(())
}
