//! One contract for both buses, and what is particular to each. NATS is a real server.
#![expect(clippy::unwrap_used, reason = "tests")]

mod access;
mod contract;
mod embedded;
mod failures;

use std::{sync::Arc, time::Duration};

use fleet_bus::{Bus, BusError, EmbeddedBus, Journal, NatsBus, NatsConfig};
use fleet_protocol::{Address, AgentId, Format, Prompt, Run, ScopeId, Ticket, WorkspaceSpec};
use fleet_testkit::NatsServer;
use tempfile::TempDir;

const FORMAT: Format = Format { name: "numbers", version: 1 };

fn embedded_bus() -> (Arc<dyn Bus>, TempDir) {
    let folder = TempDir::new().unwrap();
    (Arc::new(EmbeddedBus::open(folder.path()).unwrap()), folder)
}

/// Another process of the fleet on this server.
async fn join(server: &NatsServer, lease_secs: u64) -> NatsBus {
    NatsBus::connect(&NatsConfig {
        lease: Duration::from_secs(lease_secs),
        ..NatsConfig::new(server.url())
    })
    .await
    .unwrap()
}

async fn open(bus: &dyn Bus) -> Result<(Journal<u32>, Vec<u32>), BusError> {
    Journal::open(bus, "j", FORMAT).await
}

fn agent() -> AgentId {
    AgentId::new("a")
}

fn address() -> Address {
    ticket("").address()
}

fn ticket(task: &str) -> Ticket {
    let workspace = WorkspaceSpec { root: ".".into(), honour_ignore_files: true };
    let run = Run {
        id: ScopeId::new("r"),
        shared_scopes: vec![],
        root: agent(),
        workspace,
        stream_events: false,
        trace: None,
    };
    Ticket {
        agent: agent(),
        parent: None,
        run: run.into(),
        spec: Arc::default(),
        prompt: Prompt::only(task),
        background: false,
    }
}

/// For what other processes bring about, and tell nobody of.
async fn eventually<T, E: std::fmt::Display>(attempt: impl AsyncFn() -> Result<T, E>) -> T {
    let deadline = tokio::time::Instant::now() + Duration::from_secs(90);
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => assert!(tokio::time::Instant::now() < deadline, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
