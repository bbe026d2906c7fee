//! The actor round one agent's loop.
//!
//! Slow work runs in tasks that the actor owns and comes back as a message, so a halt never waits behind it. Any error
//! fails the actor, and the worker starts another from the journal.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use fleet_agent::{Agent, Effect, Input, Remarks, Step};
use fleet_budget::Command;
use fleet_bus::{Awaited, BusError, Journal, now};
use fleet_policy::{Places, Policy};
use fleet_protocol::{
    AGENT_JOURNAL, AgentId, AgentSpec, Event, Halt, Mail, News, Outcome, Record, Ticket, Trace,
};
use fleet_telemetry::{AgentWatch, Span, current, within};
use fleet_tools::Workspace;
use futures::FutureExt;
use parking_lot::Mutex;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::{sync::oneshot, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    Ports, Site, Sites,
    call::{self, Brakes},
    gate::Gate,
    slot::Slot,
    worker,
};

const BUSY_DELAY: Duration = Duration::from_millis(250);

pub(crate) enum Message {
    /// An input for the loop, or the failure of a task that owed one. The task's slot passes to the work that follows.
    Input(Result<Input, ActorProcessingErr>, Option<Slot>),
    /// An input from a tool job, which goes on once that is stored.
    Store(Input, oneshot::Sender<()>),
    /// The worker has begun to drain.
    Drain,
}

pub(crate) struct AgentActor {
    pub(crate) ports: Ports,
    pub(crate) sites: Option<Arc<dyn Sites>>,
    pub(crate) site: Arc<Mutex<Option<Site>>>,
    pub(crate) ticket: Arc<Ticket>,
    pub(crate) worker: ActorRef<worker::Message>,
    pub(crate) draining: CancellationToken,
    /// The mail so far and a slot, until the actor has started.
    pub(crate) start: Mutex<Option<(Vec<Mail>, Slot)>>,
}

pub(crate) struct Shell {
    /// These two are its site's, if it has one.
    ports: Ports,
    ticket: Arc<Ticket>,
    agent: Agent,
    journal: Journal<Record>,
    watch: Option<Box<AgentWatch>>,
    /// On a worker it is opened for each job instead, so that a waiting agent takes up no file descriptor for it.
    workspace: Option<Workspace>,
    /// The rules of the last spec that needed them.
    policy: Option<(Arc<AgentSpec>, Arc<Policy>)>,
    brakes: Brakes,
    slot: Slot,
    /// The model call and the time limit, which a halt does not kill.
    steady: JoinSet<()>,
    /// Tools and hooks, which it does.
    jobs: JoinSet<()>,
    is_calling: bool,
    open_jobs: usize,
    /// Those of them that wait for approval, which a drain does not wait for.
    waiting_jobs: HashSet<usize>,
    /// The subagents that went through the queue, until they report.
    awaited: HashMap<AgentId, Awaited>,
}

impl Actor for AgentActor {
    type Arguments = ();
    type Msg = Message;
    /// Filled after the link to the worker exists, so that a failure to recover is supervised like any other.
    type State = Option<Shell>;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (): (),
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn post_start(
        &self,
        me: ActorRef<Message>,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (mut mail, mut slot) = self.start.lock().take().ok_or("it was started twice")?;
        let recovering = Box::pin(self.recover(&mut mail, &mut slot));
        let shell = state.insert(within(self.ticket.run.trace, recovering).await?);
        if let Some(seconds) = shell.ticket.spec.timeout_secs {
            report(&mut shell.steady, &me, async move {
                tokio::time::sleep(Duration::from_secs(seconds.into())).await;
                Message::Input(Ok(Input::Mail(Mail::Halt(Halt::TimedOut(seconds)))), None)
            });
        }
        self.step(&me, Input::Woken(mail), shell).await
    }

    async fn handle(
        &self,
        me: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let shell = state.as_mut().ok_or("the agent has not been recovered")?;
        match message {
            Message::Input(input, _slot) => self.step(&me, input?, shell).await?,
            Message::Store(input, stored) => {
                self.step(&me, input, shell).await?;
                if !self.is_done(shell) {
                    let _ = stored.send(());
                }
            }
            Message::Drain => {
                shell.brakes.unsent.cancel();
                self.stop_if_done(&me, shell);
            }
        }
        Ok(())
    }
}

/// Starts a task whose end, even a panic, comes back to the actor. One that did not would leave it waiting for ever.
fn report(
    tasks: &mut JoinSet<()>,
    me: &ActorRef<Message>,
    work: impl Future<Output = Message> + Send + 'static,
) {
    let (me, work) =
        (me.clone(), within(current(), AssertUnwindSafe(Box::pin(work)).catch_unwind()));
    let panicked = |_| Message::Input(Err("one of its tasks panicked".into()), None);
    tasks.spawn(work.map(move |done| drop(me.cast(done.unwrap_or_else(panicked)))));
}

