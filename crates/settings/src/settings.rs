//! What is asked for, and what comes back.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use fleet_protocol::{
    AgentDefinition, Effort, Hook, McpServer, Money, PermissionMode, SandboxOptions, named_by_serde,
};
use serde::{Deserialize, Serialize};

/// A place that settings come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SettingSource {
    /// `~/.claude`.
    User,
    /// The files that a project shares.
    Project,
    /// The files that one person keeps in a project.
    Local,
}

named_by_serde!(SettingSource);

/// Where to look.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The folder that the agent works in. Relative paths start here.
    pub workspace: &'a Path,
    /// The user's home folder.
    pub home: Option<&'a Path>,
    /// What to load. If unset: the user's settings, and only the deny and ask rules of the project.
    pub sources: Option<&'a [SettingSource]>,
    /// `--settings`: JSON text or a path. It has the highest precedence.
    pub settings: Option<&'a str>,
    /// `--mcp-config`: each is JSON text or a path.
    pub mcp_configs: &'a [String],
    /// Whether only `mcp_configs` name servers.
    pub strict_mcp: bool,
    /// Whether to leave out the instructions in folders above the project, which are not the caller's to read.
    pub project_only: bool,
    /// The operator's file, which need not exist. It loads whatever the sources are.
    pub fleet_toml: Option<&'a Path>,
    /// Looks up `${VAR}` for MCP servers.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

/// Every source, merged. It has no `Debug`, as `env` may hold secrets.
#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    /// Rules that approve calls in advance.
    pub allow: Vec<String>,
    /// Rules for calls that always need approval.
    pub ask: Vec<String>,
    /// Rules for calls that never run.
    pub deny: Vec<String>,
    /// Canonical folders that count as part of the workspace.
    pub directories: Vec<PathBuf>,
    /// The mode to start in.
    pub mode: Option<PermissionMode>,
    /// Whether `bypassPermissions` must be refused.
    pub forbids_bypass: bool,
    /// Whether agents run in sandboxes, unless an option says otherwise.
    pub is_sandboxed: bool,
    /// What sandboxes are like. Only the operator's files have a say.
    pub sandbox: SandboxOptions,
    /// Command hooks.
    pub hooks: Vec<Hook>,
    /// Variables for tools, hooks and MCP servers only.
    pub env: BTreeMap<String, String>,
    /// Every instruction file, wrapped with its path and ready for the model. Empty if there is none.
    pub instructions: String,
    /// Subagents, by name.
    pub agents: Vec<AgentDefinition>,
    /// Skills, by name.
    pub skills: Vec<SkillFile>,
    /// Slash commands, by name.
    pub commands: Vec<CommandFile>,
    /// MCP servers.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// What applies where no flag or option says otherwise.
    pub agent: AgentDefaults,
    /// For WebFetch and WebSearch.
    pub web: WebSettings,
    /// Things to tell the user once, each in one line.
    pub notes: Vec<String>,
}

/// A `SKILL.md`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SkillFile {
    /// What it is invoked by.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// Its instructions.
    pub body: String,
    /// The canonical folder that holds it and the files that it names.
    pub folder: PathBuf,
    /// Whether the model may invoke it, and not only the user.
    pub model_may_invoke: bool,
}

/// A prompt that `/name` stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandFile {
    /// Its name, without the slash. `git/push.md` is `git:push`.
    pub name: String,
    /// What it does.
    pub description: String,
    /// What may follow its name. It may be empty.
    pub argument_hint: String,
    /// The prompt, with placeholders such as `$ARGUMENTS` as written.
    pub body: String,
}

/// The `[agent]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentDefaults {
    /// A model's id or alias.
    pub model: Option<String>,
    /// How hard it works.
    pub effort: Option<Effort>,
    /// The limit on tool-using turns.
    pub max_turns: Option<u32>,
    /// The limit on a run's spend.
    pub max_budget_usd: Option<Money>,
    /// How many seconds a subagent may run.
    pub subagent_timeout_secs: Option<u32>,
    /// Whether a model that has the choice thinks.
    pub thinks: Option<bool>,
}

/// The `[web]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WebSettings {
    /// Private hosts that WebFetch may reach.
    pub private_hosts: Vec<String>,
    /// What a web search holds on top of its tokens.
    pub search_allowance_usd: Option<Money>,
}

/// The `[review]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReviewDefaults {
    /// A model's id or alias.
    pub model: Option<String>,
    /// How hard it works.
    pub effort: Option<Effort>,
    /// The limit on a review's spend.
    pub max_budget_usd: Option<Money>,
    /// How many agents run at once.
    pub parallel: Option<usize>,
    /// A folder of reviewers' files, joined to the folder of the file that names it.
    pub reviewers_dir: Option<PathBuf>,
    /// The file's `[sandbox]` table, for verifiers that run tests.
    pub sandbox: SandboxOptions,
}
