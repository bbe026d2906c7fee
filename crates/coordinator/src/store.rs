//! The ledger's journal, kept short.

use fleet_budget::{Entry, Grants, LEDGER_JOURNAL};
use fleet_bus::{Bus, BusError, Journal, now};
use tokio_util::sync::DropGuard;

pub(crate) struct Store {
    journal: Journal<Entry>,
    /// Tells [`Coordinator::broken`](crate::Coordinator::broken), however the journal is let go.
    _writable: DropGuard,
}

impl Store {
    pub(crate) async fn open(
        bus: &dyn Bus,
        name: &str,
        writable: DropGuard,
    ) -> Result<(Self, Vec<Entry>), BusError> {
        let (journal, entries) = Journal::open(bus, name, LEDGER_JOURNAL).await?;
        Ok((Self { journal, _writable: writable }, entries))
    }

    pub(crate) async fn append(&mut self, entries: &[Entry]) -> Result<(), BusError> {
        self.journal.append(entries).await
    }

    /// Replaces the journal with a checkpoint if it has grown long. All that `grants` has decided must be stored.
    pub(crate) async fn shorten(&mut self, grants: &mut Grants) -> Result<(), BusError> {
        if !self.journal.has_outgrown(grants.ledger().checkpoint_len()) {
            return Ok(());
        }
        self.journal.rewrite(&grants.checkpoint(now())).await
    }
}
