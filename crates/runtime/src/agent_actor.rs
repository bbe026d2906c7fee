//! The actor round one agent's loop.
//!
//! Slow work runs in tasks that the actor owns and comes back as a message, so a halt never waits behind it. Any error
//! fails the actor, and the worker starts another from the journal.

use std::{panic::AssertUnwindSafe, sync::Arc};

use fleet_agent::{Agent, Effect, Input};
use fleet_budget::Command;
use fleet_bus::{Journal, now};
use fleet_protocol::{AGENT_JOURNAL, News, Outcome, Record, Ticket, ToolCall, ToolOutput};
use fleet_tools::Workspace;
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::task::JoinSet;

use crate::{
    Ports,
    call::{self, Brakes},
};

/// An input for the loop, or the failure of a task that owed one.
pub(crate) type Message = Result<Input, ActorProcessingErr>;

pub(crate) struct AgentActor {
    pub(crate) ports: Arc<Ports>,
    pub(crate) ticket: Arc<Ticket>,
}

pub(crate) struct Shell {
    agent: Agent,
    journal: Journal<Record>,
    workspace: Workspace,
    call: JoinSet<()>,
    brakes: Brakes,
    tools: JoinSet<()>,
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
        let agent = Agent::recover(ticket, &records, ports.catalog.clone(), now())?;
        if let Some((hold, closing)) = agent.last_closing() {
            ports.coordinator.send(Command::Close(hold, closing)).await?;
        }
        let (call, tools) = (JoinSet::new(), JoinSet::new());
        let shell = state.insert(Shell {
            agent,
            journal,
            workspace,
            call,
            brakes: Brakes::default(),
            tools,
        });
        self.step(&me, Input::Woken, shell).await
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

impl AgentActor {
    async fn step(
        &self,
        me: &ActorRef<Message>,
        input: Input,
        shell: &mut Shell,
    ) -> Result<(), ActorProcessingErr> {
        while shell.call.try_join_next().or_else(|| shell.tools.try_join_next()).is_some() {}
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
        let (ports, me) = (self.ports.clone(), me.clone());
        match effect {
            Effect::Call(call) => {
                let brakes = shell.brakes.clone();
                shell.call.spawn(async move {
                    let _ = me.cast(
                        match AssertUnwindSafe(call::make(&ports, call, brakes))
                            .catch_unwind()
                            .await
                        {
                            Ok(end) => end.map(Input::CallEnded).map_err(Into::into),
                            Err(_) => Err("the model call panicked".into()),
                        },
                    );
                });
            }
            Effect::RunTool(slot, ToolCall { name, input, .. }) => {
                let workspace = shell.workspace.clone();
                shell.tools.spawn(async move {
                    let ran = AssertUnwindSafe(ports.toolbox.run(&name, input, &workspace))
                        .catch_unwind()
                        .await;
                    let output = ran.unwrap_or_else(|_| {
                        ToolOutput::failed(format!("{name} crashed on this input."))
                    });
                    let _ = me.cast(Ok(Input::ToolEnded(slot, output)));
                });
            }
            Effect::Close(hold, closing) => {
                ports.coordinator.send(Command::Close(hold, closing)).await?
            }
            Effect::Pause(model, millis) => {
                ports.coordinator.send(Command::Pause(model, now().after(millis))).await?
            }
            Effect::StartSubagent(ticket) => ports.bus.submit(ticket).await,
            Effect::Tell(agent, mail) => ports.bus.post(&agent, mail).await,
            Effect::StopWork { cut_stream } => {
                shell.tools.abort_all();
                shell.brakes.unsent.cancel();
                if cut_stream {
                    shell.brakes.stream.cancel();
                }
            }
        }
        Ok(())
    }
}
