//! The actor that owns the ledger and grants calls. [`fleet_budget::Grants`] makes every decision.

mod actor;

use std::sync::Arc;

use actor::{Desk, Message, Teller};
use fleet_budget::{Answer, Catalog, Command, Grants, HoldRequest, LEDGER_JOURNAL, Spend};
use fleet_bus::{Bus, BusError, Journal};
use fleet_protocol::ScopeId;
use ractor::{Actor, ActorRef};
use tokio::sync::oneshot;

/// The coordinator cannot grant anything, so nothing is spent.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unavailable {
    /// Its actor is gone.
    #[error("the budget coordinator has stopped")]
    Stopped,
    /// It cannot read or write its ledger.
    #[error(transparent)]
    Ledger(Arc<BusError>),
    /// It is in another process, and this is why it gave no answer.
    #[error("{0}")]
    Remote(String),
}

/// A handle on the coordinator.
#[derive(Clone)]
pub struct Coordinator(ActorRef<Message>);

impl Coordinator {
    /// Starts a coordinator as the one writer of the ledger with this name.
    pub async fn start(
        bus: &dyn Bus,
        ledger: &str,
        catalog: Arc<Catalog>,
    ) -> Result<Self, Unavailable> {
        let opened = Journal::open(bus, ledger, LEDGER_JOURNAL).await;
        let (journal, entries) = opened.map_err(|error| Unavailable::Ledger(error.into()))?;
        let desk = Desk::new(Grants::recover(catalog, &entries), journal);
        let (actor, _) =
            Actor::spawn(None, Teller, desk).await.map_err(|_| Unavailable::Stopped)?;
        Ok(Self(actor))
    }

    /// Asks for a hold, and waits for as long as the request queues. A caller that gives up must close the hold.
    pub async fn hold(&self, request: HoldRequest) -> Result<Answer, Unavailable> {
        self.ask(|reply| Message::Hold(request, reply)).await?
    }

    /// Carries out any other command, and waits until the ledger has it.
    pub async fn send(&self, command: Command) -> Result<(), Unavailable> {
        self.ask(|reply| Message::Command(command, reply)).await?
    }

    /// What a scope has spent since it began.
    pub async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        self.ask(|reply| Message::Spend(scope.clone(), reply)).await
    }

    /// Stops the actor. Its ledger is free for another once [`stopped`](Self::stopped) returns.
    pub fn stop(&self) {
        self.0.stop(None);
    }

    /// Waits until the actor has stopped.
    pub async fn stopped(&self) {
        let _ = self.0.wait(None).await;
    }

    async fn ask<T>(
        &self,
        message: impl FnOnce(oneshot::Sender<T>) -> Message,
    ) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.0.cast(message(reply)).map_err(|_| Unavailable::Stopped)?;
        answer.await.map_err(|_| Unavailable::Stopped)
    }
}
