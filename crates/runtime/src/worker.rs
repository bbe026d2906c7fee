//! The supervisor of every agent in this process.
//!
//! Subagents are its children too, not their parents': ractor kills a failed actor's children, and a parent's restart
//! must not cost them their work.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::Arc,
};

use fleet_agent::Input;
use fleet_budget::Command;
use fleet_bus::{Delivery, Journal, now};
use fleet_protocol::{
    AGENT_JOURNAL, AgentId, Ending, Event, FailureKind, Halt, Mail, News, Outcome, Record, Ticket,
};
use futures::FutureExt;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};
use tokio::{task::JoinSet, time::Instant};

use crate::{
    Ports,
    agent_actor::{self, AgentActor, Shell},
    restart::{MAX_WORKERS, Restarts},
};

/// A running worker. Dropping it kills its agents, which stay resumable.
pub(crate) struct Worker(ActorRef<Message>);

impl Worker {
    /// Starts taking tickets from the bus.
    pub(crate) async fn start(ports: Arc<Ports>) -> Result<Self, SpawnErr> {
        Actor::spawn(None, Supervisor(ports), ()).await.map(|(actor, _)| Self(actor))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill();
    }
}

enum Message {
    Delivered(Delivery),
    Mail(AgentId, Mail),
    Restart(AgentId),
    Buried(AgentId, Outcome),
}

enum Life {
    Running(ActorRef<agent_actor::Message>),
    Restarting,
    Burying,
    /// The outcome goes out once the last subagent here has ended.
    Ended(Box<Outcome>),
}

struct Supervised {
    ticket: Arc<Ticket>,
    life: Life,
    restarts: Restarts,
    /// Handed to each new actor, since mail dies with the one that it was sent to. A subagent's outcome needs no such
    /// care: a restarted parent asks for it again.
    standing_orders: Vec<Mail>,
    subagents: HashSet<AgentId>,
}

#[derive(Default)]
struct Roster {
    agents: HashMap<AgentId, Supervised>,
    by_actor: HashMap<ActorId, AgentId>,
    /// Whatever may wait on the bus, so that one slow reader holds up no other run.
    errands: JoinSet<()>,
}

struct Supervisor(Arc<Ports>);

impl Actor for Supervisor {
    type Arguments = ();
    type Msg = Message;
    type State = Roster;

    async fn pre_start(&self, me: ActorRef<Message>, (): ()) -> Result<Roster, ActorProcessingErr> {
        let (mut roster, bus) = (Roster::default(), self.0.bus.clone());
        roster.errands.spawn(async move {
            while let Some(delivery) = bus.next_delivery().await {
                let _ = me.cast(Message::Delivered(delivery));
            }
            me.kill();
        });
        Ok(roster)
    }

    async fn handle(
        &self,
        me: ActorRef<Message>,
        message: Message,
        roster: &mut Roster,
    ) -> Result<(), ActorProcessingErr> {
        while roster.errands.try_join_next().is_some() {}
        match message {
            Message::Delivered(delivery) => {
                let (is_deadly, agent) =
                    (delivery.attempt > MAX_WORKERS, roster.admit(&me, delivery));
                if is_deadly {
                    self.give_up(
                        me,
                        agent,
                        format!("{MAX_WORKERS} workers died while they ran it"),
                        roster,
                    );
                } else {
                    self.spawn(&me, agent, roster).await?;
                }
            }
            Message::Mail(agent, mail) => roster.deliver(&agent, mail),
            Message::Restart(agent) => self.spawn(&me, agent, roster).await?,
            Message::Buried(agent, outcome) => self.end(agent, outcome, roster),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        me: ActorRef<Message>,
        event: SupervisionEvent,
        roster: &mut Roster,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, end) = match event {
            SupervisionEvent::ActorFailed(actor, error) => (actor, Err(error.to_string())),
            SupervisionEvent::ActorTerminated(actor, state, _) => {
                // Dropping the shell frees the journal before anyone hears that the agent has ended.
                let shell =
                    state.and_then(|mut state| state.take::<Option<Shell>>().ok()).flatten();
                (
                    actor,
                    shell
                        .and_then(|shell| shell.outcome())
                        .ok_or_else(|| "it was stopped".to_owned()),
                )
            }
            _ => return Ok(()),
        };
        match (roster.by_actor.remove(&actor.get_id()), end) {
            (Some(agent), Ok(outcome)) => self.end(agent, outcome, roster),
            (Some(agent), Err(cause)) => self.fail(me, agent, cause, roster),
            (None, _) => {}
        }
        Ok(())
    }
}

impl Roster {
    fn admit(
        &mut self,
        me: &ActorRef<Message>,
        Delivery { ticket, mut mailbox, .. }: Delivery,
    ) -> AgentId {
        let (agent, mut standing_orders) = (ticket.agent.clone(), Vec::new());
        if let Some(parent) = ticket.parent.as_ref().and_then(|parent| self.agents.get_mut(parent))
        {
            parent.subagents.insert(agent.clone());
            standing_orders.extend(
                matches!(parent.life, Life::Burying | Life::Ended(_))
                    .then_some(Mail::Halt(Halt::Orphaned)),
            );
        }
        let (me, address) = (me.clone(), agent.clone());
        self.errands.spawn(async move {
            while let Some(mail) = mailbox.recv().await {
                let _ = me.cast(Message::Mail(address.clone(), mail));
            }
        });
        let (restarts, subagents) = (Restarts::default(), HashSet::new());
        self.agents.insert(
            agent.clone(),
            Supervised {
                ticket: ticket.into(),
                life: Life::Restarting,
                restarts,
                standing_orders,
                subagents,
            },
        );
        agent
    }

