//! A whole fleet in one process, and the runs started on it.

use std::sync::Arc;

use fleet_budget::{Catalog, Command, Limit, Spend};
use fleet_bus::{Bus, BusError, EmbeddedBus, read_journal};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_model::Model;
use fleet_protocol::{
    AGENT_JOURNAL, AgentId, AgentSpec, Ending, FailureKind, Halt, Mail, Money, News, Outcome,
    Prompt, Record, Run, ScopeId, Ticket, WorkspaceSpec,
};
use tokio::sync::mpsc;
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
    ports: Arc<Ports>,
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
        let model = Model::connect(config.endpoint.clone())?;
        let coordinator = Coordinator::start(&*bus, ledger, config.catalog.clone()).await?;
        // Whoever had this ledger before is dead. Agents that are resumed settle their holds from their journals.
        coordinator.send(Command::Abandon(None)).await?;
        let ports =
            Arc::new(Ports { bus, coordinator, model, catalog: config.catalog.clone(), host });
        let worker = Worker::start(ports.clone())
            .await
            .map_err(|error| SetupError::Worker(error.to_string()))?;
        Ok(Self { ports, _worker: worker })
    }

    /// Models and prices.
    pub fn catalog(&self) -> &Catalog {
        &self.ports.catalog
    }

    /// The host's tools, hooks and approver.
    pub fn host(&self) -> &Host {
        &self.ports.host
    }

    /// A way to reach running agents from elsewhere.
    pub fn mailer(&self) -> Mailer {
        Mailer(self.ports.bus.clone())
    }

    /// Makes a scope that has spent nothing.
    pub async fn new_scope(&self, limit: Option<Money>) -> Result<ScopeId, Unavailable> {
        let scope = ScopeId::new(Uuid::new_v4().to_string());
        if let Some(amount) = limit {
            self.ports
                .coordinator
                .send(Command::Limit(scope.clone(), Limit::forever(amount)))
                .await?;
        }
        Ok(scope)
    }

    /// What a scope has spent.
    pub async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        self.ports.coordinator.spend(scope).await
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
        Ok(RunHandle { id, news, root: agent, mailer: self.mailer() })
    }

    /// Stops the fleet, and waits until another may take its ledger.
    pub async fn shut_down(self) {
        let coordinator = self.ports.coordinator.clone();
        drop(self);
        coordinator.stopped().await;
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.ports.coordinator.stop();
    }
}

/// A run in progress. It waits for its news to be read.
pub struct RunHandle {
    /// The run's budget scope.
    pub id: ScopeId,
    news: mpsc::Receiver<News>,
    root: AgentId,
    mailer: Mailer,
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
        self.mailer.post(&self.root, Mail::Halt(Halt::Interrupted)).await;
    }
}

/// Sends mail to agents.
#[derive(Clone)]
pub struct Mailer(Arc<dyn Bus>);

impl Mailer {
    /// The mail is dropped if the agent is not running.
    pub async fn post(&self, to: &AgentId, mail: Mail) {
        self.0.post(to, mail).await;
    }
}
