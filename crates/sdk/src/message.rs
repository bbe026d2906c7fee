//! The messages of a run. As JSON they have the shapes that the official Agent SDKs read.

use std::path::Path;

use fleet_protocol::{
    AGENT_TOOL, AgentSpec, Block, PermissionMode, Role, StopReason, ToolSpec, Usage,
};
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use crate::{McpStatus, RunResult, SessionInfo};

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
    /// One tool result, or words that the loop put to the model: a subagent's task, a nudge or a summary.
    User {
        /// The result as the model reads it.
        message: fleet_protocol::Message,
        /// The Agent call that started the caller, if it is a subagent.
        parent_tool_use_id: Option<String>,
        /// The tool's facts for programs, or its error text.
        #[serde(skip_serializing_if = "Value::is_null")]
        tool_use_result: Value,
        /// When it was recorded, in RFC 3339.
        timestamp: String,
    },
    /// One event of a reply as the API sent it, if [`Options::include_partial_messages`](crate::Options) is set.
    StreamEvent {
        /// The event.
        event: Value,
        /// The Agent call that started the speaker, if it is a subagent.
        parent_tool_use_id: Option<String>,
    },
    /// The prompt's one result, after every subagent has ended.
    Result(Box<RunResult>),
}

impl Message {
    /// A message of this session, with a new id.
    pub fn new(body: Body, session_id: &str) -> Self {
        Self { body, session_id: session_id.to_owned(), uuid: Uuid::new_v4().to_string() }
    }

    /// The prose, if this is a text block from the model.
    pub fn text(&self) -> Option<String> {
        let Body::Assistant { message, .. } = &self.body else { return None };
        Some(Block::texts(&message.content)).filter(|text| !text.is_empty())
    }
}

/// News about the run itself.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
#[non_exhaustive]
pub enum System {
    /// A prompt began.
    Init(Box<Init>),
    /// Something for the user that the model does not see: a hook's message, or a note on the settings.
    Informational { content: String },
    /// The root began a model call (`requesting`, with partial messages only) or a compaction (`compacting`), ended a
    /// compaction, or changed its mode.
    Status {
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        compact_result: Option<&'static str>,
        #[serde(rename = "permissionMode", skip_serializing_if = "Option::is_none")]
        permission_mode: Option<PermissionMode>,
    },
    /// The session is `running` or `idle`. Only the stdio protocol sends it, for the SDKs' own use.
    SessionStateChanged { state: &'static str, sdk_host_only: bool },
    /// The root's history was replaced by a summary.
    CompactBoundary { compact_metadata: CompactMetadata },
    /// A call failed and will be tried again. `error` is a code, and `message` is for people.
    ApiRetry {
        attempt: u32,
        max_retries: u32,
        retry_delay_ms: u64,
        error_status: Option<u16>,
        error: &'static str,
        message: String,
    },
    /// An agent switched to the fallback model.
    ModelFallback { trigger: &'static str, fallback_model: String },
    /// A guard stopped a tool call.
    PermissionDenied { tool_name: String, tool_use_id: String, message: String },
    /// A subagent started.
    TaskStarted {
        task_id: String,
        tool_use_id: String,
        description: String,
        task_type: &'static str,
        subagent_type: String,
        is_backgrounded: bool,
        prompt: String,
    },
    /// A subagent called a tool.
    TaskProgress {
        task_id: String,
        tool_use_id: String,
        description: String,
        subagent_type: String,
        last_tool_name: String,
        usage: TaskUsage,
    },
    /// A subagent ended: `patch` has its `status` (`completed`, `failed` or `killed`) and `end_time`.
    TaskUpdated { task_id: String, patch: Value },
    /// A subagent ended: `completed`, `failed` or `stopped`.
    TaskNotification {
        task_id: String,
        tool_use_id: String,
        status: &'static str,
        output_file: String,
        summary: String,
        usage: TaskUsage,
    },
}

impl System {
    pub(crate) fn status(status: &'static str) -> Self {
        Self::Status { status: Some(status), compact_result: None, permission_mode: None }
    }

    pub(crate) fn mode_changed(mode: PermissionMode) -> Self {
        Self::Status { status: None, compact_result: None, permission_mode: Some(mode) }
    }
}

/// What a prompt starts with.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub struct Init {
    pub cwd: String,
    pub additional_directories: Vec<String>,
    pub model: String,
    #[serde(rename = "permissionMode")]
    pub permission_mode: PermissionMode,
    pub tools: Vec<String>,
    pub agents: Vec<String>,
    pub skills: Vec<String>,
    pub slash_commands: Vec<String>,
    pub mcp_servers: Vec<McpStatus>,
}

impl Init {
    pub(crate) fn new(spec: &AgentSpec, info: &SessionInfo, folder: &Path) -> Self {
        // The SDKs list this tool by its older name.
        let listed = |tool: &ToolSpec| {
            if tool.name == AGENT_TOOL { "Task".to_owned() } else { tool.name.clone() }
        };
        Self {
            cwd: folder.display().to_string(),
            additional_directories: spec
                .permissions
                .directories
                .iter()
                .map(|folder| folder.display().to_string())
                .collect(),
            model: spec.model.id.clone(),
            permission_mode: spec.permissions.effective_mode(),
            tools: spec.tools.iter().chain(&spec.deferred_tools).map(listed).collect(),
            agents: info.agents.iter().map(|(name, _)| name.clone()).collect(),
            skills: info.skills.clone(),
            slash_commands: info.commands.iter().map(|(name, ..)| name.clone()).collect(),
            mcp_servers: info.mcp_servers.clone(),
        }
    }
}

/// What a compaction did.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CompactMetadata {
    /// `manual` or `auto`.
    pub trigger: &'static str,
    /// About how large the history was.
    pub pre_tokens: u64,
    /// How large the summary is.
    pub post_tokens: u64,
}

/// What a subagent has done so far.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub struct TaskUsage {
    pub total_tokens: u64,
    pub tool_uses: u64,
    pub duration_ms: u64,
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
