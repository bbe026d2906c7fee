//! What a caller can choose about a session.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use fleet_mcp::Relay;
use fleet_protocol::{
    AgentDefinition, Effort, McpServer, Money, PermissionMode, SandboxOptions, Thinking,
};
use fleet_runtime::{Approver, Config};
use fleet_settings::SettingSource;
use serde_json::Value;

use crate::{CustomTool, HookMatcher};

/// The model used when none is named.
pub const DEFAULT_MODEL: &str = "opus";

/// Which conversation to have.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Session {
    /// A new one.
    #[default]
    New,
    /// The one with this id.
    Resume(String),
    /// The latest in this folder, or a new one if there is none.
    Continue,
}

/// Where tools run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sandbox {
    /// In a container for each agent. [`PermissionMode::BypassPermissions`] implies this.
    Docker,
    /// On this machine, in any mode.
    None,
}

/// What a caller can choose about a session. What is unset comes from the settings files, or has its default.
#[derive(Clone, Default)]
pub struct Options {
    /// A model's id or alias.
    pub model: Option<String>,
    /// The model to switch to, for the rest of a prompt, when that one stays overloaded.
    pub fallback_model: Option<String>,
    /// How hard the model works.
    pub effort: Option<Effort>,
    /// Whether it thinks. A model that cannot do as asked is refused, unless it is a subagent's.
    pub thinking: Option<Thinking>,
    /// How many replies to one prompt may use tools. One more may follow, to give the answer.
    pub max_turns: Option<u32>,
    /// The most that this query or client may spend, subagents included. What a resumed session spent before is not counted.
    pub max_budget_usd: Option<Money>,

    /// Takes the place of Fleet's own system prompt.
    pub system_prompt: Option<String>,
    /// Follows the system prompt.
    pub append_system_prompt: Option<String>,
    /// A JSON Schema that the answer must match. It arrives as [`RunResult::structured_output`](crate::RunResult).
    pub output_schema: Option<Value>,
    /// The size of history, in tokens, at which it is summarised. Just short of the model's window by default.
    pub compact_at: Option<u64>,

    /// Which built-in tools the model is offered. All of them by default.
    pub tools: Option<Vec<String>>,
    /// Tools of the host's own.
    pub custom_tools: Vec<CustomTool>,
    /// Rules that approve calls in advance. They take no tool away.
    pub allowed_tools: Vec<String>,
    /// Rules for calls that never run. A bare name takes the tool away.
    pub disallowed_tools: Vec<String>,
    /// What happens to a call that no rule covers.
    pub permission_mode: Option<PermissionMode>,
    /// Decides the calls that need approval. Make one with [`can_use_tool`](crate::can_use_tool).
    pub can_use_tool: Option<Approver>,
    /// Callbacks for events in the agents' lives.
    pub hooks: Vec<HookMatcher>,
    /// Where tools run.
    pub sandbox: Option<Sandbox>,
    /// What containers are like, for the agents that have one.
    pub sandbox_options: SandboxOptions,

    /// Subagents, besides the built-in ones and those in `.claude/agents`.
    pub agents: Vec<AgentDefinition>,
    /// How long a subagent may run, unless its definition says. An hour by default.
    pub subagent_timeout: Option<Duration>,
    /// Whether the agent may start named teammates, which exchange messages and share a task list.
    pub agent_teams: bool,

    /// MCP servers, by name.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// More of them, each as the JSON of an `.mcp.json` or a path to one.
    pub mcp_configs: Vec<String>,
    /// Whether to ignore the MCP servers in settings files.
    pub strict_mcp_config: bool,
    /// Carries the messages of [`McpServer::Hosted`] servers.
    pub mcp_relay: Option<Relay>,

    /// The workspace. The current folder by default.
    pub cwd: Option<PathBuf>,
    /// Folders that count as part of it.
    pub add_dirs: Vec<PathBuf>,
    /// Variables for tools, command hooks and MCP servers.
    pub env: BTreeMap<String, String>,
    /// Which settings files to load. By default the user's, and only the project's deny rules.
    pub setting_sources: Option<Vec<SettingSource>>,
    /// Which of the skills in those files to offer. All of them by default.
    pub skills: Option<Vec<String>>,
    /// More settings, as JSON or a path.
    pub settings: Option<String>,

    /// Which conversation to have.
    pub session: Session,
    /// Whether to go on in a copy of that conversation, and leave the original as it is.
    pub fork_session: bool,
    /// The UUID to give a new conversation or a fork.
    pub session_id: Option<String>,

    /// Whether to send each event of each reply as it arrives.
    pub include_partial_messages: bool,
    /// Whether to send the prose of foreground subagents, and not only their tool calls.
    pub forward_subagent_text: bool,

    /// The API, the state folder and the environment. Those of this process by default.
    pub config: Option<Config>,
}
