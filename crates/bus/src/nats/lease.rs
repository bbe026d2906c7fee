//! A process's right to write, which it must keep renewing.
//!
//! Others see a lease for as long as the server keeps its last renewal. Its holder stops using it sooner, counting from
//! before it sent that renewal, so no two clocks have to agree.

use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::store::{Shelf, Store, failed};
use crate::BusError;

const RENEWALS_PER_LEASE: u32 = 6;

pub(super) struct Lease {
    pub(super) holder: String,
    pub(super) lost: CancellationToken,
    length: Duration,
    /// When the last renewal was sent.
    renewed: Mutex<Instant>,
}

/// The stream's own setting, so that every process of a fleet has the same.
pub(super) fn length(store: &Store) -> Duration {
    store.stream(Shelf::Leases).cached_info().config.max_age
}

pub(super) async fn is_held(store: &Store, holder: &str) -> Result<bool, BusError> {
    Ok(store.last(Shelf::Leases, holder).await?.is_some())
}

impl Lease {
    pub(super) async fn take(store: &Store) -> Result<Self, BusError> {
        let (holder, renewed) = (Uuid::new_v4().to_string(), Mutex::new(Instant::now()));
        let lease = Self { holder, lost: CancellationToken::new(), length: length(store), renewed };
        // One that took longer would be half over when it began.
        let taken = tokio::time::timeout(lease.length / 2, lease.extend(store)).await;
        taken.map_err(|_| failed("it gave no lease in time"))?.map(|()| lease)
    }

    /// The rest of the lease is the holder's time to kill its tools.
    fn deadline(&self) -> Instant {
        *self.renewed.lock() + self.length - self.length / RENEWALS_PER_LEASE
    }

    /// Reads the clock, because a process that was frozen may get here before any of its timers has fired.
    pub(super) fn check(&self) -> Result<(), BusError> {
        if Instant::now() >= self.deadline() {
            self.lost.cancel();
        }
        if self.lost.is_cancelled() { Err(BusError::LeaseLost) } else { Ok(()) }
    }

    /// Waits until a renewal is due, and makes it.
    pub(super) async fn renew(&self, store: &Store) -> Result<(), BusError> {
        let due = *self.renewed.lock() + self.length / RENEWALS_PER_LEASE;
        tokio::time::sleep_until(due).await;
        self.check()?;
        // A server that is cut off from its peers still answers pings, and only another can renew the lease.
        let trying_others = async {
            loop {
                tokio::time::sleep(self.length / 4).await;
                let _ = store.client.force_reconnect().await;
            }
        };
        tokio::select! {
            renewed = self.extend(store) => renewed,
            _ = tokio::time::timeout_at(self.deadline(), trying_others) => Err(BusError::LeaseLost),
        }
    }

    /// A renewal that comes too late only keeps others waiting, because its holder never takes the lease up again.
    async fn extend(&self, store: &Store) -> Result<(), BusError> {
        let sent = Instant::now();
        store.put(Shelf::Leases, &self.holder, HeaderMap::new(), Bytes::new(), None).await?;
        self.check().map(|()| *self.renewed.lock() = sent)
    }
}
