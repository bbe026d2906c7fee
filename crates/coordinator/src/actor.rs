//! The shell round the ledger: store the entries, then send the answers.

use std::{collections::HashMap, time::Duration};

use fleet_budget::{Answer, Closing, Command, Entry, Grants, HoldRequest, Period, Spend};
use fleet_bus::{Journal, now};
use fleet_protocol::{HoldId, Moment, ScopeId};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot;

use crate::Unavailable;

type Reply<T> = oneshot::Sender<Result<T, Unavailable>>;

/// The mailbox has no limit of its own, but each agent has at most one request in it.
pub(crate) enum Message {
    Hold(HoldRequest, Reply<Answer>),
    Command(Command, Reply<()>),
    Spend(ScopeId, oneshot::Sender<Spend>),
    Tick,
}

pub(crate) struct Desk {
    grants: Grants,
    /// After a failed write the books are still kept in memory, for a true total, but nothing more is granted.
    journal: Result<Journal<Entry>, Unavailable>,
    waiting: HashMap<HoldId, Reply<Answer>>,
    tick_due: Option<Moment>,
}

impl Desk {
    pub(crate) fn new(grants: Grants, journal: Journal<Entry>) -> Self {
        Self { grants, journal: Ok(journal), waiting: HashMap::new(), tick_due: None }
    }

    async fn carry_out(
        &mut self,
        command: Command,
        me: &ActorRef<Message>,
    ) -> Result<(), Unavailable> {
        let now = now();
        let decisions = self.grants.handle(command, now);
        if let Ok(journal) = &mut self.journal
            && let Err(error) = journal.append(&decisions.entries).await
        {
            self.journal = Err(Unavailable::Ledger(error.into()));
        }
        if let Err(error) = &self.journal {
            for (id, reply) in self.waiting.drain() {
                self.grants.handle(Command::Close(id, Closing::Released), now);
                let _ = reply.send(Err(error.clone()));
            }
            return Err(error.clone());
        }
        for (id, answer) in decisions.answers {
            if let Some(reply) = self.waiting.remove(&id) {
                let _ = reply.send(Ok(answer));
            }
        }
        if let Some(due) = decisions.wake_at.filter(|due| self.tick_due != Some(*due)) {
            self.tick_due = Some(due);
            me.send_after(Duration::from_millis(due.since(now)), || Message::Tick);
        }
        Ok(())
    }
}

pub(crate) struct Teller;

impl Actor for Teller {
    type Arguments = Desk;
    type Msg = Message;
    type State = Desk;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        desk: Desk,
    ) -> Result<Desk, ActorProcessingErr> {
        Ok(desk)
    }

    async fn post_stop(
        &self,
        _: ActorRef<Message>,
        desk: &mut Desk,
    ) -> Result<(), ActorProcessingErr> {
        desk.journal = Err(Unavailable::Stopped);
        Ok(())
    }

    async fn handle(
        &self,
        me: ActorRef<Message>,
        message: Message,
        desk: &mut Desk,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Hold(request, reply) => {
                desk.waiting.insert(request.id.clone(), reply);
                let _ = desk.carry_out(Command::Request(request), &me).await;
            }
            Message::Command(command, reply) => {
                drop(reply.send(desk.carry_out(command, &me).await))
            }
            Message::Spend(scope, reply) => {
                let spend = desk.grants.ledger().spend(&scope, Period::Forever, now());
                let _ = reply.send(spend.cloned().unwrap_or_default());
            }
            Message::Tick => {
                desk.tick_due = None;
                let _ = desk.carry_out(Command::Tick, &me).await;
            }
        }
        Ok(())
    }
}
