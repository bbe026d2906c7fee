//! Being the coordinator. Whoever can claim the ledger is elected, and the claim fences whoever had it before.

use std::{collections::HashMap, sync::Arc, time::Duration};

use fleet_api::Ceiling;
use fleet_budget::{Answer, Catalog, Command, HoldRequest, Limit, Spend, Statement, Trend};
use fleet_bus::{Awaited, Bus, BusError, Journal, now};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_protocol::{Mail, ScopeId};
use futures::{StreamExt, future::select_all, stream};
use tokio::sync::{broadcast::error::RecvError, mpsc, oneshot};

use crate::{
    book::{self, Book, Change, Effect},
    link::services,
    retention,
};

const BATCH: usize = 1_024;
const EFFECTS_AT_ONCE: usize = 256;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// What the operator set for the coordinator.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// This server's name.
    pub name: String,
    /// The most runs that one team may have queued.
    pub max_queue: usize,
    /// For how long a run is kept after it has ended.
    pub keep: Duration,
    /// What workers hold every run to, however long ago it came.
    pub ceiling: Ceiling,
}

/// Work on the book. What it returns is called once its changes are stored.
type Errand = Box<dyn FnOnce(&mut Book) -> Box<dyn FnOnce() + Send> + Send>;

/// Where questions are answered. No answer means that this coordinator is ending, and another should be asked.
#[derive(Clone)]
pub(crate) struct Desk {
    coordinator: Coordinator,
    errands: mpsc::Sender<Errand>,
}

impl Desk {
    pub(crate) async fn with_book<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Book) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let errand: Errand = Box::new(|book| {
            let done = work(book);
            Box::new(|| drop(reply.send(done)))
        });
        self.errands.send(errand).await.ok()?;
        answer.await.ok()
    }

    pub(crate) async fn request_hold(&self, request: HoldRequest) -> Option<Answer> {
        self.coordinator.hold(request).await.ok()
    }

    pub(crate) async fn command(&self, command: Command) -> Option<()> {
        let pause = if let Command::Suspend(is_paused) = command { Some(is_paused) } else { None };
        self.coordinator.send(command).await.ok()?;
        match pause {
            Some(is_paused) => self.with_book(move |book| book.set_paused(is_paused)).await,
            None => Some(()),
        }
    }

    pub(crate) async fn spends(&self, scopes: Vec<ScopeId>) -> Option<Vec<Spend>> {
        self.coordinator.spends(scopes).await.ok()
    }

    pub(crate) async fn statement(&self, (): ()) -> Option<Statement> {
        self.coordinator.statement().await.ok()
    }

    pub(crate) async fn trends(&self, only: Option<Vec<ScopeId>>) -> Option<Vec<Trend>> {
        self.coordinator.trends(only).await.ok()
    }

    pub(crate) async fn configure(&self, limit: Limit) -> Option<()> {
        let earlier = self.with_book(|book| book.configured).await?;
        set_fleet_limit(&self.coordinator, earlier, limit).await.ok()?;
        self.with_book(move |book| book.record(Change::Configured(limit))).await
    }
}

async fn set_fleet_limit(
    coordinator: &Coordinator,
    earlier: Option<Limit>,
    limit: Limit,
) -> Result<(), Unavailable> {
    if earlier != Some(limit) {
        coordinator.send(Command::Limit(ScopeId::fleet(), limit)).await?;
    }
    match earlier.filter(|earlier| earlier.period != limit.period) {
        Some(earlier) => coordinator.send(Command::Unlimit(ScopeId::fleet(), earlier.period)).await,
        None => Ok(()),
    }
}

/// Stops the coordinator with its office.
struct Tenure(Coordinator);

