//! A whole fleet in one process, and the runs started on it.

use std::sync::{Arc, Mutex};

use fleet_budget::{Catalog, Command, Limit, Spend};
use fleet_bus::{Bus, BusError, EmbeddedBus, locked, read_journal};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_model::Model;
use fleet_protocol::{
    AGENT_JOURNAL, Address, AgentId, AgentSpec, Ending, FailureKind, Halt, Mail, Money, News,
    Outcome, Prompt, Record, Run, ScopeId, Ticket, WorkspaceSpec,
};
use tokio::sync::{Semaphore, mpsc};
use uuid::Uuid;

use crate::{Config, Host, Ports, SetupError, worker::Worker};

/// A run to start. If the agent's journal exists, the run carries on from it.
#[derive(Clone, Debug)]
pub struct Order {
    /// The root agent.
    pub agent: AgentId,
    /// What it is.
    pub spec: Arc<AgentSpec>,
    /// Its task.
    pub prompt: Prompt,
    /// Where its tools work.
    pub workspace: WorkspaceSpec,
    /// The wider scopes that it spends from.
    pub shared_scopes: Vec<ScopeId>,
    /// Whether its news includes each event of each reply.
    pub stream_events: bool,
}

/// A bus, a coordinator and a worker. Dropping it kills its agents, which stay resumable.
pub struct Fleet {
    ports: Ports,
    coordinator: Coordinator,
    mailer: Mailer,
    _worker: Worker,
}

impl Fleet {
    /// Starts a fleet on the files in the state folder. It is the one user of the ledger with this name.
    pub async fn embedded(config: &Config, ledger: &str, host: Host) -> Result<Self, SetupError> {
        Self::on_bus(Arc::new(EmbeddedBus::open(&config.state_dir)?), config, ledger, host).await
    }

    /// As [`embedded`](Self::embedded), on a bus that no other worker takes tickets from.
    pub async fn on_bus(
        bus: Arc<dyn Bus>,
        config: &Config,
        ledger: &str,
        host: Host,
    ) -> Result<Self, SetupError> {
        let model = Model::connect(config.endpoint.clone())?.into();
        let coordinator = Coordinator::start(&*bus, ledger, config.catalog.clone()).await?;
        // Whoever had this ledger before is dead. Agents that are resumed settle their holds from their journals.
        coordinator.send(Command::Abandon(None)).await?;
        let (budget, catalog) = (Arc::new(coordinator.clone()), config.catalog.clone());
        let mailer = Mailer { bus: bus.clone(), run: Arc::default() };
        let ports = Ports { bus, budget, model, catalog, host: host.into() };
        let worker = Worker::with_ports(ports.clone(), None, Semaphore::MAX_PERMITS).await?;
        Ok(Self { ports, coordinator, mailer, _worker: worker })
    }

    /// Models and prices.
    pub fn catalog(&self) -> &Catalog {
        &self.ports.catalog
    }

    /// The host's tools, hooks and approver.
    pub fn host(&self) -> &Host {
        &self.ports.host
    }

    /// A way to reach the agents of the latest run from elsewhere.
    pub fn mailer(&self) -> Mailer {
        self.mailer.clone()
    }

    /// Makes a scope that has spent nothing.
    pub async fn new_scope(&self, limit: Option<Money>) -> Result<ScopeId, Unavailable> {
        let scope = ScopeId::new(Uuid::new_v4().to_string());
        if let Some(amount) = limit {
            self.coordinator.send(Command::Limit(scope.clone(), Limit::forever(amount))).await?;
        }
        Ok(scope)
    }

    /// What a scope has spent.
    pub async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        self.coordinator.spend(scope).await
    }

    /// An agent's journal, which is empty if it never started.
    pub async fn journal(&self, agent: &AgentId) -> Result<Vec<Record>, BusError> {
        read_journal(&*self.ports.bus, agent.as_str(), AGENT_JOURNAL).await
    }

    /// Starts a run, whose root must not be running already.
    pub async fn start(&self, order: Order) -> Result<RunHandle, Unavailable> {
        let Order { agent, spec, prompt, workspace, shared_scopes, stream_events } = order;
        let (bus, id) = (&self.ports.bus, self.new_scope(None).await?);
        let news = bus.follow(&id).await;
        let run = Arc::new(Run {
            id: id.clone(),
            shared_scopes,
            root: agent.clone(),
            workspace,
            stream_events,
        });
        bus.submit(Ticket {
            agent: agent.clone(),
            parent: None,
            run,
            spec,
            prompt,
            background: false,
        })
        .await;
        *locked(&self.mailer.run) = Some(id.clone());
        Ok(RunHandle { id, news, root: agent, bus: bus.clone() })
    }

    /// Stops the fleet, and waits until another may take its ledger.
    pub async fn shut_down(self) {
        let coordinator = self.coordinator.clone();
        drop(self);
        coordinator.stopped().await;
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.coordinator.stop();
    }
}

/// A run in progress. It waits for its news to be read.
pub struct RunHandle {
    /// The run's budget scope.
    pub id: ScopeId,
    news: mpsc::Receiver<News>,
    root: AgentId,
    bus: Arc<dyn Bus>,
}

impl RunHandle {
    /// The next news. [`News::Ended`] is the last.
    pub async fn next(&mut self) -> News {
        let gone = || {
            Ending::Failed(
                FailureKind::Crashed,
                "The run's news stopped before it ended".to_owned(),
            )
        };
        self.news.recv().await.unwrap_or_else(|| News::Ended(Outcome::bare(gone())))
    }

    /// Drops the run's calls and kills its tools. It still ends with an outcome.
    pub async fn interrupt(&self) {
        let root = Address { run: self.id.clone(), agent: self.root.clone() };
        self.bus.post(&root, Mail::Halt(Halt::Interrupted)).await;
    }
}

/// Sends mail to the agents of a fleet's latest run.
#[derive(Clone)]
pub struct Mailer {
    bus: Arc<dyn Bus>,
    run: Arc<Mutex<Option<ScopeId>>>,
}

impl Mailer {
    /// The mail is never read if the agent has ended.
    pub async fn post(&self, to: &AgentId, mail: Mail) {
        let Some(run) = locked(&self.run).clone() else { return };
        self.bus.post(&Address { run, agent: to.clone() }, mail).await;
    }
}
