//! The messages of a run. As JSON they have the shapes that the official Agent SDKs read.

use std::collections::BTreeMap;

use fleet_protocol::{Block, PermissionMode, Role, StopReason, Usage};
use serde::Serialize;
use serde_json::Value;

/// One message of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Message {
    /// What it says.
    #[serde(flatten)]
    pub body: Body,
    /// The session, which is also the root agent's id.
    pub session_id: String,
    /// This message's own id.
    pub uuid: String,
}

/// The kinds of message.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    /// News about the run itself.
    System(System),
    /// One content block of a reply.
    Assistant {
        /// The reply, holding only that block.
        message: ReplyPart,
        /// The Agent call that started the speaker, if it is a subagent.
        parent_tool_use_id: Option<String>,
        /// When it was recorded, in RFC 3339.
        timestamp: String,
    },
    /// One tool result.
    User {
        /// The result as the model reads it.
        message: fleet_protocol::Message,
        /// The Agent call that started the caller, if it is a subagent.
        parent_tool_use_id: Option<String>,
        /// The tool's facts for programs, or its error text.
        tool_use_result: Value,
        /// When it was recorded, in RFC 3339.
        timestamp: String,
    },
    /// The run's one result, after every subagent has ended.
    Result(Box<RunResult>),
}

/// News about the run itself.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub enum System {
    /// The run began.
    Init {
        cwd: String,
        model: String,
        #[serde(rename = "permissionMode")]
        permission_mode: PermissionMode,
        tools: Vec<String>,
        agents: Vec<String>,
    },
    /// A call failed and will be tried again.
    ApiRetry {
        attempt: u32,
        max_retries: u32,
        retry_delay_ms: u64,
        error_status: Option<u16>,
        error: String,
    },
    /// A subagent started.
    TaskStarted {
        task_id: String,
        tool_use_id: String,
        description: String,
        subagent_type: String,
        is_backgrounded: bool,
    },
    /// A subagent ended: `completed`, `failed` or `stopped`.
    TaskNotification { task_id: String, tool_use_id: String, status: &'static str, summary: String },
}

/// A reply, cut down to one of its blocks.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "message")]
pub struct ReplyPart {
    /// Shared by the blocks of one reply.
    pub id: String,
    /// Always the assistant.
    pub role: Role,
    /// The model that answered.
    pub model: String,
    /// The block.
    pub content: [Block; 1],
    /// Set on the last block only.
    pub stop_reason: Option<StopReason>,
    /// The whole reply's tokens.
    pub usage: TokenCounts,
}

/// Token counts under the API's names.
#[derive(Clone, Copy, Debug, Serialize)]
#[expect(missing_docs, reason = "the fields are the API's")]
pub struct TokenCounts {
    pub input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub output_tokens: u64,
}

impl From<Usage> for TokenCounts {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input,
            cache_creation_input_tokens: usage.cache_write(),
            cache_read_input_tokens: usage.cache_read,
            output_tokens: usage.output,
        }
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subtype {
    /// With an answer.
    Success,
    /// At its limit on turns.
    ErrorMaxTurns,
    /// At a budget limit.
    ErrorMaxBudgetUsd,
    /// By a failure or an interrupt.
    ErrorDuringExecution,
}

/// A run's one result.
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    /// How it ended.
    pub subtype: Subtype,
    /// Whether that is anything but success.
    pub is_error: bool,
    /// The answer, on success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// What went wrong, otherwise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// Why the root's last reply stopped.
    pub stop_reason: Option<StopReason>,
    /// How it ended, in more detail than `subtype`.
    pub terminal_reason: &'static str,
    /// One more than the root's tool calls, or than the limit that it reached.
    pub num_turns: u32,
    /// Time from start to end.
    pub duration_ms: u64,
    /// Time that the root spent in model calls.
    pub duration_api_ms: u64,
    /// The cost, with subagents and unconfirmed spend.
    pub total_cost_usd: f64,
    /// The part of the cost that is the holds of calls whose usage never arrived.
    pub unconfirmed_cost_usd: f64,
    /// The part of the cost by which calls passed their holds.
    pub overrun_usd: f64,
    /// The root's tokens.
    pub usage: TokenCounts,
    /// Every agent's tokens and cost, by model.
    #[serde(rename = "modelUsage")]
    pub model_usage: BTreeMap<String, ModelUsage>,
    /// Every call that a guard stopped.
    pub permission_denials: Vec<Denial>,
}

/// One model's share of a run.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub struct ModelUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    #[serde(rename = "costUSD")]
    pub cost_usd: f64,
    pub context_window: u64,
    pub max_output_tokens: u64,
}

/// A call that a guard stopped.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub struct Denial {
    pub tool_name: String,
    pub tool_use_id: String,
    pub tool_input: Value,
}