impl Drop for Tenure {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// The coordinator's office. Dropping it frees it for another process.
pub struct Office {
    bus: Arc<dyn Bus>,
    tenure: Tenure,
    journal: Journal<Change>,
    book: Book,
    /// By attempt, from its offer to its conclusion.
    awaited: HashMap<ScopeId, Awaited>,
}

impl Office {
    /// Takes the office, unless another process has it. `limit` is configured before anything is granted.
    pub async fn take(
        bus: Arc<dyn Bus>,
        catalog: Arc<Catalog>,
        policy: Policy,
        limit: Option<Limit>,
    ) -> Result<Option<Self>, Unavailable> {
        let opened = async {
            let tenure = Tenure(Coordinator::start(&*bus, "ledger", catalog).await?);
            let opened = Journal::open(&*bus, "registry", book::FORMAT).await;
            Ok((tenure, opened.map_err(|error| Unavailable::Ledger(error.into()))?))
        };
        let (tenure, (journal, stored)) = match opened.await {
            Err(Unavailable::Ledger(error)) if matches!(*error, BusError::Busy(_)) => {
                return Ok(None);
            }
            opened => opened?,
        };
        let is_paused = tenure.0.statement().await?.suspended;
        let mut book = Book::recover(policy, stored, is_paused, now());
        if let Some(limit) = limit {
            set_fleet_limit(&tenure.0, book.configured, limit).await?;
            book.record(Change::Configured(limit));
        }
        Ok(Some(Self { bus, tenure, journal, book, awaited: HashMap::new() }))
    }

    /// Answers the fleet until the ledger or the registry cannot be written, and says why.
    pub async fn hold(mut self) -> Unavailable {
        let (bus, coordinator) = (self.bus.clone(), self.tenure.0.clone());
        let (errands, inbox) = mpsc::channel(BATCH);
        let (mut exhaustions, desk) = (coordinator.exhaustions(), Desk { coordinator, errands });
        let halting = async {
            loop {
                match exhaustions.recv().await {
                    Ok((scope, why)) => {
                        desk.with_book(move |book| book.exhaust(&scope, &why)).await?
                    }
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return Some(()),
                }
            }
        };
        let sweeping = async {
            while desk.with_book(Book::sweep).await.is_some() {
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        };
        tokio::select! {
            Err(error) = Box::pin(self.keep_book(inbox)) => return Unavailable::Ledger(error.into()),
            _ = select_all(services(&*bus, &desk)) => {}
            () = desk.coordinator.broken() => {}
            () = Box::pin(retention::enforce(&*bus, &desk)) => {}
            _ = halting => {}
            () = sweeping => {}
        }
        desk.coordinator.send(Command::Tick).await.err().unwrap_or(Unavailable::Stopped)
    }

    /// One write stores all that arrived during the last.
    async fn keep_book(&mut self, mut inbox: mpsc::Receiver<Errand>) -> Result<(), BusError> {
        let mut errands = Vec::new();
        while inbox.recv_many(&mut errands, BATCH).await > 0 {
            self.book.now = now();
            let replies: Vec<_> = errands.drain(..).map(|errand| errand(&mut self.book)).collect();
            let changes = std::mem::take(&mut self.book.changes);
            self.journal.append(&changes).await?;
            replies.into_iter().for_each(|reply| reply());

            self.carry_out().await;
            if self.journal.has_outgrown(self.book.size()) {
                self.journal.rewrite(&self.book.checkpoint()).await?;
            }
        }
        Ok(())
    }

    async fn carry_out(&mut self) {
        let (bus, coordinator) = (&*self.bus, &self.tenure.0);
        let effects = std::mem::take(&mut self.book.effects);
        let ended = |effect: &Effect| {
            if let Effect::Close(attempt) = effect { Some(attempt.clone()) } else { None }
        };
        let ended = Vec::from_iter(effects.iter().filter_map(ended));
        let carry_out = |effect| async move {
            match effect {
                Effect::Offer(ticket) => {
                    return Some((ticket.run.id.clone(), bus.submit(ticket).await));
                }
                Effect::Halt(root, halt) => bus.post(&root, Mail::Halt(halt)).await,
                Effect::Close(scope) => drop(coordinator.send(Command::End(scope)).await),
                Effect::Report(passage) => passage.report(),
            }
            None
        };
        let offers = stream::iter(effects).map(carry_out).buffer_unordered(EFFECTS_AT_ONCE);
        self.awaited.extend(offers.collect::<Vec<_>>().await.into_iter().flatten());
        ended.iter().for_each(|attempt| drop(self.awaited.remove(attempt)));
    }
}
