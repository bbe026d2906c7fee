//! What travels on the bus besides journals and tickets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, Envelope, Halt, Letter, ModelChoice, Outcome, PermissionUpdate, Post, Record,
};

/// A message to an agent. Any may arrive twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mail {
    /// Stop, and stop your subagents.
    Halt(Halt),
    /// Change your rights, and your subagents'.
    Permit(PermissionUpdate),
    /// Use this model from your next call on.
    SetModel(ModelChoice),
    /// A subagent ended.
    SubagentEnded(AgentId, Box<Outcome>),
    /// To a lead, from this teammate.
    FromTeammate(AgentId, Box<Envelope<Post>>),
    /// To a teammate.
    FromLead(Box<Envelope<Letter>>),
    /// To an idle teammate: the run is over, so end.
    Dismiss,
    /// Your workspace is here. A worker in a cluster says so each time that it wakes an agent.
    Placed {
        /// Names one materialisation of the workspace.
        copy: String,
        /// Where that is.
        folder: PathBuf,
    },
}

/// News of a run, for whoever started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// An agent's journal grew.
    Recorded(AgentId, Record),
    /// The same, for followers in other processes, who read the journal.
    Grew(AgentId),
    /// A reply began, so the request's cache entries can be read.
    ReplyBegan(AgentId),
    /// One event of a reply, as the API sent it.
    Streamed(AgentId, serde_json::Value),
    /// A hook has something to tell the user, and not the model.
    Remark(String),
    /// An agent's actor failed for the reason given, and will be restarted.
    Restarting(AgentId, String),
    /// The root ended, after every subagent. Always last.
    Ended(Outcome),
}
