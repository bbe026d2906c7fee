//! What an agent is: fixed when it starts, and stored at the head of its journal.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Address, AgentId, Hook, Money, PermissionMode, Permissions, Prompt, Sandboxing, ScopeId,
    TeamRole, ToolSpec, Trace, named_by_serde,
};

/// How hard the model works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a plain scale")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

named_by_serde!(Effort);

/// Whether the model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    /// When it sees fit.
    Adaptive,
    /// Never.
    Disabled,
}

named_by_serde!(Thinking);

/// A kind of subagent that the model may start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentDefinition {
    /// The value of `subagent_type`.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// Its instructions.
    pub prompt: String,
    /// Which of its parent's tools it gets. All of them if unset.
    pub tools: Option<Vec<String>>,
    /// Which of them it does not get.
    pub disallowed_tools: Vec<String>,
    /// Its model. Its parent's if unset.
    pub model: Option<String>,
    /// Its effort. Its parent's if unset.
    pub effort: Option<Effort>,
    /// Its limit on tool-using turns.
    pub max_turns: Option<u32>,
    /// How many seconds it may run. The run's default if unset.
    pub timeout_secs: Option<u32>,
    /// Whether it runs in the background unless the model says otherwise.
    pub background: bool,
    /// The loosest mode that it may have. It never has a looser one than its parent.
    pub permission_mode: Option<PermissionMode>,
    /// Whether it does without the project's instructions.
    pub omit_instructions: bool,
    /// The container that it gets. If unset, it has one only if its parent does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandboxing>,
}

/// The model, and the settings that it is sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// The id that the API knows.
    pub id: String,
    /// The effort, if one is sent.
    pub effort: Option<Effort>,
    /// The kind of thinking, if one is sent.
    pub thinking: Option<Thinking>,
    /// `max_tokens` while the budget has room.
    pub max_tokens: u64,
}

impl ModelChoice {
    /// This choice, with a `max_tokens` no larger than the cap.
    #[must_use]
    pub fn capped(self, cap: Option<u64>) -> Self {
        Self { max_tokens: self.max_tokens.min(cap.unwrap_or(u64::MAX)), ..self }
    }
}

/// Everything that makes an agent what it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSpec {
    /// Its model.
    pub model: ModelChoice,
    /// The model to switch to when that one stays overloaded.
    pub fallback_model: Option<ModelChoice>,
    /// The largest `max_tokens` that it and its subagents may be sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// Its system prompt, which may be empty.
    pub system: String,
    /// What opens the conversation, and opens it again after each compaction: the project's instructions, or a diff to
    /// review. Other agents open with it too, so it is cached apart from the rest.
    pub instructions: Arc<str>,
    /// Its tools.
    pub tools: Vec<ToolSpec>,
    /// Tools that it must load with ToolSearch before it sees their schemas.
    pub deferred_tools: Vec<ToolSpec>,
    /// Its rights.
    pub permissions: Permissions,
    /// Its container. If unset, its tools run on the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandboxing>,
    /// Its hooks. Subagents inherit them.
    pub hooks: Vec<Hook>,
    /// The subagents that it may start.
    pub subagents: Vec<AgentDefinition>,
    /// Its part in a team, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<TeamRole>,
    /// Its limit on tool-using turns.
    pub max_turns: Option<u32>,
    /// How many seconds it may run.
    pub timeout_secs: Option<u32>,
    /// How many seconds a subagent may run, unless its definition says.
    pub subagent_timeout_secs: Option<u32>,
    /// The size of history, in tokens, at which it is summarised. If unset it never is.
    pub compact_at: Option<u64>,
    /// What a web search holds on top of its tokens, as the API sets no bound on its cost.
    pub search_allowance: Money,
    /// The API's own search tool, which only the helper behind WebSearch has.
    pub server_tool: Option<serde_json::Value>,
    /// The name of its definition, if it is a subagent.
    pub kind: Option<String>,
    /// How often a failed call is tried again.
    pub max_retries: u32,
    /// How many ancestors it has.
    pub depth: u32,
}

/// The folder that an agent's tools are confined to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceSpec {
    /// The folder.
    pub root: PathBuf,
    /// Whether searches obey the ignore files in it.
    pub honour_ignore_files: bool,
}

/// One agent with all its subagents: they share a limit and a workspace, and are halted together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The run's own budget scope.
    pub id: ScopeId,
    /// The wider scopes that it spends from.
    pub shared_scopes: Vec<ScopeId>,
    /// The agent at the top.
    pub root: AgentId,
    /// Where its tools work.
    pub workspace: WorkspaceSpec,
    /// Whether its news includes each event of each reply.
    pub stream_events: bool,
    /// What the span of the agent that holds this hangs under, if the run is traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

/// An order to run an agent to its end. If its journal exists, the agent carries on from there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// Who.
    pub agent: AgentId,
    /// Who waits for the outcome. The root has nobody.
    pub parent: Option<AgentId>,
    /// The run that pays.
    pub run: Arc<Run>,
    /// What the agent is. Under a new run, a root becomes this and a subagent takes on its guards.
    pub spec: Arc<AgentSpec>,
    /// Its task, unless its journal has that already.
    pub prompt: Prompt,
    /// Whether its calls queue behind those of foreground agents.
    pub background: bool,
}

impl Ticket {
    /// Where this agent's mail goes.
    pub fn address(&self) -> Address {
        self.address_of(&self.agent)
    }

    /// Where the mail of another agent of its run goes.
    pub fn address_of(&self, agent: &AgentId) -> Address {
        Address { run: self.run.id.clone(), agent: agent.clone() }
    }
}
