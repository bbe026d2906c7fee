//! A whole fleet in one process, and the runs started on it.

use std::{collections::HashSet, sync::Arc};

use fleet_api::NewJoin;
use fleet_budget::{Catalog, Command, Limit, Spend};
use fleet_bus::{Bus, BusError, EmbeddedBus, read_journal};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_model::Model;
use fleet_protocol::{
    AGENT_JOURNAL, Address, AgentId, AgentSpec, Ending, FailureKind, Halt, Mail, Money, News,
    Outcome, Prompt, Record, Run, ScopeId, Ticket, WorkspaceSpec,
};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, mpsc},
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::{Budget, Config, Host, Ports, SetupError, joined::Joined, worker::Worker};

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
    /// Keeps its ledger, if it has one of its own.
    coordinator: Option<Coordinator>,
    mailer: Mailer,
    /// The larger fleet that it draws on, and the task that takes that fleet's orders.
    joined: Option<(Arc<Joined>, AbortOnDropHandle<()>)>,
    _worker: Worker,
}

#[derive(Default)]
struct Runs {
    latest: Option<ScopeId>,
    /// The roots of those that have not ended.
    live: HashSet<Address>,
    last_ending: Option<Ending>,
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
        let mut joined = None;
        if let Some(larger) = config.variables.fleet()? {
            let title = ledger.trim_end_matches(".ledger").to_owned();
            let run = NewJoin { title, repository: config.variables.text("FLEET_REPOSITORY") };
            let joining = Box::pin(Joined::join(coordinator.clone(), &larger, &run)).await;
            joined = Some(Arc::new(joining.inspect_err(|_| coordinator.stop())?));
        }
        let budget: Arc<dyn Budget> = match &joined {
            Some(joined) => joined.clone(),
            None => Arc::new(coordinator.clone()),
        };
        let mut fleet = Self::with_ports(Ports::new(bus, budget, model, config, host)).await?;
        fleet.coordinator = Some(coordinator);
        fleet.joined = joined.map(|joined| {
            let obeying = Handle::current().spawn(fleet.mailer().obey(joined.clone()));
            (joined, AbortOnDropHandle::new(obeying))
        });
        Ok(fleet)
    }

    /// As [`on_bus`](Self::on_bus), with no ledger of its own.
    pub async fn drawing_on(
        bus: Arc<dyn Bus>,
        budget: Arc<dyn Budget>,
        config: &Config,
        host: Host,
    ) -> Result<Self, SetupError> {
        let model = Model::connect(config.endpoint.clone())?;
        Self::with_ports(Ports::new(bus, budget, model, config, host)).await
    }

    async fn with_ports(ports: Ports) -> Result<Self, SetupError> {
        let mailer = Mailer { bus: ports.bus.clone(), runs: Arc::default() };
        let worker = Worker::with_ports(ports.clone(), None, Semaphore::MAX_PERMITS).await?;
        Ok(Self { ports, coordinator: None, mailer, joined: None, _worker: worker })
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
            self.ports.budget.send(Command::Limit(scope.clone(), Limit::forever(amount))).await?;
        }
        Ok(scope)
    }

    /// What a scope has spent.
    pub async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        self.ports.budget.spend(scope).await
    }

    /// Spares an agent that is about to start the parsing of these, the first records of its journal.
    pub fn recall(&self, agent: AgentId, records: Vec<Record>) {
        self.ports.recalled.lock().insert(agent, records);
    }

    /// An agent's journal, which is empty if it never started.
    pub async fn journal(&self, agent: &AgentId) -> Result<Vec<Record>, BusError> {
        read_journal(&*self.ports.bus, agent.as_str(), AGENT_JOURNAL).await
    }

    /// Starts a run, whose root must not be running already, at the task's place in its trace.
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
            trace: fleet_telemetry::current(),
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
        let (root, mut runs) = (Address { run: id.clone(), agent }, self.mailer.runs.lock());
        runs.latest = Some(id.clone());
        runs.live.insert(root.clone());
        Ok(RunHandle { id, news, root, mailer: self.mailer() })
    }

    /// Stops the fleet, and waits until another may take its ledger.
    pub async fn shut_down(self) {
        if let Some((joined, _)) = &self.joined {
            let ending = self.mailer.runs.lock().last_ending.take();
            Box::pin(joined.leave(ending.unwrap_or(Ending::Completed))).await;
        }
        let coordinator = self.coordinator.clone();
        drop(self);
        if let Some(coordinator) = coordinator {
            coordinator.stopped().await;
        }
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.coordinator.iter().for_each(Coordinator::stop);
    }
}

/// A run in progress. It waits for its news to be read.
pub struct RunHandle {
    /// The run's budget scope.
    pub id: ScopeId,
    news: mpsc::Receiver<News>,
    root: Address,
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
        let news = self.news.recv().await.unwrap_or_else(|| News::Ended(Outcome::bare(gone())));
        if let News::Ended(outcome) = &news {
            let mut runs = self.mailer.runs.lock();
            runs.live.remove(&self.root);
            runs.last_ending = Some(outcome.ending.clone());
        }
        news
    }

    /// Drops the run's calls and kills its tools. It still ends with an outcome.
    pub async fn interrupt(&self) {
        self.mailer.bus.post(&self.root, Mail::Halt(Halt::Interrupted)).await;
    }
}

/// Sends mail to the agents of a fleet's latest run.
#[derive(Clone)]
pub struct Mailer {
    bus: Arc<dyn Bus>,
    runs: Arc<Mutex<Runs>>,
}

impl Mailer {
    /// The mail is never read if the agent has ended.
    pub async fn post(&self, to: &AgentId, mail: Mail) {
        let Some(run) = self.runs.lock().latest.clone() else { return };
        self.bus.post(&Address { run, agent: to.clone() }, mail).await;
    }

    async fn obey(self, fleet: Arc<Joined>) {
        loop {
            let halt = fleet.next_halt().await;
            let roots = self.runs.lock().live.clone();
            for root in roots {
                self.bus.post(&root, Mail::Halt(halt.clone())).await;
            }
        }
    }
}
