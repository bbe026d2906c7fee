//! What an agent is: fixed when it starts, and stored at the head of its journal.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{AgentId, Prompt, ScopeId, ToolSpec};

/// A word that is not among the choices.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownChoice(String);

/// Reads an enum by its serde names, so that flags, files and JSON agree.
pub fn parse_choice<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, UnknownChoice> {
    T::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(word))
        .map_err(|error| UnknownChoice(error.to_string().replace("variant", "choice")))
}

/// Gives a field-less enum `FromStr` and `Display` by its serde names.
#[macro_export]
macro_rules! named_by_serde {
    ($name:ty) => {
        impl ::std::str::FromStr for $name {
            type Err = $crate::UnknownChoice;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                $crate::parse_choice(word)
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, out: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::serde::Serialize::serialize(self, out)
            }
        }
    };
}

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

/// What happens to a tool call that no rule covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PermissionMode {
    /// Tools with side effects need approval.
    #[default]
    #[serde(alias = "manual")]
    Default,
    /// As `Default`, but edits in the workspace need none.
    AcceptEdits,
    /// Whatever would need approval is denied.
    DontAsk,
    /// Only read-only tools run.
    Plan,
    /// Nothing needs approval.
    BypassPermissions,
}

named_by_serde!(PermissionMode);

/// An agent's rights. Subagents inherit them unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    /// The mode.
    pub mode: PermissionMode,
    /// Rules that approve calls in advance.
    pub allow: Vec<String>,
}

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
    /// Its model. Its parent's if unset.
    pub model: Option<String>,
    /// Its effort. Its parent's if unset.
    pub effort: Option<Effort>,
    /// Its limit on tool-using turns.
    pub max_turns: Option<u32>,
}

/// The model, and the settings that it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// The id that the API knows.
    pub id: String,
    /// The effort, if one is sent.
    pub effort: Option<Effort>,
    /// Whether adaptive thinking is asked for.
    pub thinking: bool,
    /// `max_tokens` while the budget has room.
    pub max_tokens: u64,
}

/// Everything that makes an agent what it is. A resumed agent uses the stored one, whatever the build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSpec {
    /// Its model.
    pub model: ModelChoice,
    /// Its system prompt, which may be empty.
    pub system: String,
    /// Its tools.
    pub tools: Vec<ToolSpec>,
    /// Its rights.
    pub permissions: Permissions,
    /// The subagents that it may start.
    pub subagents: Vec<AgentDefinition>,
    /// Its limit on tool-using turns.
    pub max_turns: Option<u32>,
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
    /// What the agent is, if it is new.
    pub spec: Arc<AgentSpec>,
    /// Its task, if it is new.
    pub prompt: Prompt,
    /// Whether its calls queue behind those of foreground agents.
    pub background: bool,
}
