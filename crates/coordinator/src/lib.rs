//! The actor that owns the ledger and grants calls. [`fleet_budget::Grants`] makes every decision.

mod actor;
mod desk;
mod store;

use std::sync::Arc;

use actor::{CoordinatorActor, Message};
use desk::Desk;
use fleet_budget::{
    Answer, Catalog, Command, Grants, HoldRequest, Period, Spend, Statement, Trend,
};
use fleet_bus::{Bus, BusError, now};
use fleet_protocol::ScopeId;
use ractor::{Actor, ActorRef};
use store::Store;
use tokio::sync::{broadcast, oneshot};
use tokio_util::sync::CancellationToken;

/// How many exhaustions a slow listener may fall behind by. One that it misses is told again at the next refusal.
const EXHAUSTIONS_KEPT: usize = 256;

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
    /// The same hold was asked for again while this request waited, and the later asker gets the answer.
    #[error("the same hold was asked for again")]
    Superseded,
}

/// A handle on the coordinator.
#[derive(Clone)]
pub struct Coordinator {
    actor: ActorRef<Message>,
    exhaustions: broadcast::Sender<(ScopeId, String)>,
    broken: CancellationToken,
}

impl Coordinator {
    /// Starts a coordinator as the one writer of the ledger with this name.
    pub async fn start(
        bus: &dyn Bus,
        ledger: &str,
        catalog: Arc<Catalog>,
    ) -> Result<Self, Unavailable> {
        let (broken, exhaustions) =
            (CancellationToken::new(), broadcast::Sender::new(EXHAUSTIONS_KEPT));
        let opened = Store::open(bus, ledger, broken.clone().drop_guard()).await;
        let (store, entries) = opened.map_err(|error| Unavailable::Ledger(error.into()))?;
        let desk = Desk::new(Grants::recover(catalog, &entries), store, exhaustions.clone());
        let (actor, _) =
            Actor::spawn(None, CoordinatorActor, desk).await.map_err(|_| Unavailable::Stopped)?;
        Ok(Self { actor, exhaustions, broken })
    }

    /// Asks for a hold, and waits for as long as the request queues. A caller that gives up must close the hold,
    /// or ask for it again, which keeps its place.
    pub async fn hold(&self, request: HoldRequest) -> Result<Answer, Unavailable> {
        self.ask(|reply| Message::Hold(request, reply)).await?
    }

    /// Carries out any other command, and waits until the ledger has it.
    pub async fn send(&self, command: Command) -> Result<(), Unavailable> {
        self.ask(|reply| Message::Command(command, reply)).await?
    }

    /// What a scope has spent since it began.
    pub async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        Ok(self.spends(vec![scope.clone()]).await?.pop().unwrap_or_default())
    }

    /// What each of these scopes has spent since it began, in the same order.
    pub async fn spends(&self, scopes: Vec<ScopeId>) -> Result<Vec<Spend>, Unavailable> {
        self.read(move |grants| {
            let now = now();
            let spend = |scope| grants.ledger().spend(scope, Period::Forever, now).cloned();
            scopes.iter().map(|scope| spend(scope).unwrap_or_default()).collect()
        })
        .await
    }

    /// Where the fleet, its teams and its repositories stand.
    pub async fn statement(&self) -> Result<Statement, Unavailable> {
        self.read(|grants| grants.statement(now())).await
    }

    /// How spend has grown against each limit: of these scopes, or of all.
    pub async fn trends(&self, only: Option<Vec<ScopeId>>) -> Result<Vec<Trend>, Unavailable> {
        self.read(move |grants| grants.ledger().trends(only.as_deref(), now())).await
    }

    /// Hears from now on of each fleet, team or repository scope that runs out, and why. One may be told many times.
    pub fn exhaustions(&self) -> broadcast::Receiver<(ScopeId, String)> {
        self.exhaustions.subscribe()
    }

    /// Ends once the ledger cannot be written or the actor has stopped.
    pub fn broken(&self) -> impl Future<Output = ()> + Send + use<> {
        self.broken.clone().cancelled_owned()
    }

    /// Stops the actor. Its ledger is free for another once [`stopped`](Self::stopped) returns.
    pub fn stop(&self) {
        self.actor.stop(None);
    }

    /// Waits until the actor has stopped.
    pub async fn stopped(&self) {
        let _ = self.actor.wait(None).await;
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Grants) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.ask(|reply| Message::Read(Box::new(|grants| drop(reply.send(read(grants)))))).await
    }

    async fn ask<T>(
        &self,
        message: impl FnOnce(oneshot::Sender<T>) -> Message,
    ) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.actor.cast(message(reply)).map_err(|_| Unavailable::Stopped)?;
        answer.await.map_err(|_| Unavailable::Stopped)
    }
}