impl AgentActor {
    /// In a cluster a ticket can be delivered again while its first worker lives, and then the second waits its turn.
    async fn claim_journal(&self) -> Result<(Journal<Record>, Vec<Record>), BusError> {
        let (Ports { bus, recalled, .. }, agent) = (&self.ports, &self.ticket.agent);
        loop {
            let known = recalled.lock().remove(agent).unwrap_or_default();
            match Journal::open_after(&**bus, agent.as_str(), AGENT_JOURNAL, known).await {
                Err(BusError::Busy(_)) if self.sites.is_some() && !self.draining.is_cancelled() => {
                    tokio::time::sleep(BUSY_DELAY).await
                }
                claimed => return claimed,
            }
        }
    }

    async fn recover(
        &self,
        mail: &mut Vec<Mail>,
        slot: &mut Slot,
    ) -> Result<Shell, ActorProcessingErr> {
        let (journal, records) = slot.lend_during(self.claim_journal()).await?;
        let (mut ports, mut ticket) = (self.ports.clone(), self.ticket.clone());
        if let Some(sites) = &self.sites {
            let span = Span::start("prepare workspace");
            let site = sites.open(&ticket).await.inspect_err(|why| span.fail("unplaced", why))?;
            (ports.host, ticket) = (site.host.clone(), site.ticket.clone());
            let (copy, folder) = (site.copy.clone(), ticket.run.workspace.root.clone());
            mail.insert(0, Mail::Placed { copy, folder });
            *self.site.lock() = Some(site);
        }
        let workspace = self.sites.is_none().then(|| open_workspace(&ticket)).transpose()?;
        ports.host.admit(&ticket, !records.is_empty()).await?;
        let agent = Agent::recover(ticket.clone(), &records, ports.catalog.clone(), now())?;
        if let Some((hold, closing)) = agent.last_closing() {
            ports.budget.send(Command::Close(hold, closing)).await?;
        }
        Ok(Shell {
            watch: Box::pin(ports.salvager().watch(&ticket, &records)).await.map(Box::new),
            ports,
            ticket,
            agent,
            journal,
            workspace,
            policy: None,
            brakes: Brakes::default(),
            slot: slot.idle(),
            steady: JoinSet::new(),
            jobs: JoinSet::new(),
            is_calling: false,
            open_jobs: 0,
            waiting_jobs: HashSet::new(),
            awaited: HashMap::new(),
        })
    }

    async fn step(
        &self,
        me: &ActorRef<Message>,
        input: Input,
        shell: &mut Shell,
    ) -> Result<(), ActorProcessingErr> {
        while shell.steady.try_join_next().or_else(|| shell.jobs.try_join_next()).is_some() {}
        match input {
            Input::CallEnded(_) => shell.is_calling = false,
            Input::ToolEnded(slot, ..) => {
                shell.waiting_jobs.remove(&slot);
                shell.open_jobs = shell.open_jobs.saturating_sub(1)
            }
            Input::HookEnded(..) => shell.open_jobs = shell.open_jobs.saturating_sub(1),
            Input::ToolWaits(slot, true) => drop(shell.waiting_jobs.insert(slot)),
            Input::ToolWaits(slot, false) => drop(shell.waiting_jobs.remove(&slot)),
            Input::Woken(_) | Input::Mail(_) | Input::ToolRuled(..) => {}
        }
        let Step { records, mut effects } = shell.agent.handle(input, now())?;
        shell.journal.append(&records).await?;
        for record in &records {
            if let Event::SubagentFinished { agent, .. } = &record.event {
                shell.awaited.remove(agent);
            }
        }
        if shell.watch.is_some() {
            // Only a closed hold says what a lost call is counted as.
            let needs_ledger = AgentWatch::needs_ledger(&records);
            let closing =
                effects.iter().position(|it| needs_ledger && matches!(it, Effect::Close(..)));
            for effect in effects.drain(..closing.map_or(0, |last| last + 1)) {
                self.carry_out(me, effect, shell).await?;
            }
            let unconfirmed = match needs_ledger {
                true => self.ports.salvager().unconfirmed(&self.ticket.agent).await,
                false => Default::default(),
            };
            shell.watch.iter_mut().for_each(|watch| watch.note(&records, &unconfirmed));
        }
        let (bus, Ticket { agent, run, .. }) = (&self.ports.bus, &*self.ticket);
        if self.sites.is_none() {
            for record in records {
                bus.publish(&run.id, News::Recorded(agent.clone(), record)).await;
            }
        } else if !records.is_empty() {
            bus.publish(&run.id, News::Grew(agent.clone())).await;
        }
        for mut effect in effects {
            within(shell.place_in_trace(&mut effect), self.carry_out(me, effect, shell)).await?;
        }
        self.stop_if_done(me, shell);
        Ok(())
    }

    fn is_done(&self, shell: &Shell) -> bool {
        let is_quiet = !shell.is_calling && shell.open_jobs <= shell.waiting_jobs.len();
        shell.agent.outcome().is_some() || (is_quiet && self.draining.is_cancelled())
    }

