//! What a Fleet on someone's own machine says to draw on a fleet's budget. Only Fleet itself needs these.

use fleet_budget::{Answer, Closing, HoldRequest};
use fleet_protocol::{Ending, Halt, HoldId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A run that keeps its tools and journals to itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJoin {
    /// What it is listed as.
    pub title: String,
    /// The repository whose budget it draws on too.
    pub repository: Option<String>,
}

/// A request for leave to call the model.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JoinedHold {
    /// The request. The server sets its scopes.
    #[schemars(with = "Value")]
    pub request: HoldRequest,
}

/// The reply to one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinedAnswer {
    /// Null while the request still queues: ask again.
    #[schemars(with = "Value")]
    pub answer: Option<Answer>,
}

/// News from a joined run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JoinedNews {
    /// It is alive. After a minute without news it is taken for dead.
    Alive,
    /// A call ended.
    Closed(#[schemars(with = "Value")] HoldId, #[schemars(with = "Value")] Closing),
    /// It ended.
    Ended(#[schemars(with = "Value")] Ending),
}

/// What a joined run is to do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinedOrders {
    /// Why its agents must stop, if they must.
    #[schemars(with = "Value")]
    pub halt: Option<Halt>,
}
