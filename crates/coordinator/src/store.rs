//! The ledger's journal, kept short.

use fleet_budget::{Entry, Grants, LEDGER_JOURNAL};
use fleet_bus::{Bus, BusError, Journal, now};
use tokio_util::sync::DropGuard;

/// The journal is rewritten once it has this many entries more than twice a checkpoint's, so a rewrite costs less than
/// the appends before it did.
const SLACK: usize = 50_000;

pub(crate) struct Store {
    journal: Journal<Entry>,
    entries: usize,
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
        Ok((Self { journal, entries: entries.len(), _writable: writable }, entries))
    }

    pub(crate) async fn append(&mut self, entries: &[Entry]) -> Result<(), BusError> {
        self.entries += entries.len();
        self.journal.append(entries).await
    }

    /// Replaces the journal with a checkpoint if it has grown long. All that `grants` has decided must be stored.
    pub(crate) async fn shorten(&mut self, grants: &mut Grants) -> Result<(), BusError> {
        if self.entries < SLACK + 2 * grants.ledger().checkpoint_len() {
            return Ok(());
        }
        let checkpoint = grants.checkpoint(now());
        self.entries = checkpoint.len();
        self.journal.rewrite(&checkpoint).await
    }
}
