//! An accepted run, as a server hands it to the workers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::RunOptions;

/// What the operator lets runs do on a worker's host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leave {
    /// Run commands, and so reach whatever the worker's user can.
    pub commands: bool,
    /// Run command hooks.
    pub hooks: bool,
    /// Start and call MCP servers.
    pub mcp_servers: bool,
    /// Work in these folders and below.
    pub folders: Vec<PathBuf>,
}

/// What a run was submitted with, and what it was allowed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// The submitter's part.
    pub options: RunOptions,
    /// The operator's.
    pub leave: Leave,
}
