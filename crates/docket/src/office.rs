//! Keeping the docket. Whoever can claim its journal does, and the claim fences whoever had it before.

use std::{convert::Infallible, sync::Arc, time::Duration};

use fleet_bus::{Bus, BusError, Journal, Service, now, steady_clock};
use fleet_forge::{Pacer, Paces};
use fleet_registry::Link;
use futures::{
    FutureExt,
    future::{BoxFuture, select_all},
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout_at},
};

use crate::{
    Orders, Policy, Roll,
    cases::{Cases, Change, FORMAT},
    desk, retention,
};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const EXPIRE_EVERY: Duration = Duration::from_secs(60);
const EXPIRED_AT_ONCE: usize = 1_000;

/// How long a roll waits for orders. Its asker gives up after a second.
const LONG_POLL: Duration = Duration::from_millis(700);

struct Office {
    cases: Mutex<Cases>,
    has_changes: Notify,
    /// How many changes are stored.
    stored: watch::Sender<u64>,
    paces: Paces,
}

/// Keeps the docket until its journal cannot be written. [`BusError::Busy`] means that another process keeps it.
pub async fn keep(bus: Arc<dyn Bus>, policy: Policy) -> Result<Infallible, BusError> {
    let (journal, stored) = Journal::open(&*bus, "reviews", FORMAT).await?;
    let link = Link(bus.clone());
    let office = Arc::new(Office {
        cases: Cases::recover(policy, stored, now()).into(),
        has_changes: Notify::new(),
        stored: watch::Sender::new(0),
        paces: Paces::default(),
    });
    tokio::select! {
        failed = office.store(journal) => failed,
        failed = office.sweep(&link) => failed,
        never = office.expire(&link) => Ok(never),
        _ = select_all(office.services(&*bus)) => Err(BusError::LeaseLost),
    }
}

impl Office {
    /// Gives the answer once all that it rests on is stored.
    async fn with<T>(&self, work: impl FnOnce(&mut Cases) -> T) -> T {
        let (answer, version) = {
            let mut cases = self.cases.lock();
            cases.now = now();
            (work(&mut cases), cases.version)
        };
        if *self.stored.borrow() < version {
            self.has_changes.notify_one();
            let _ = self.stored.subscribe().wait_for(|stored| *stored >= version).await;
        }
        answer
    }

    /// One write stores all that arrived during the last.
    async fn store(&self, mut journal: Journal<Change>) -> Result<Infallible, BusError> {
        loop {
            self.has_changes.notified().await;
            let (changes, passages, checkpoint, version) = {
                let mut cases = self.cases.lock();
                let is_long = journal.has_outgrown(cases.size());
                (
                    std::mem::take(&mut cases.changes),
                    std::mem::take(&mut cases.passages),
                    is_long.then(|| cases.checkpoint()),
                    cases.version,
                )
            };
            match &checkpoint {
                Some(checkpoint) => journal.rewrite(checkpoint).await?,
                None => journal.append(&changes).await?,
            }
            passages.iter().for_each(|passage| passage.report());
            self.stored.send_replace(version);
        }
    }

    async fn sweep(&self, link: &Link) -> Result<Infallible, BusError> {
        loop {
            if self.with(Cases::sweep).await {
                let statement = link.statement(()).await?;
                self.with(|cases| cases.wake_within(&statement)).await;
            }
            sleep(SWEEP_EVERY).await;
        }
    }

    /// What could not be deleted is tried again.
    async fn expire(&self, link: &Link) -> Infallible {
        let steady_now = steady_clock(self.with(|cases| cases.inherited_at).await);
        loop {
            let counted = steady_now();
            for reviews in self.with(|cases| cases.expired(EXPIRED_AT_ONCE, counted)).await {
                if Box::pin(retention::erase(link, &reviews)).await.is_ok() {
                    self.with(|cases| cases.forget(&reviews)).await;
                }
            }
            sleep(EXPIRE_EVERY).await;
        }
    }

    async fn roll(&self, roll: Roll) -> Orders {
        let (deadline, mut stored) = (Instant::now() + LONG_POLL, self.stored.subscribe());
        loop {
            let orders = self.with(|cases| cases.roll(&roll)).await;
            let is_empty =
                orders.offers.is_empty() && orders.doubts.is_empty() && orders.poll.is_none();
            if !is_empty
                || Instant::now() > deadline
                || timeout_at(deadline, stored.changed()).await.is_err()
            {
                return orders;
            }
        }
    }

    fn serve<'a, Q: Message, A: Message, F: Future<Output = A> + Send + 'static>(
        self: &Arc<Self>,
        bus: &'a dyn Bus,
        service: Service<Q, A>,
        answer: impl Fn(Arc<Self>, Q) -> F + Send + Sync + 'static,
    ) -> BoxFuture<'a, ()> {
        let office = self.clone();
        let answer = move |question| answer(office.clone(), question).map(Some);
        async move { service.serve(bus, answer).await }.boxed()
    }

    fn decide<'a, Q: Message, A: Message>(
        self: &Arc<Self>,
        bus: &'a dyn Bus,
        service: Service<Q, A>,
        decide: fn(&mut Cases, Q) -> A,
    ) -> BoxFuture<'a, ()> {
        self.serve(bus, service, move |office, question| async move {
            office.with(|cases| decide(cases, question)).await
        })
    }

    fn services<'a>(self: &Arc<Self>, bus: &'a dyn Bus) -> Vec<BoxFuture<'a, ()>> {
        vec![
            self.decide(bus, desk::HEAR, Cases::hear),
            self.decide(bus, desk::BEGIN, Cases::begin),
            self.decide(bus, desk::ANNOUNCE, Cases::announce),
            self.decide(bus, desk::END, Cases::end),
            self.decide(bus, desk::POLLED, Cases::polled),
            self.decide(bus, desk::FIND, Cases::find),
            self.decide(bus, desk::LIST, Cases::list),
            self.decide(bus, desk::QUEUED, Cases::queued),
            self.decide(bus, desk::USEFULNESS, Cases::usefulness),
            self.serve(bus, desk::ROLL, |office, roll| async move { office.roll(roll).await }),
            self.serve(bus, desk::TURN, |office, (server, creates)| async move {
                office.paces.turn(&server, creates).await.unwrap_or_default()
            }),
            self.serve(bus, desk::PAUSE, |office, (server, pause)| async move {
                office.paces.pause(&server, pause).await;
            }),
        ]
    }
}

trait Message: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Message for T {}
