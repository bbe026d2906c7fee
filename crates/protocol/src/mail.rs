//! What travels on the bus besides journals and tickets.

use serde::{Deserialize, Serialize};

use crate::{AgentId, Halt, Outcome, Record};

/// A message to an agent. Any may arrive twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mail {
    /// Stop, and stop your subagents.
    Halt(Halt),
    /// A subagent ended.
    SubagentEnded(AgentId, Outcome),
}

/// News of a run, for whoever started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// An agent's journal grew.
    Recorded(AgentId, Record),
    /// A reply began, so the request's cache entries can be read.
    ReplyBegan(AgentId),
    /// An agent's actor failed for the reason given, and will be restarted.
    Restarting(AgentId, String),
    /// The root ended, after every subagent. Always last.
    Ended(Outcome),
}
