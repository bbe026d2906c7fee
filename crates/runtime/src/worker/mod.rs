//! The supervisor of every agent in this process.
//!
//! Subagents are its children too, not their parents': ractor kills a failed actor's children, and a parent's restart
//! must not cost them their work.

mod endings;
mod roster;

use std::{sync::Arc, time::Duration};

use fleet_bus::{Bus, Delivery};
use fleet_model::Model;
use fleet_protocol::{Address, Mail, Outcome, Ticket};
use fleet_tools::Toolbox;
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use roster::Roster;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Budget, Config, Ports, SetupError, Sites, Unplaced,
    agent_actor::{self, Shell},
    slot::{Slot, Slots},
};

/// How long results and handovers get after a drain's time is up. Tickets that are still held then move by themselves.
const LAST_REPORTS: Duration = Duration::from_secs(15);

/// A running worker. Dropping it kills its agents, which stay resumable.
pub struct Worker {
    actor: ActorRef<Message>,
    shift: Shift,
}

/// What a worker's handle and its actor both see.
#[derive(Clone)]
struct Shift {
    slots: Slots,
    /// Has a token for each agent, until its ticket is finished or handed back.
    agents: TaskTracker,
    draining: CancellationToken,
}

impl Worker {
    /// Starts taking tickets of any run, with at most `slots` agents at work at once.
    pub async fn start(
        bus: Arc<dyn Bus>,
        budget: Arc<dyn Budget>,
        config: &Config,
        sites: Arc<dyn Sites>,
        slots: usize,
    ) -> Result<Self, SetupError> {
        let model = Model::connect(config.endpoint.clone())?;
        let ports = Ports::new(bus, budget, model, config, Toolbox::default().into());
        Self::with_ports(ports, Some(sites), slots).await
    }

    /// With no sites, every agent has the ports' host and its ticket's folder.
    pub(crate) async fn with_ports(
        ports: Ports,
        sites: Option<Arc<dyn Sites>>,
        slots: usize,
    ) -> Result<Self, SetupError> {
        let shift = Shift {
            slots: Slots::new(slots),
            agents: TaskTracker::new(),
            draining: CancellationToken::new(),
        };
        let spawned = Actor::spawn(None, Supervisor, (ports, sites, shift.clone())).await;
        Ok(Self { actor: spawned.map_err(|error| SetupError::Worker(error.to_string()))?.0, shift })
    }

    /// How many agents are here, at work or waiting.
    pub fn agents(&self) -> usize {
        self.shift.agents.len()
    }

    /// How many slots no agent has.
    pub fn free_slots(&self) -> usize {
        self.shift.slots.free()
    }

    /// Takes no more tickets, and hands each agent on once its call or tools have ended. After `grace` it stops those
    /// that are left, and hands them on too.
    pub async fn drain(&self, grace: Duration) {
        self.shift.draining.cancel();
        self.shift.agents.close();
        let _ = self.actor.cast(Message::Drain);
        if tokio::time::timeout(grace, self.shift.agents.wait()).await.is_err() {
            let _ = self.actor.cast(Message::Evict);
            let _ = tokio::time::timeout(LAST_REPORTS, self.shift.agents.wait()).await;
        }
    }

    /// Waits until the worker has stopped by itself, as it does when its lease is lost.
    pub async fn stopped(&self) {
        let _ = self.actor.wait(None).await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.actor.kill();
    }
}

pub(crate) enum Message {
    Delivered(Delivery, Slot),
    /// A subagent that shares its parent's changing folder, and so bypasses the queue.
    Pinned(Ticket),
    MailboxOpened(Address, Vec<Mail>, Slot),
    Mail(Address, Mail),
    Restart(Address),
    Buried(Address, Outcome),
    Drain,
    Evict,
}

struct Supervisor;

impl Actor for Supervisor {
    type Arguments = (Ports, Option<Arc<dyn Sites>>, Shift);
    type Msg = Message;
    type State = Roster;

    async fn pre_start(
        &self,
        me: ActorRef<Message>,
        (ports, sites, shift): Self::Arguments,
    ) -> Result<Roster, ActorProcessingErr> {
        let (bus, slots, draining) =
            (ports.bus.clone(), shift.slots.clone(), shift.draining.clone());
        let mut roster = Roster::new(me.clone(), ports, sites, shift);
        // It holds no slot while it waits for a ticket, or an agent that wakes might find none.
        let take_tickets = async move {
            while let Some(delivery) = slots.room().then(|()| bus.next_delivery()).await {
                let _ = me.cast(Message::Delivered(delivery, Slot::among(&slots)));
            }
            me.kill();
        };
        roster.errands.spawn(async move {
            draining.run_until_cancelled(take_tickets).await;
        });
        Ok(roster)
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        roster: &mut Roster,
    ) -> Result<(), ActorProcessingErr> {
        while roster.errands.try_join_next().is_some() {}
        match message {
            Message::Delivered(Delivery { ticket, deaths }, slot) => {
                roster.admit(ticket, Some(deaths), slot)
            }
            Message::Pinned(ticket) => roster.admit(ticket, None, Slot::among(&roster.shift.slots)),
            Message::MailboxOpened(agent, earlier, slot) => {
                earlier.into_iter().for_each(|mail| roster.deliver(&agent, mail));
                roster.spawn(agent, Some(slot)).await?;
            }
            Message::Mail(agent, mail) => roster.deliver(&agent, mail),
            Message::Restart(agent) => roster.spawn(agent, None).await?,
            Message::Buried(agent, outcome) => roster.end(agent, Some(outcome)),
            Message::Drain => {
                roster.actors().for_each(|actor| drop(actor.cast(agent_actor::Message::Drain)))
            }
            Message::Evict => roster.actors().for_each(|actor| actor.kill()),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Message>,
        event: SupervisionEvent,
        roster: &mut Roster,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, end) = match event {
            SupervisionEvent::ActorFailed(actor, error) => (actor, Err(error)),
            SupervisionEvent::ActorTerminated(actor, state, _) => {
                // Dropping the shell frees the journal before anyone hears that the agent has ended.
                let shell = state.and_then(|mut state| state.take::<Option<Shell>>().ok());
                let outcome = shell.flatten().and_then(|shell| shell.outcome());
                (actor, outcome.ok_or_else(|| "it was stopped".into()))
            }
            _ => return Ok(()),
        };
        let Some(agent) = roster.by_actor.remove(&actor.get_id()) else { return Ok(()) };
        match end.map_err(|error| error.downcast::<Unplaced>()) {
            Ok(outcome) => roster.end(agent, Some(outcome)),
            Err(_) if roster.shift.draining.is_cancelled() => roster.park(&agent),
            Err(Ok(unplaced)) => roster.turn_away(agent, *unplaced),
            Err(Err(cause)) => roster.fail(agent, cause.to_string()),
        }
        Ok(())
    }
}