    fn deliver(&mut self, agent: &AgentId, mail: Mail) {
        let Some(supervised) = self.agents.get_mut(agent) else { return };
        if !matches!(mail, Mail::SubagentEnded(..)) {
            supervised.standing_orders.retain(|earlier| *earlier != mail);
            supervised.standing_orders.push(mail.clone());
        }
        if let Life::Running(actor) = &supervised.life {
            let _ = actor.cast(Ok(Input::Mail(mail)));
        }
    }
}

impl Supervisor {
    async fn spawn(
        &self,
        me: &ActorRef<Message>,
        agent: AgentId,
        roster: &mut Roster,
    ) -> Result<(), SpawnErr> {
        let Some(supervised) = roster.agents.get_mut(&agent) else { return Ok(()) };
        let (ticket, standing_orders) =
            (supervised.ticket.clone(), supervised.standing_orders.clone());
        let shell = AgentActor { ports: self.0.clone(), ticket, standing_orders };
        let (actor, _) = Actor::spawn_linked(None, shell, (), me.get_cell()).await?;
        roster.by_actor.insert(actor.get_id(), agent);
        supervised.life = Life::Running(actor);
        Ok(())
    }

    fn fail(&self, me: ActorRef<Message>, agent: AgentId, cause: String, roster: &mut Roster) {
        let Some(supervised) = roster.agents.get_mut(&agent) else { return };
        let (ports, run) = (self.0.clone(), supervised.ticket.run.id.clone());
        if let Some(delay) = supervised.restarts.after_failure(Instant::now()) {
            supervised.life = Life::Restarting;
            roster.errands.spawn(async move {
                ports.bus.publish(&run, News::Restarting(agent.clone(), cause)).await;
                tokio::time::sleep(delay).await;
                let _ = me.cast(Message::Restart(agent));
            });
        } else {
            self.give_up(me, agent, cause, roster);
        }
    }

    fn give_up(&self, me: ActorRef<Message>, agent: AgentId, cause: String, roster: &mut Roster) {
        let (Some(supervised), ports) = (roster.agents.get_mut(&agent), self.0.clone()) else {
            return;
        };
        supervised.life = Life::Burying;
        for subagent in supervised.subagents.clone() {
            roster.deliver(&subagent, Mail::Halt(Halt::Orphaned));
        }
        roster.errands.spawn(async move {
            let outcome = Outcome::bare(Ending::Failed(
                FailureKind::Crashed,
                format!("The agent kept failing: {cause}"),
            ));
            // Whatever failed the agent may fail this too. Its parent must hear all the same.
            let _ = AssertUnwindSafe(bury(&ports, &agent, &outcome)).catch_unwind().await;
            let _ = me.cast(Message::Buried(agent, outcome));
        });
    }

    fn end(&self, mut agent: AgentId, outcome: Outcome, roster: &mut Roster) {
        if let Some(supervised) = roster.agents.get_mut(&agent) {
            supervised.life = Life::Ended(outcome.into());
        }
        let is_done = |supervised: &Supervised| {
            matches!(supervised.life, Life::Ended(_)) && supervised.subagents.is_empty()
        };
        while roster.agents.get(&agent).is_some_and(is_done)
            && let Some(Supervised { ticket, life: Life::Ended(outcome), .. }) =
                roster.agents.remove(&agent)
        {
            // A root's background commands are still wanted for its next prompt.
            if ticket.parent.is_some() {
                self.0.host.toolbox.release(&agent);
            }
            let (bus, ended) = (self.0.bus.clone(), ticket.clone());
            roster.errands.spawn(async move {
                // In this order, a parent that misses the mail gets a fresh delivery when it asks again.
                bus.finish(&ended.agent).await;
                match &ended.parent {
                    Some(parent) => {
                        bus.post(parent, Mail::SubagentEnded(ended.agent.clone(), outcome)).await
                    }
                    None => bus.publish(&ended.run.id, News::Ended(*outcome)).await,
                }
            });
            let Some(parent) =
                ticket.parent.as_ref().and_then(|parent| roster.agents.get_mut(parent))
            else {
                break;
            };
            parent.subagents.remove(&agent);
            agent = parent.ticket.agent.clone();
        }
    }
}

/// Closes the books and the journal of an agent that cannot do so itself.
async fn bury(ports: &Ports, agent: &AgentId, outcome: &Outcome) -> Result<(), ActorProcessingErr> {
    ports.coordinator.send(Command::Abandon(Some(agent.clone()))).await?;
    let (mut journal, records) =
        Journal::<Record>::open(&*ports.bus, agent.as_str(), AGENT_JOURNAL).await?;
    if !records.is_empty() {
        journal.append(&[Record { at: now(), event: Event::Finished(outcome.clone()) }]).await?;
    }
    Ok(())
}