    fn stop_if_done(&self, me: &ActorRef<Message>, shell: &Shell) {
        if self.is_done(shell) {
            me.stop(None);
        }
    }

    async fn carry_out(
        &self,
        me: &ActorRef<Message>,
        effect: Effect,
        shell: &mut Shell,
    ) -> Result<(), ActorProcessingErr> {
        let (Ports { bus, budget, .. }, ticket) = (&self.ports, &self.ticket);
        match effect {
            // A call that is planned and never held for costs nothing, and the next worker plans it again.
            Effect::Call(_) if self.draining.is_cancelled() => {}
            Effect::Call(call) => {
                let (ports, brakes) = (shell.ports.clone(), shell.brakes.clone());
                let (stream_events, mut slot) =
                    (shell.ticket.run.stream_events, shell.slot.share());
                shell.is_calling = true;
                ports.host.warm(&shell.ticket);
                report(&mut shell.steady, me, async move {
                    let end = call::make(&ports, call, stream_events, brakes, &mut slot).await;
                    Message::Input(end.map(Input::CallEnded).map_err(Into::into), Some(slot))
                });
            }
            Effect::RunTool(job) => {
                let mut gate =
                    Gate { may_move: self.sites.is_some(), ..shell.open_gate(me, &job.spec)? };
                report(&mut shell.jobs, me, async move {
                    let (index, end) = (job.slot, gate.run_tool(*job).await);
                    Message::Input(Ok(Input::ToolEnded(index, end, gate.remarks)), Some(gate.slot))
                });
            }
            Effect::RunHooks(job) => {
                let mut gate = shell.open_gate(me, &job.spec)?;
                report(&mut shell.jobs, me, async move {
                    let block = gate.run_lifecycle_hooks(job).await;
                    Message::Input(Ok(Input::HookEnded(block, gate.remarks)), Some(gate.slot))
                });
            }
            Effect::Close(hold, closing) => budget.send(Command::Close(hold, closing)).await?,
            Effect::Pause(model, millis) => budget.send(Command::Pause(model, millis)).await?,
            Effect::StartSubagent(subagent) if shares_files(&subagent.spec) => {
                let _ = self.worker.cast(worker::Message::Pinned(subagent));
            }
            Effect::StartSubagent(subagent) => {
                shell.awaited.insert(subagent.agent.clone(), bus.submit(subagent).await);
            }
            Effect::Remark(text) => bus.publish(&ticket.run.id, News::Remark(text)).await,
            Effect::Tell(agent, mail) => bus.post(&ticket.address_of(&agent), mail).await,
            Effect::StopWork { cut_stream } => {
                shell.brakes.unsent.cancel();
                if cut_stream {
                    shell.brakes.stream.cancel();
                }
                shell.jobs.shutdown().await;
                shell.open_jobs = 0;
                shell.ports.host.release(&shell.ticket);
            }
        }
        Ok(())
    }
}

fn open_workspace(ticket: &Ticket) -> Result<Workspace, String> {
    let folder = &ticket.run.workspace;
    Workspace::open(&folder.root, folder.honour_ignore_files)
        .map_err(|error| format!("cannot open the workspace {}: {error}", folder.root.display()))
}

fn shares_files(spec: &AgentSpec) -> bool {
    spec.sandbox.is_some()
        || spec.tools.iter().chain(&spec.deferred_tools).any(|tool| !tool.read_only)
}

impl Shell {
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        self.agent.outcome().cloned()
    }

    /// What an effect's spans hang under. A subagent takes that with it.
    fn place_in_trace(&self, effect: &mut Effect) -> Option<Trace> {
        let watch = self.watch.as_ref()?;
        match effect {
            Effect::RunTool(job) => return watch.place_of_tool(&job.call.id),
            Effect::StartSubagent(ticket) if ticket.run.trace.is_some() => {
                Arc::make_mut(&mut ticket.run).trace = watch.place_for(&ticket.agent);
            }
            _ => {}
        }
        watch.place()
    }

    fn open_gate(
        &mut self,
        me: &ActorRef<Message>,
        spec: &Arc<AgentSpec>,
    ) -> Result<Gate, ActorProcessingErr> {
        let policy = match &self.policy {
            Some((known, policy)) if Arc::ptr_eq(known, spec) => policy.clone(),
            _ => {
                let root = self.ticket.run.workspace.root.clone();
                let places = Places { root, home: self.ports.host.home.clone() };
                let policy = Policy::compile(&spec.permissions, places)?.into();
                self.policy.insert((spec.clone(), policy)).1.clone()
            }
        };
        self.open_jobs += 1;
        Ok(Gate {
            ports: self.ports.clone(),
            slot: self.slot.share(),
            actor: me.clone(),
            may_move: false,
            ticket: self.ticket.clone(),
            workspace: self.workspace.clone().map_or_else(|| open_workspace(&self.ticket), Ok)?,
            policy,
            remarks: Remarks::default(),
        })
    }
}
