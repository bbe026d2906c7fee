//! What a worker that serves many runs needs for each of them.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use fleet_protocol::{Outcome, Ticket};

use crate::Host;

/// Gives agents a place to work on this machine, and reports how their runs end.
#[async_trait]
pub trait Sites: Send + Sync {
    /// Readies the run's workspace and tools. The caller is already the writer of the agent's journal.
    async fn open(&self, ticket: &Ticket) -> Result<Site, Unplaced>;

    /// Stores a root's result. It may be called again for the same run, and then changes nothing.
    async fn conclude(&self, ticket: &Ticket, outcome: &Outcome);
}

/// Where one agent works.
#[derive(Clone)]
pub struct Site {
    /// The agent's ticket, with this machine's folder and whatever else was left blank.
    pub ticket: Arc<Ticket>,
    /// The run's tools, hooks and approver.
    pub host: Arc<Host>,
    /// Tells this copy of the workspace from every other.
    pub copy: String,
    /// What must last for as long as the agent is on this worker.
    pub keeps: Arc<dyn Send + Sync>,
}

/// Why an agent will not run.
#[derive(Debug, thiserror::Error)]
pub enum Unplaced {
    /// Its run has a result already.
    #[error("the run is over")]
    Over,
    /// Its run cannot be set up, for the reason given.
    #[error("{0}")]
    Failed(String),
}

/// Keeps a workspace's changes where another worker can find them.
#[async_trait]
pub trait Keeper: Send + Sync {
    /// Stores the changes so far. `written` is a file that must be among them even if git ignores it.
    async fn save(&self, written: Option<&Path>) -> Result<(), String>;
}
