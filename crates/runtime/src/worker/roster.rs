//! The agents on a worker, their mail and their actors.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use fleet_agent::Input;
use fleet_bus::Mailbox;
use fleet_protocol::{Address, AgentId, Halt, Mail, Outcome, ScopeId, Ticket};
use fleet_telemetry::{log, metrics};
use parking_lot::Mutex;
use ractor::{Actor, ActorId, ActorRef, SpawnErr};
use tokio::task::JoinSet;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::task_tracker::TaskTrackerToken,
};

use super::{Message, Shift};
use crate::{
    Ports, Site, Sites,
    agent_actor::{self, AgentActor},
    restart::{MAX_DEATHS, Restarts},
    slot::Slot,
};

pub(super) enum Life {
    Starting,
    Running(ActorRef<agent_actor::Message>),
    /// Stopped by a drain, to go on elsewhere.
    Parked,
    Burying,
    /// The outcome, unless the run has one already, goes out once the last subagent here has ended.
    Ended(Option<Box<Outcome>>),
}

pub(super) struct Supervised {
    pub(super) ticket: Arc<Ticket>,
    /// Whether its ticket came from the queue.
    pub(super) was_queued: bool,
    pub(super) life: Life,
    /// Whether it was ended from outside, with nobody to close its spans.
    pub(super) was_cut_short: bool,
    pub(super) restarts: Restarts,
    /// Those that are on this worker.
    pub(super) subagents: HashSet<AgentId>,
    /// Kept here, so that the workspace outlasts a restart.
    pub(super) site: Arc<Mutex<Option<Site>>>,
    /// Handed to each new actor, since mail dies with the one that it was sent to.
    mail: Vec<Mail>,
    _reading_mail: DropGuard,
    _counted: TaskTrackerToken,
}

pub(super) struct Roster {
    pub(super) me: ActorRef<Message>,
    pub(super) ports: Ports,
    pub(super) sites: Option<Arc<dyn Sites>>,
    pub(super) shift: Shift,
    pub(super) runs: HashMap<ScopeId, HashMap<AgentId, Supervised>>,
    pub(super) by_actor: HashMap<ActorId, Address>,
    /// Whatever may wait on the bus, so that one slow reader holds up no other run.
    pub(super) errands: JoinSet<()>,
}

impl Roster {
    pub(super) fn new(
        me: ActorRef<Message>,
        ports: Ports,
        sites: Option<Arc<dyn Sites>>,
        shift: Shift,
    ) -> Self {
        let (runs, by_actor) = (HashMap::new(), HashMap::new());
        Self { me, ports, sites, shift, runs, by_actor, errands: JoinSet::new() }
    }

    pub(super) fn find(&mut self, agent: &Address) -> Option<&mut Supervised> {
        self.runs.get_mut(&agent.run)?.get_mut(&agent.agent)
    }

    pub(super) fn actors(&self) -> impl Iterator<Item = &ActorRef<agent_actor::Message>> {
        self.runs.values().flat_map(HashMap::values).filter_map(|agent| match &agent.life {
            Life::Running(actor) => Some(actor),
            _ => None,
        })
    }

    /// A ticket from the queue comes with the number of workers that died under it.
    pub(super) fn admit(&mut self, ticket: Ticket, deaths: Option<u64>, slot: Slot) {
        let (address, mut mail) = (ticket.address(), Vec::new());
        let run = self.runs.entry(address.run.clone()).or_default();
        if let Some(known) = run.get_mut(&address.agent) {
            known.was_queued |= deaths.is_some();
            return;
        }
        if let Some(parent) = ticket.parent.as_ref().and_then(|parent| run.get_mut(parent)) {
            parent.subagents.insert(address.agent.clone());
            let is_orphan = matches!(parent.life, Life::Burying | Life::Ended(_));
            mail.extend(is_orphan.then_some(Mail::Halt(Halt::Orphaned)));
        }
        if deaths > Some(0) {
            metrics::agent_restarted("worker_lost");
            log::warn(ticket.run.trace, format_args!("agent {} lost its worker", ticket.agent));
        }
        let reading = CancellationToken::new();
        let supervised = Supervised {
            ticket: ticket.into(),
            was_queued: deaths.is_some(),
            life: Life::Starting,
            was_cut_short: false,
            restarts: Restarts::default(),
            subagents: HashSet::new(),
            site: Arc::default(),
            mail,
            _reading_mail: reading.clone().drop_guard(),
            _counted: self.shift.agents.token(),
        };
        run.insert(address.agent.clone(), supervised);
        if deaths >= Some(MAX_DEATHS.into()) {
            return self.give_up(address, format!("{MAX_DEATHS} workers died while they ran it"));
        }
        let (me, bus) = (self.me.clone(), self.ports.bus.clone());
        let read_mail = async move {
            let Mailbox { earlier, mut later } = bus.mailbox(&address).await?;
            me.cast(Message::MailboxOpened(address.clone(), earlier, slot)).ok()?;
            loop {
                me.cast(Message::Mail(address.clone(), later.recv().await?)).ok()?;
            }
        };
        self.errands.spawn(async move {
            let _: Option<Option<()>> = reading.run_until_cancelled(read_mail).await;
        });
    }

    pub(super) fn deliver(&mut self, agent: &Address, mail: Mail) {
        let Some(supervised) = self.find(agent) else { return };
        supervised.mail.retain(|earlier| *earlier != mail);
        supervised.mail.push(mail.clone());
        if let Life::Running(actor) = &supervised.life {
            let _ = actor.cast(agent_actor::Message::Input(Ok(Input::Mail(mail)), None));
        }
    }

    pub(super) async fn spawn(
        &mut self,
        agent: Address,
        slot: Option<Slot>,
    ) -> Result<(), SpawnErr> {
        if self.shift.draining.is_cancelled() {
            self.park(&agent);
            return Ok(());
        }
        let slot = slot.unwrap_or_else(|| Slot::among(&self.shift.slots));
        let Some(supervised) =
            self.runs.get_mut(&agent.run).and_then(|run| run.get_mut(&agent.agent))
        else {
            return Ok(());
        };
        let shell = AgentActor {
            ports: self.ports.clone(),
            sites: self.sites.clone(),
            site: supervised.site.clone(),
            ticket: supervised.ticket.clone(),
            worker: self.me.clone(),
            draining: self.shift.draining.clone(),
            start: Mutex::new(Some((supervised.mail.clone(), slot))),
        };
        let (actor, _) = Actor::spawn_linked(None, shell, (), self.me.get_cell()).await?;
        self.by_actor.insert(actor.get_id(), agent);
        supervised.life = Life::Running(actor);
        Ok(())
    }
}
