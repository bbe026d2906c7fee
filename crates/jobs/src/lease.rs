//! The right to review one pull request: the claim on its journal, which ends with the worker's lease.

use std::{io, time::Duration};

use async_trait::async_trait;
use fleet_bus::{Bus, BusError, Journal};
use fleet_docket::{PULL_FORMAT, pull_journal};
use fleet_forge::Address;
use fleet_pulls::Drawer;
use tokio::sync::Mutex;

const BUSY_DELAY: Duration = Duration::from_millis(100);

/// The journal also keeps the pull request's shadow, so that every worker sees the same.
pub(crate) struct Lease {
    journal: Mutex<(Journal<String>, Option<String>)>,
    name: String,
}

/// Waits until whoever has a journal has let go of it, or has died.
pub(crate) async fn once_free<T, F: Future<Output = Result<T, BusError>>>(
    claim: impl Fn() -> F,
) -> Result<T, BusError> {
    loop {
        match claim().await {
            Err(BusError::Busy(_)) => tokio::time::sleep(BUSY_DELAY).await,
            claimed => return claimed,
        }
    }
}

impl Lease {
    pub(crate) async fn take(bus: &dyn Bus, address: &Address) -> Result<Self, BusError> {
        let name = pull_journal(address);
        let (journal, mut pages) = once_free(|| Journal::open(bus, &name, PULL_FORMAT)).await?;
        Ok(Self { journal: Mutex::new((journal, pages.pop())), name })
    }
}

#[async_trait]
impl Drawer for Lease {
    async fn read(&self) -> io::Result<Option<String>> {
        Ok(self.journal.lock().await.1.clone())
    }

    async fn write(&self, page: String) -> io::Result<()> {
        let (journal, kept) = &mut *self.journal.lock().await;
        journal.rewrite(std::slice::from_ref(&page)).await.map_err(io::Error::other)?;
        *kept = Some(page);
        Ok(())
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}
