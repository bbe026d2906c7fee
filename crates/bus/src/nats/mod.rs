//! The bus of a fleet on many machines. JetStream is its only store.
//!
//! It uses nothing newer than NATS 2.9, whose servers accept newer options and silently ignore them.

mod blob;
mod connect;
mod journal;
mod lease;
mod live;
mod lookout;
mod mail;
mod queue;
mod store;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
pub use connect::NatsConfig;
use fleet_protocol::{Address, Mail, News, ScopeId, Ticket};
use lease::Lease;
use lookout::Lookout;
use mail::Mailroom;
use parking_lot::Mutex;
use queue::Queue;
use store::{Shelf, Store};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{Appender, Awaited, Bus, BusError, Delivery, Handler, JournalInfo, Mailbox, Mark};

/// What a bus shares with its tasks and its appenders.
struct Node {
    store: Store,
    lease: Lease,
    queue: Queue,
    lookout: Lookout,
    mailroom: Mailroom,
    /// The journals that this process is writing.
    claims: Mutex<HashSet<String>>,
    runtime: tokio::runtime::Handle,
}

impl Node {
    /// Starts a task that ends with the lease, at the latest.
    fn errand(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.lease.lost.clone().run_until_cancelled_owned(work));
    }

    /// For what the trait gives no way to fail: it is tried until it works or the lease is lost. A process that
    /// cannot reach NATS loses its lease, and then others do its work again.
    async fn insist<T, F: Future<Output = Result<T, BusError>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Option<T> {
        while self.lease.check().is_ok() {
            match self.lease.lost.run_until_cancelled(attempt()).await? {
                Ok(done) => return Some(done),
                Err(_) => tokio::time::sleep(store::RETRY_DELAY).await,
            }
        }
        None
    }
}

/// One process's place on the bus. It holds a lease, without which it can write nothing.
pub struct NatsBus {
    node: Arc<Node>,
    _heartbeat: AbortOnDropHandle<()>,
}

impl NatsBus {
    /// Connects, creates the streams that are missing, and takes a lease.
    pub async fn connect(config: &NatsConfig) -> Result<Self, BusError> {
        let store = connect::open(config).await?;
        let (queue, lease) = (Queue::open(&store).await?, Lease::take(&store).await?);
        let runtime = tokio::runtime::Handle::current();
        let node = Arc::new(Node {
            store,
            lease,
            queue,
            lookout: Lookout::default(),
            mailroom: Mailroom::default(),
            claims: Mutex::default(),
            runtime,
        });
        node.errand(Box::pin(lookout::keep(node.clone())));
        let beating = node.clone();
        let heartbeat = node.runtime.spawn(async move {
            let _lost = beating.lease.lost.drop_guard_ref();
            while beating.lease.renew(&beating.store).await.is_ok() {
                beating.queue.report_progress().await;
            }
        });
        Ok(Self { node, _heartbeat: AbortOnDropHandle::new(heartbeat) })
    }

    /// Is cancelled when the lease is lost, which is some time before any other process may act on that.
    pub fn lease_lost(&self) -> CancellationToken {
        self.node.lease.lost.child_token()
    }

    /// Says that this process outlived an earlier lease, so that its loss is not held against the agents that it had.
    pub fn succeed(&self, earlier: &Self) {
        let (node, held) = (self.node.clone(), earlier.node.queue.held());
        self.node.errand(async move {
            for agent in held {
                node.insist(|| queue::excuse(&node.store, &agent)).await;
            }
        });
    }

    /// Gives the lease up, so that others need not wait for it to end. Whatever it covers must have stopped.
    pub async fn leave(&self) {
        let Node { store, lease, .. } = &*self.node;
        if lease.check().is_ok() {
            lease.lost.cancel();
            let erased = store.erase(Shelf::Leases, &lease.holder, u64::MAX);
            let _ = tokio::time::timeout(lease::length(store) / 6, erased).await;
        }
    }
}

impl Drop for NatsBus {
    fn drop(&mut self) {
        self.node.lease.lost.cancel();
    }
}

#[async_trait]
impl Bus for NatsBus {
    async fn claim_journal(&self, name: &str) -> Result<(Box<dyn Appender>, Vec<u8>), BusError> {
        let (claim, lines) = journal::claim(&self.node, name).await?;
        Ok((Box::new(claim), lines))
    }

    async fn create_journal(&self, name: &str, lines: Vec<u8>) -> Result<(), BusError> {
        journal::create(&self.node, name, lines).await
    }

    async fn journal_tail(&self, name: &str, mark: Mark) -> Result<(Vec<u8>, Mark), BusError> {
        journal::tail(&self.node.store, name, mark).await
    }

    async fn list_journals(&self) -> Result<Vec<JournalInfo>, BusError> {
        journal::list(&self.node.store).await
    }

    async fn remove_journal(&self, name: &str) -> Result<(), BusError> {
        journal::remove(&self.node, name).await
    }

    async fn submit(&self, ticket: Ticket) -> Awaited {
        self.node.insist(|| queue::submit(&self.node.store, &ticket)).await;
        self.node.lookout.watch(ticket)
    }

    async fn next_delivery(&self) -> Option<Delivery> {
        self.node.insist(|| queue::next(&self.node)).await
    }

    async fn finish(&self, agent: &Address) {
        if self.node.lease.check().is_ok() {
            queue::finish(&self.node, agent).await;
        }
    }

    async fn hand_back(&self, ticket: &Ticket) {
        let address = ticket.address();
        self.node.insist(|| queue::hand_back(&self.node, &address)).await;
    }

    async fn mailbox(&self, of: &Address) -> Option<Mailbox> {
        self.node.insist(|| mail::open(&self.node, of)).await
    }

    async fn post(&self, to: &Address, mail: Mail) {
        self.node.insist(|| mail::post(&self.node.store, to, &mail)).await;
    }

    async fn follow(&self, run: &ScopeId) -> mpsc::Receiver<News> {
        live::follow(&self.node, run).await
    }

    async fn publish(&self, run: &ScopeId, news: News) {
        live::publish(&self.node.store, run, &news).await;
    }

    async fn serve(&self, service: &str, handler: Handler) {
        live::serve(&self.node, service, handler).await;
    }

    async fn ask(&self, service: &str, question: Bytes) -> Result<Option<Bytes>, BusError> {
        live::ask(&self.node, service, question).await
    }
}
