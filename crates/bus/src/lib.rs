//! Journals, the work queue, mailboxes and news: everything that actors share goes through a [`Bus`].

mod embedded;
mod journal;
mod journal_file;
mod nats;

use std::{io, path::PathBuf, time::SystemTime};

use async_trait::async_trait;
pub use embedded::EmbeddedBus;
use fleet_protocol::{AgentId, Format, Mail, Moment, News, ScopeId, Ticket};
pub use journal::{Journal, read_journal};
pub use nats::{NatsBus, NatsConfig};
use tokio::sync::mpsc;

/// How many items may wait in any one channel before its sender does.
const BACKLOG: usize = 64;

/// The wall clock. Pure crates are handed its readings.
#[expect(clippy::disallowed_methods, reason = "the one place that reads the clock")]
pub fn now() -> Moment {
    moment_of(SystemTime::now())
}

fn moment_of(time: SystemTime) -> Moment {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Moment(u64::try_from(since_epoch.as_millis()).unwrap_or(u64::MAX))
}

/// A journal, or the bus behind it, that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BusError {
    /// Someone else is writing it.
    #[error("journal {0} is in use by another Fleet process; wait for that one to end")]
    Busy(String),
    /// It is not in a format that this build reads.
    #[error("journal {name} is not in format {} version {}; use the Fleet that wrote it", .wanted.name, .wanted.version)]
    Format {
        /// The journal.
        name: String,
        /// What this build reads.
        wanted: Format,
    },
    /// A whole line of it cannot be read.
    #[error("journal {name} is damaged at line {line} ({cause}); restore it or move it away")]
    Damaged {
        /// The journal.
        name: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// NATS cannot be reached, or said no.
    #[error("NATS: {0}")]
    Nats(String),
    /// This process's lease has run out, so others may have taken over its work.
    #[error("this process has lost its lease, and may write nothing more")]
    LeaseLost,
    /// The disk said no.
    #[error(
        "cannot use {path}: {cause}; make it writable, or set FLEET_STATE_DIR to another folder"
    )]
    Storage {
        /// The file or folder.
        path: PathBuf,
        /// The disk's reason.
        cause: io::Error,
    },
}

/// A journal, from outside.
#[derive(Clone, Debug, PartialEq)]
pub struct JournalInfo {
    /// Its name.
    pub name: String,
    /// When it last grew.
    pub modified: Moment,
}

/// A ticket for a worker, with the agent's mail.
#[derive(Debug)]
pub struct Delivery {
    /// What to run.
    pub ticket: Ticket,
    /// How many workers have been given it, this one included. Those before it died.
    pub attempt: u64,
    /// Everything posted to the agent since the ticket was submitted.
    pub mailbox: mpsc::Receiver<Mail>,
}

/// The right to append to one journal, until it is dropped.
#[async_trait]
pub trait Appender: Send + Sync {
    /// Stores whole lines durably.
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), BusError>;
}

/// What actors share. [`Journal`] gives the journal methods their types.
#[async_trait]
pub trait Bus: Send + Sync {
    /// Becomes a journal's one writer, creating it if need be, and returns its whole lines.
    async fn claim_journal(&self, name: &str) -> Result<(Box<dyn Appender>, Vec<u8>), BusError>;

    /// A journal's whole lines. One that does not exist has none.
    async fn journal_lines(&self, name: &str) -> Result<Vec<u8>, BusError>;

    /// Every journal, in no order.
    async fn list_journals(&self) -> Result<Vec<JournalInfo>, BusError>;

    /// Deletes a journal, unless someone is writing it.
    async fn remove_journal(&self, name: &str) -> Result<(), BusError>;

    /// Queues a ticket, unless that agent is already queued or running.
    async fn submit(&self, ticket: Ticket);

    /// Waits for the next ticket. `None` means that this process must stop all its agents.
    async fn next_delivery(&self) -> Option<Delivery>;

    /// Says that a delivery is done with, so that the agent can be submitted again.
    async fn finish(&self, agent: &AgentId);

    /// Sends mail. It is dropped if the agent is neither queued nor running.
    async fn post(&self, to: &AgentId, mail: Mail);

    /// Receives a run's news from now on. A slow reader may slow the run; a dropped one does not.
    async fn follow(&self, run: &ScopeId) -> mpsc::Receiver<News>;

    /// Tells a run's follower, if it has one.
    async fn publish(&self, run: &ScopeId, news: News);
}
