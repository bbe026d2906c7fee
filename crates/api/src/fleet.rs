//! Tokens, workers and the pause.

use fleet_protocol::named_by_serde;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a token may do. Each role includes those before it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Read its team's runs.
    Viewer,
    /// Start and steer them.
    Member,
    /// Do anything, for any team.
    Admin,
}

named_by_serde!(Role);

/// Whom a token speaks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Holder {
    /// A name for people, which the token's runs show.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The team that pays for its runs.
    pub team: String,
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenInfo {
    /// Its id.
    pub id: String,
    /// Whom it speaks for.
    #[serde(flatten)]
    pub holder: Holder,
    /// When it was made, in milliseconds since the Unix epoch.
    pub created_ms: u64,
}

/// A token that was just made.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    /// Its id.
    pub id: String,
    /// The bearer token. Only its hash is stored, so it is never shown again.
    pub token: String,
}

/// The stored tokens.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// The oldest first.
    pub tokens: Vec<TokenInfo>,
}

/// A worker's last heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorkerInfo {
    /// Tells it from others of its name.
    pub id: String,
    /// Its name.
    pub name: String,
    /// How many agents may work there at once.
    pub slots: usize,
    /// How many do.
    pub working: usize,
    /// How many it has, waiting ones too.
    pub agents: usize,
    /// Whether it is handing its agents on.
    pub draining: bool,
}

/// The workers that were heard from in the last 10 s.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Workers {
    /// By name.
    pub workers: Vec<WorkerInfo>,
    /// How many runs wait for one.
    pub queued_runs: usize,
    /// The name of the server that is the coordinator.
    pub coordinator: String,
}

/// Whether the fleet is paused. While it is, no run starts and no call is granted, and nothing fails for it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// Whether it is.
    pub paused: bool,
}
