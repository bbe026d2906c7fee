//! Hooks, as data. A callback is stored by name only.

use serde::{Deserialize, Serialize};

use crate::named_by_serde;

/// How long a hook may take unless it says otherwise.
pub const DEFAULT_HOOK_TIMEOUT_MS: u64 = 60_000;

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum HookEvent {
    /// Before a tool call is judged.
    PreToolUse,
    /// After a tool call that succeeded.
    PostToolUse,
    /// After a tool call that failed.
    PostToolUseFailure,
    /// When a tool call needs approval.
    PermissionRequest,
    /// Before a prompt reaches the model.
    UserPromptSubmit,
    /// When the root agent is about to end with an answer.
    Stop,
    /// Before a subagent's first call.
    SubagentStart,
    /// When a subagent is about to end with an answer.
    SubagentStop,
    /// Before the history is summarised.
    PreCompact,
    /// When a session starts, is resumed or has been compacted.
    SessionStart,
    /// When a session closes.
    SessionEnd,
}

named_by_serde!(HookEvent);

impl HookEvent {
    /// Whether its hooks decide if something may happen.
    pub fn is_guard(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PermissionRequest | Self::UserPromptSubmit)
    }
}

/// What a hook does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookAction {
    /// Runs this shell command.
    Command(String),
    /// Calls the host program's callback with this name.
    Callback(String),
}

/// One hook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    /// When it runs.
    pub event: HookEvent,
    /// Which tools, subagent types, triggers or sources it runs for. Empty for all.
    pub matcher: String,
    /// What it does.
    pub action: HookAction,
    /// How long it may take.
    pub timeout_ms: u64,
    /// Whether its failure blocks after a tool call or at a stop too. Before a call or a prompt it always does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocks_on_failure: bool,
    /// Whether it comes from the repository, and not from the operator.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_projects: bool,
}

impl Hook {
    /// Whether it stays on the host when its agent has a sandbox. Other commands, such as formatters and test runners,
    /// would run the workspace's content there.
    pub fn stays_outside(&self) -> bool {
        matches!(self.action, HookAction::Callback(_))
            || !self.is_projects && (self.event.is_guard() || self.blocks_on_failure)
    }
}
