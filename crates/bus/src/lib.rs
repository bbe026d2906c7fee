//! Journals, the work queue, mailboxes and news: everything that actors share goes through a [`Bus`].

mod embedded;
mod journal;
mod journal_file;
mod nats;
mod service;

use std::{io, path::PathBuf, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
pub use embedded::EmbeddedBus;
use fleet_protocol::{Address, Format, Mail, Moment, News, ScopeId, Ticket};
use futures::future::BoxFuture;
pub use journal::{Journal, Tail, read_journal, write_once};
pub use nats::{NatsBus, NatsConfig};
pub use service::Service;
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

fn encode(value: &impl serde::Serialize) -> Bytes {
    serde_json::to_vec(value).expect("what travels has only string keys and UTF-8 paths").into()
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
        "cannot use {path}: {cause}; it must be writable and have room, or set FLEET_STATE_DIR to another folder"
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

/// How far a journal has been read. Only the start is a mark in one that is ever replaced.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    bytes: u64,
    sequence: u64,
}

/// A ticket for a worker.
#[derive(Debug)]
pub struct Delivery {
    /// What to run.
    pub ticket: Ticket,
    /// How many workers died while they had it.
    pub deaths: u64,
}

/// While this is kept, a ticket that the bus loses is queued again. So is one that is finished, and its agent reports again.
#[derive(Default)]
pub struct Awaited {
    _ticket: Option<Arc<Ticket>>,
}

/// An agent's mail. Any of it may come twice.
#[derive(Debug)]
pub struct Mailbox {
    /// All that was posted before it was opened.
    pub earlier: Vec<Mail>,
    /// The rest, as it comes.
    pub later: mpsc::Receiver<Mail>,
}

/// Answers one question of a [`Service`], or does not.
pub type Handler = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Option<Bytes>> + Send + Sync>;

/// The right to append to one journal, until it is dropped.
#[async_trait]
pub trait Appender: Send + Sync {
    /// Stores whole lines durably.
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), BusError>;

    /// Stores these lines instead of all the others, or changes nothing.
    async fn replace(&mut self, lines: Vec<u8>) -> Result<(), BusError>;
}

/// The time as counted from now on. Whatever deletes by age goes by it, so that a clock that jumps ahead makes nothing old.
///
/// A clock that starts far past the `last_change` that was stored may be wrong too, and is given time to be put right.
pub fn steady_clock(last_change: Moment) -> impl Fn() -> Moment {
    const DAY_MS: u64 = 86_400_000;
    let (began, stopwatch) = (now(), std::time::Instant::now());
    move || {
        let passed = stopwatch.elapsed().as_millis() as u64;
        let believed = if passed < DAY_MS { began.min(last_change.after(DAY_MS)) } else { began };
        believed.after(passed)
    }
}

/// What actors share. [`Journal`] and [`Service`] give the methods on bytes their types.
#[async_trait]
pub trait Bus: Send + Sync {
    /// Becomes a journal's one writer, creating it if need be, and returns its whole lines.
    async fn claim_journal(&self, name: &str) -> Result<(Box<dyn Appender>, Vec<u8>), BusError>;

    /// Stores a whole journal, unless one has that name already.
    async fn create_journal(&self, name: &str, lines: Vec<u8>) -> Result<(), BusError>;

    /// A journal's whole lines after `mark`, and the mark to go on from.
    async fn journal_tail(&self, name: &str, mark: Mark) -> Result<(Vec<u8>, Mark), BusError>;

    /// A journal's whole lines. One that does not exist has none.
    async fn journal_lines(&self, name: &str) -> Result<Vec<u8>, BusError> {
        Ok(self.journal_tail(name, Mark::default()).await?.0)
    }

    /// Every journal, in no order.
    async fn list_journals(&self) -> Result<Vec<JournalInfo>, BusError>;

    /// Deletes a journal, unless someone is writing it.
    async fn remove_journal(&self, name: &str) -> Result<(), BusError>;

    /// Queues a ticket, unless one with its address is unfinished.
    async fn submit(&self, ticket: Ticket) -> Awaited;

    /// Waits for the next ticket. `None` means that this process must stop all its agents.
    async fn next_delivery(&self) -> Option<Delivery>;

    /// Says that a delivery is done with.
    async fn finish(&self, agent: &Address);

    /// Gives a delivery back for another worker, and does not count that as a death.
    async fn hand_back(&self, ticket: &Ticket);

    /// Opens an agent's mail. `None` means that this process must stop all its agents.
    async fn mailbox(&self, of: &Address) -> Option<Mailbox>;

    /// Sends mail, which waits for its reader.
    async fn post(&self, to: &Address, mail: Mail);

    /// Receives a run's news from now on. A slow reader may slow the run; a dropped one does not. A fault of the
    /// network can lose news, so a follower in another process takes the run's story from its journals.
    async fn follow(&self, run: &ScopeId) -> mpsc::Receiver<News>;

    /// Tells a run's followers, if it has any.
    async fn publish(&self, run: &ScopeId, news: News);

    /// Offers a service, until this is dropped or the lease is lost.
    async fn serve(&self, service: &str, handler: Handler);

    /// Asks a service once. `None` means that nobody answered.
    async fn ask(&self, service: &str, question: Bytes) -> Result<Option<Bytes>, BusError>;
}
