//! Runs, and what they ask of people.

use fleet_protocol::named_by_serde;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Dollars, RunOptions};

/// A run to start.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// What the agent is to do.
    pub prompt: String,
    /// How.
    #[serde(default)]
    pub options: RunOptions,
    /// The team that pays. Only an admin may name another than the token's.
    #[serde(default)]
    pub team: Option<String>,
}

/// Something that now exists.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Created {
    /// Its id.
    pub id: String,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It waits for a worker.
    Queued,
    /// A worker has it.
    Running,
    /// It gave its answer.
    Completed,
    /// It ended without one.
    Failed,
    /// Someone stopped it.
    Cancelled,
    /// A limit stopped it.
    OverBudget,
}

named_by_serde!(Status);

/// A run, from outside.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub status: Status,
    /// The start of why it ended, if that was not with its answer.
    pub reason: Option<String>,
    /// The team that pays.
    pub team: String,
    /// The name of the token that started it.
    pub submitter: String,
    /// The start of its first prompt.
    pub title: String,
    /// The repository whose budget it draws on.
    pub repository: Option<String>,
    /// The worker that has its root agent.
    pub worker: Option<String>,
    /// Whether it runs on its submitter's machine, and only draws on the budget.
    pub joined: bool,
    /// What it has cost, with what is held for calls in flight.
    pub cost_usd: f64,
    /// Whether it can be resumed.
    pub resumable: bool,
    /// How many of its messages wait their turn.
    pub waiting_messages: usize,
    /// When it was accepted, in milliseconds since the Unix epoch.
    pub created_ms: u64,
    /// When its status last changed.
    pub updated_ms: u64,
    /// Its trace, if it is traced.
    pub trace_id: Option<String>,
}

/// A run with its result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunDetail {
    /// The run.
    #[serde(flatten)]
    pub summary: RunSummary,
    /// The SDK's result message for its last prompt. Null until it ends.
    pub result: Option<Value>,
    /// Its page in Jaeger, if the operator has said where that is.
    pub trace_url: Option<String>,
}

/// Which runs to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunFilter {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only this team's.
    pub team: Option<String>,
    /// Only those whose title, submitter or repository holds this, in any case, or whose id starts with it.
    pub search: Option<String>,
    /// How many: 50 by default, and 1,000 at most.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub before: Option<u64>,
}

/// A page of runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunPage {
    /// The newest first.
    pub runs: Vec<RunSummary>,
    /// The `before` of the next page, if there is one.
    pub next: Option<u64>,
}

/// Another prompt for a run. It starts when those before it have their results.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    /// What the agent is told.
    pub prompt: String,
}

/// How to take a stopped run up again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resumption {
    /// How much more it may spend. As much as it was first given by default.
    pub max_budget_usd: Option<Dollars>,
}

/// A tool call that waits for approval.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PendingApproval {
    /// The request's id.
    pub id: String,
    /// The run.
    pub run: String,
    /// The caller, if it is a subagent.
    pub agent: Option<String>,
    /// The call's id.
    pub tool_use_id: String,
    /// The tool.
    pub tool_name: String,
    /// Its input.
    pub input: Value,
    /// Why it needs approval.
    pub reason: String,
}

/// The calls that wait for approval.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Approvals {
    /// The oldest first, and 100 at most.
    pub approvals: Vec<PendingApproval>,
}

/// The answer to a request for approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "behavior", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Decision {
    /// The call may run.
    Allow {
        /// The input to run it with instead. The deny rules judge it again.
        updated_input: Option<Value>,
    },
    /// It may not.
    Deny {
        /// What the model is told.
        message: Option<String>,
    },
}
