//! What a submitter can choose about a run.

use std::{collections::BTreeMap, ops::Not, path::PathBuf};

use fleet_protocol::{Effort, PermissionMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Dollars;

/// The Agent SDK's options, by its names, and Fleet's own. Any other name is refused.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RunOptions {
    /// A model's id or alias.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The model to switch to when that one stays overloaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_model: Option<String>,
    /// `low`, `medium`, `high`, `xhigh` or `max`.
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// Whether the model thinks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<ThinkingOption>,
    /// How many replies to one prompt may use tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// The most that the run may spend, subagents included. A run that is taken up again may spend as much again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_budget_usd: Option<Dollars>,
    /// Takes the place of Fleet's system prompt, or adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<SystemPrompt>,
    /// Follows the system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub append_system_prompt: Option<String>,
    /// A schema that the answer must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_format: Option<OutputFormat>,
    /// Which built-in tools the model is offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Rules that approve calls in advance.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    /// Rules for calls that never run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disallowed_tools: Vec<String>,
    /// `default`, `acceptEdits`, `dontAsk`, `plan` or `bypassPermissions`.
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<PermissionMode>,
    /// The SDK demands this beside `bypassPermissions`. It changes nothing here.
    #[serde(skip_serializing_if = "Not::not")]
    pub allow_dangerously_skip_permissions: bool,
    /// Whether a call that needs approval waits at `/v1/approvals`, for up to an hour. Otherwise it is denied.
    #[serde(skip_serializing_if = "Not::not")]
    pub ask_for_approval: bool,
    /// `docker` gives each agent a container, as `bypassPermissions` does unless this is `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// Subagents, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Value>,
    /// Whether the agent may lead a team.
    #[serde(skip_serializing_if = "Not::not")]
    pub agent_teams: bool,
    /// Command hooks, as in a settings file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooks: Option<Value>,
    /// MCP servers, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_servers: Option<Value>,
    /// Variables for commands, hooks and MCP servers. They are stored with the run.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The repository to work on a copy of. With neither this nor `cwd`, the workspace starts empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<Repository>,
    /// A folder that every worker has, to work in directly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// More such folders.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub additional_directories: Vec<PathBuf>,
    /// `["project"]` loads the workspace's CLAUDE.md, agents, skills and rules. By default only its deny rules load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting_sources: Option<Vec<String>>,
    /// Which of its skills to offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    /// Whether the events include each event of each reply. These are live only, and are not sent again.
    #[serde(skip_serializing_if = "Not::not")]
    pub include_partial_messages: bool,
    /// Whether the events include the prose of foreground subagents.
    #[serde(skip_serializing_if = "Not::not")]
    pub forward_subagent_text: bool,
}

impl RunOptions {
    /// Whether the run asks for containers, in which its commands need no leave from the operator.
    pub fn is_sandboxed(&self) -> bool {
        let is_implied = self.permission_mode == Some(PermissionMode::BypassPermissions);
        self.sandbox.as_deref().map_or(is_implied, |kind| kind == "docker")
    }
}

/// Whether the model thinks.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum ThinkingOption {
    /// When it sees fit.
    Adaptive,
    /// Never.
    Disabled,
}

/// A system prompt.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text, or an object with `preset` and perhaps `append`")]
pub enum SystemPrompt {
    /// The whole of it.
    Text(String),
    /// Fleet's own.
    Preset {
        /// Any preset's name means Fleet's own.
        preset: String,
        /// What follows it.
        append: Option<String>,
    },
}

/// The form of the answer.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum OutputFormat {
    /// JSON.
    JsonSchema {
        /// The schema that it must match.
        schema: Value,
    },
}

/// A repository at a commit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repository {
    /// Where workers fetch it from.
    pub url: String,
    /// A branch, tag or commit, resolved once when the run starts. The remote's HEAD by default.
    #[serde(rename = "ref", default)]
    pub reference: Option<String>,
}

/// The name of a repository's budget scope, which every spelling of its URL shares: `host/owner/name`.
pub fn repository_name(url: &str) -> String {
    let (has_scheme, rest) = url.split_once("://").map_or((false, url), |(_, rest)| (true, rest));
    let rest = if has_scheme { rest.to_owned() } else { rest.replacen(':', "/", 1) };
    let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next());
    let parts = host.into_iter().chain(path.split('/')).filter(|part| !matches!(*part, "" | "."));
    let name = parts.collect::<Vec<_>>().join("/").to_lowercase();
    name.trim_end_matches(".git").trim_end_matches('/').to_owned()
}

#[test]
fn every_spelling_of_a_repository_has_one_name() {
    for url in [
        "https://Example.com/Team/app.git",
        "https://bot@example.com:443/team//./app/",
        "git@example.com:team/app.git",
        "ssh://git@example.com:22/team/app/.git",
        "example.com/team/app",
    ] {
        assert_eq!(repository_name(url), "example.com/team/app", "{url}");
    }
}

/// During an upgrade an older worker reads what a newer server stored, and must refuse only the options that were chosen.
#[test]
fn options_that_were_not_chosen_are_not_written() {
    assert_eq!(serde_json::json!(RunOptions::default()), serde_json::json!({}));
}
