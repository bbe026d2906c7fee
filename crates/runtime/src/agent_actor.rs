//! The actor round one agent's loop.
//!
//! Slow work runs in tasks that the actor owns and comes back as a message, so a halt never waits behind it. Any error
//! fails the actor, and the worker starts another from the journal.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use fleet_agent::{Agent, Effect, Input, Remarks};
use fleet_budget::Command;
use fleet_bus::{Journal, now};
use fleet_policy::{Places, Policy};
use fleet_protocol::{AGENT_JOURNAL, AgentSpec, Halt, Mail, News, Outcome, Record, Ticket};
use fleet_tools::Workspace;
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::task::JoinSet;

use crate::{
    Ports,
    call::{self, Brakes},
    gate::Gate,
};

/// An input for the loop, or the failure of a task that owed one.
pub(crate) type Message = Result<Input, ActorProcessingErr>;

pub(crate) struct AgentActor {
    pub(crate) ports: Arc<Ports>,
    pub(crate) ticket: Arc<Ticket>,
    pub(crate) standing_orders: Vec<Mail>,
}

pub(crate) struct Shell {
    agent: Agent,
    journal: Journal<Record>,
    workspace: Workspace,
    /// The rules of the last spec that needed them.
    policy: Option<(Arc<AgentSpec>, Arc<Policy>)>,
    brakes: Brakes,
    /// The model call and the time limit, which a halt does not kill.
    steady: JoinSet<()>,
    /// Tools and hooks, which it does.
    jobs: JoinSet<()>,
}

impl Shell {
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        self.agent.outcome().cloned()
    }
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
        let (ticket, ports) = (&self.ticket, &self.ports);
        let folder = &ticket.run.workspace;
        let workspace =
            Workspace::open(&folder.root, folder.honour_ignore_files).map_err(|error| {
                format!("cannot open the workspace {}: {error}", folder.root.display())
            })?;
        let (journal, records) =
            Journal::open(&*ports.bus, ticket.agent.as_str(), AGENT_JOURNAL).await?;
        let agent = Agent::recover(ticket.clone(), &records, ports.catalog.clone(), now())?;
        drop(records);
        if let Some((hold, closing)) = agent.last_closing() {
            ports.coordinator.send(Command::Close(hold, closing)).await?;
        }
        let (steady, jobs) = (JoinSet::new(), JoinSet::new());
        let shell = state.insert(Shell {
            agent,
            journal,
            workspace,
            policy: None,
            brakes: Brakes::default(),
            steady,
            jobs,
        });
        if let Some(seconds) = ticket.spec.timeout_secs {
            let limit = tokio::time::sleep(Duration::from_secs(seconds.into()));
            report(
                &mut shell.steady,
                &me,
                limit.map(move |()| Ok(Input::Mail(Mail::Halt(Halt::TimedOut(seconds))))),
            );
        }
        self.step(&me, Input::Woken(self.standing_orders.clone()), shell).await
    }

    async fn handle(
        &self,
        me: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        self.step(&me, message?, state.as_mut().ok_or("the agent has not been recovered")?).await
    }
}

/// Starts a task whose end, even a panic, comes back to the actor. One that did not would leave it waiting for ever.
fn report(
    tasks: &mut JoinSet<()>,
    me: &ActorRef<Message>,
    work: impl Future<Output = Message> + Send + 'static,
) {
    let (me, work) = (me.clone(), AssertUnwindSafe(Box::pin(work)).catch_unwind());
    tasks.spawn(work.map(move |done| {
        drop(me.cast(done.unwrap_or_else(|_| Err("one of its tasks panicked".into()))))
    }));
}

impl AgentActor {
    async fn step(
        &self,
        me: &ActorRef<Message>,
        input: Input,
        shell: &mut Shell,
    ) -> Result<(), ActorProcessingErr> {
        while shell.steady.try_join_next().or_else(|| shell.jobs.try_join_next()).is_some() {}
        let step = shell.agent.handle(input, now())?;
        shell.journal.append(&step.records).await?;
        for record in step.records {
            self.ports
                .bus
                .publish(&self.ticket.run.id, News::Recorded(self.ticket.agent.clone(), record))
                .await;
        }
        for effect in step.effects {
            self.carry_out(me, effect, shell).await?;
        }
        if shell.agent.outcome().is_some() {
            me.stop(None);
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        me: &ActorRef<Message>,
        effect: Effect,
        shell: &mut Shell,
    ) -> Result<(), ActorProcessingErr> {
        let ports = self.ports.clone();
        match effect {
            Effect::Call(call) => {
                let (stream_events, brakes) = (self.ticket.run.stream_events, shell.brakes.clone());
                report(&mut shell.steady, me, async move {
                    Ok(Input::CallEnded(call::make(&ports, call, stream_events, brakes).await?))
                });
            }
            Effect::RunTool(job) => {
                let (slot, gate) = (job.slot, self.gate(&job.spec, shell)?);
                report(
                    &mut shell.jobs,
                    me,
                    gate.run_tool(*job)
                        .map(move |(end, remarks)| Ok(Input::ToolEnded(slot, end, remarks))),
                );
            }
            Effect::RunHooks(job) => {
                let gate = self.gate(&job.spec, shell)?;
                report(
                    &mut shell.jobs,
                    me,
                    gate.run_lifecycle_hooks(job)
                        .map(|(block, remarks)| Ok(Input::HookEnded(block, remarks))),
                );
            }
            Effect::Close(hold, closing) => {
                ports.coordinator.send(Command::Close(hold, closing)).await?
            }
            Effect::Pause(model, millis) => {
                ports.coordinator.send(Command::Pause(model, now().after(millis))).await?
            }
            Effect::StartSubagent(ticket) => ports.bus.submit(ticket).await,
            Effect::Remark(text) => {
                ports.bus.publish(&self.ticket.run.id, News::Remark(text)).await
            }
            Effect::Tell(agent, mail) => ports.bus.post(&agent, mail).await,
            Effect::StopWork { cut_stream } => {
                shell.brakes.unsent.cancel();
                if cut_stream {
                    shell.brakes.stream.cancel();
                }
                shell.jobs.shutdown().await;
                ports.host.toolbox.release(&self.ticket.agent);
            }
        }
        Ok(())
    }

    fn gate(&self, spec: &Arc<AgentSpec>, shell: &mut Shell) -> Result<Gate, ActorProcessingErr> {
        let policy = match &shell.policy {
            Some((known, policy)) if Arc::ptr_eq(known, spec) => policy.clone(),
            _ => {
                let places = Places {
                    root: self.ticket.run.workspace.root.clone(),
                    home: self.ports.host.home.clone(),
                };
                shell
                    .policy
                    .insert((spec.clone(), Policy::compile(&spec.permissions, places)?.into()))
                    .1
                    .clone()
            }
        };
        let (ports, ticket, workspace) =
            (self.ports.clone(), self.ticket.clone(), shell.workspace.clone());
        Ok(Gate { ports, ticket, workspace, policy, remarks: Remarks::default() })
    }
}
