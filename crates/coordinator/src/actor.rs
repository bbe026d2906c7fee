//! The actor: it takes in every message that has arrived, and then commits them together.

use std::time::Duration;

use fleet_budget::{Answer, Command, Grants, HoldRequest};
use fleet_bus::now;
use fleet_protocol::Moment;
use ractor::{Actor, ActorProcessingErr, ActorRef, MessagingErr};
use tokio_util::task::AbortOnDropHandle;

use crate::desk::{Desk, Reply};

/// The mailbox has no limit of its own, but each agent has at most one request in it.
pub(crate) enum Message {
    Hold(HoldRequest, Reply<Answer>),
    Command(Command, Reply<()>),
    Read(Box<dyn FnOnce(&Grants) + Send>),
    Tick,
    Commit,
}

struct Alarm {
    due: Moment,
    _timer: AbortOnDropHandle<Result<(), MessagingErr<Message>>>,
}

pub(crate) struct State {
    desk: Desk,
    /// Whether a [`Message::Commit`] is in the mailbox.
    committing: bool,
    alarm: Option<Alarm>,
}

impl State {
    /// An alarm that rings early only costs a tick, so it is never put back.
    fn set_alarm(&mut self, me: &ActorRef<Message>) {
        if let Some(due) = self.desk.wake_at()
            && self.alarm.as_ref().is_none_or(|alarm| due < alarm.due)
        {
            let timer = me.send_after(Duration::from_millis(due.since(now())), || Message::Tick);
            self.alarm = Some(Alarm { due, _timer: AbortOnDropHandle::new(timer) });
        }
    }
}

pub(crate) struct CoordinatorActor;

impl Actor for CoordinatorActor {
    type Arguments = Desk;
    type Msg = Message;
    type State = State;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        desk: Desk,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State { desk, committing: false, alarm: None })
    }

    async fn post_stop(
        &self,
        _: ActorRef<Message>,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        state.desk.close();
        Ok(())
    }

    async fn handle(
        &self,
        me: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Hold(request, reply) => state.desk.request(request, reply),
            Message::Command(command, reply) => state.desk.command(command, reply),
            Message::Tick => {
                state.alarm = None;
                state.desk.decide(Command::Tick);
            }
            Message::Read(read) => {
                read(state.desk.grants());
                return Ok(());
            }
            Message::Commit => {
                state.committing = false;
                state.set_alarm(&me);
                state.desk.commit().await;
                return Ok(());
            }
        }
        // It goes behind what has already arrived, and waits for nothing else.
        if !std::mem::replace(&mut state.committing, true) {
            let _ = me.cast(Message::Commit);
        }
        Ok(())
    }
}
