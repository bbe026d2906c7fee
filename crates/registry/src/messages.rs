//! What servers and workers say to the registry, and hear back.

use fleet_api::Decision;
use fleet_protocol::AgentId;
use serde::{Deserialize, Serialize};

/// Why the registry did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// There is no such thing, or not for this team.
    #[error("there is no such {0}")]
    Unknown(String),
    /// It does not fit how things stand.
    #[error("{0}")]
    Conflict(String),
    /// There is no room for it now.
    #[error("{0}")]
    Full(String),
}

/// Something by its id, as far as a caller may see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    /// Its id.
    pub id: String,
    /// The caller's team, unless the caller sees every team.
    pub team: Option<String>,
    /// The name of the caller's token, for the audit.
    pub by: Option<String>,
}

impl Target {
    /// A run, whoever's it is.
    pub fn any(run: &AgentId) -> Self {
        Self { id: run.to_string(), team: None, by: None }
    }
}

/// Where a request for approval stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    /// This coordinator has not heard of it.
    Unheard,
    /// Nobody has answered.
    Pending,
    /// Someone has.
    Given(Decision),
}
