//! The flags of `fleet -p`, which are also those that the official SDKs pass.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use fleet_sdk::{
    Config, Effort, Money, Options, PermissionMode, Sandbox, Session, Thinking, Variables,
    parse_agents,
};
use serde_json::Value;

use crate::sandbox_flags::{SandboxFlags, SandboxKind};

/// A beta that every current model has without being asked.
const NEEDLESS_BETA: &str = "context-1m-2025-08-07";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum OutputFormat {
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum InputFormat {
    Text,
    StreamJson,
}

#[derive(Args)]
pub(crate) struct AgentFlags {
    /// Run one agent on PROMPT and print its result
    #[arg(short, long)]
    print: bool,
    /// What to do; read from standard input if absent
    pub(super) prompt: Option<String>,
    /// Print the version
    #[arg(short, long, short_alias = 'V')]
    pub(super) version: bool,

    /// How to print the result
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = "Input and output")]
    pub(super) output_format: OutputFormat,
    /// stream-json speaks the Agent SDKs' protocol on standard input
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = "Input and output")]
    pub(super) input_format: InputFormat,
    /// With the json format, print every message and not only the result
    #[arg(long, help_heading = "Input and output")]
    pub(super) verbose: bool,
    /// With the stream-json format, print each event of each reply too
    #[arg(long, help_heading = "Input and output")]
    include_partial_messages: bool,
    /// A JSON Schema that the answer must match
    #[arg(long, value_name = "JSON", help_heading = "Input and output")]
    json_schema: Option<String>,

    /// A model's id, or one of opus, sonnet, haiku, fable [default: opus]
    #[arg(long, help_heading = "Model")]
    model: Option<String>,
    /// The model to switch to when that one stays overloaded
    #[arg(long, value_name = "MODEL", help_heading = "Model")]
    fallback_model: Option<String>,
    /// How hard the model works: low, medium, high, xhigh or max
    #[arg(long, help_heading = "Model")]
    effort: Option<Effort>,
    /// adaptive or disabled; refused if the model cannot do so
    #[arg(long, help_heading = "Model")]
    thinking: Option<Thinking>,
    /// Use this system prompt instead of Fleet's
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Model")]
    system_prompt: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "system_prompt", help_heading = "Model")]
    system_prompt_file: Option<PathBuf>,
    /// Add this to the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Model")]
    append_system_prompt: Option<String>,

    /// The most that the run may spend, subagents included
    #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true, help_heading = "Limits")]
    max_budget_usd: Option<Money>,
    /// How many replies may use tools
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_turns: Option<u32>,

    /// Rules that approve tool calls in advance, such as "Edit,Bash(npm *)"
    #[arg(long = "allowedTools", alias = "allowed-tools", value_name = "RULES", num_args = 1.., help_heading = "Tools")]
    allowed_tools: Vec<String>,
    /// Rules for calls that never run
    #[arg(long = "disallowedTools", alias = "disallowed-tools", value_name = "RULES", num_args = 1.., help_heading = "Tools")]
    disallowed_tools: Vec<String>,
    /// The built-in tools to offer [default: all]
    #[arg(long, value_name = "NAMES", num_args = 1.., help_heading = "Tools")]
    tools: Option<Vec<String>>,
    /// default, acceptEdits, dontAsk, plan or bypassPermissions
    #[arg(long, value_name = "MODE", help_heading = "Tools")]
    permission_mode: Option<String>,
    /// Whether each agent's tools run in a container [default: docker under bypassPermissions]
    #[arg(long, value_name = "KIND", help_heading = "Tools")]
    sandbox: Option<SandboxKind>,
    /// A folder that counts as part of the workspace
    #[arg(long, value_name = "DIR", help_heading = "Tools")]
    add_dir: Vec<PathBuf>,
    /// Subagents, as a JSON object
    #[arg(long, value_name = "JSON", help_heading = "Tools")]
    agents: Option<String>,
    /// Let the agent start teammates, which exchange messages and share a task list
    #[arg(long, help_heading = "Tools")]
    agent_teams: bool,
    /// MCP servers, as JSON or a path
    #[arg(long, value_name = "JSON|FILE", help_heading = "Tools")]
    mcp_config: Vec<String>,
    /// Ignore the MCP servers in settings files
    #[arg(long, help_heading = "Tools")]
    strict_mcp_config: bool,

    /// Which of user, project and local to load [default: user, and the project's deny rules]
    #[arg(long, value_name = "SOURCES", help_heading = "Settings")]
    setting_sources: Option<String>,
    /// More settings, as JSON or a path
    #[arg(long, value_name = "JSON|FILE", help_heading = "Settings")]
    settings: Vec<String>,

    /// Go on with the session that has this id
    #[arg(short, long, value_name = "ID", help_heading = "Sessions")]
    resume: Option<String>,
    /// Go on with the latest session in this folder
    #[arg(short = 'c', long = "continue", help_heading = "Sessions")]
    continue_latest: bool,
    /// Go on in a copy of that session
    #[arg(long, help_heading = "Sessions")]
    fork_session: bool,
    /// The id for a new session or a fork
    #[arg(long, value_name = "UUID", help_heading = "Sessions")]
    session_id: Option<String>,
    /// Delete the journals at the end
    #[arg(long, conflicts_with_all = ["resume", "continue_latest"], help_heading = "Sessions")]
    pub(super) no_session_persistence: bool,

    #[command(flatten)]
    sdk: SdkFlags,
    #[command(flatten)]
    sandbox_flags: SandboxFlags,
}

/// Flags that only the SDKs pass. Those that start with `_` are cosmetic, and are ignored.
#[derive(Args)]
struct SdkFlags {
    #[arg(long, hide = true)]
    permission_prompt_tool: Option<String>,
    #[arg(long, hide = true, value_parser = ["host", "none"])]
    permission_prompts: Option<String>,
    #[arg(long, hide = true)]
    dangerously_skip_permissions: bool,
    #[arg(long, hide = true)]
    max_thinking_tokens: Option<u64>,
    #[arg(long, hide = true, value_delimiter = ',')]
    betas: Vec<String>,

    #[arg(long, hide = true)]
    task_budget: Option<String>,
    #[arg(long, hide = true)]
    agent: Option<String>,
    #[arg(long, hide = true)]
    resume_session_at: Option<String>,
    #[arg(long, hide = true)]
    resume_drops_turn: Option<String>,
    #[arg(long, hide = true)]
    session_mirror: bool,
    #[arg(long, hide = true)]
    plugin_dir: Option<String>,
    #[arg(long, hide = true)]
    plugin_dir_no_mcp: Option<String>,
    #[arg(long, hide = true)]
    managed_settings: Option<String>,
    #[arg(long, hide = true)]
    project_config_root: Option<String>,

    #[arg(long = "allow-dangerously-skip-permissions", hide = true)]
    _allow_skip: bool,
    #[arg(long = "await-initialize", hide = true)]
    _await_initialize: bool,
    #[arg(long = "initialize-fields", hide = true)]
    _initialize_fields: Option<String>,
    #[arg(long = "include-hook-events", hide = true)]
    _hook_events: bool,
    #[arg(long = "thinking-display", hide = true)]
    _thinking_display: Option<String>,
    #[arg(long = "debug", alias = "debug-to-stderr", hide = true)]
    _debug: bool,
    #[arg(long = "debug-file", hide = true)]
    _debug_file: Option<String>,
}

impl SdkFlags {
    /// Ignoring any of these would loosen a guard or change the result.
    fn refuse_unimplemented(&self) -> anyhow::Result<()> {
        let given = [
            ("--task-budget", self.task_budget.is_some()),
            ("--agent", self.agent.is_some()),
            ("--resume-session-at", self.resume_session_at.is_some()),
            ("--resume-drops-turn", self.resume_drops_turn.is_some()),
            ("--session-mirror", self.session_mirror),
            ("--plugin-dir", self.plugin_dir.is_some()),
            ("--plugin-dir-no-mcp", self.plugin_dir_no_mcp.is_some()),
            ("--managed-settings", self.managed_settings.is_some()),
            ("--project-config-root", self.project_config_root.is_some()),
            ("--betas", self.betas.iter().any(|beta| !beta.is_empty() && beta != NEEDLESS_BETA)),
            (
                "--permission-prompt-tool",
                self.permission_prompt_tool.as_ref().is_some_and(|tool| tool != "stdio"),
            ),
        ];
        given
            .iter()
            .find(|(_, is_given)| *is_given)
            .map_or(Ok(()), |(flag, _)| bail!("Fleet does not implement {flag}; leave it out"))
    }
}

fn json_flag(flag: &str, text: Option<&String>) -> anyhow::Result<Option<Value>> {
    text.map(|text| {
        serde_json::from_str(text).map_err(|error| anyhow!("{flag} is not JSON: {error}"))
    })
    .transpose()
}

impl AgentFlags {
    pub(super) fn asks_the_host(&self) -> bool {
        let prompts = self.sdk.permission_prompts.as_deref();
        prompts == Some("host") || (prompts.is_none() && self.sdk.permission_prompt_tool.is_some())
    }

    pub(super) fn options(&self, state_dir: Option<&Path>) -> anyhow::Result<Options> {
        let streams = self.input_format == InputFormat::StreamJson;
        ensure!(self.print || streams, "add -p to run an agent, or see `fleet --help`");
        ensure!(
            !streams || self.output_format == OutputFormat::StreamJson,
            "--input-format stream-json needs --output-format stream-json"
        );
        ensure!(
            !streams || self.prompt.is_none(),
            "with --input-format stream-json, prompts come on standard input"
        );
        ensure!(
            self.settings.len() < 2,
            "give --settings once; a second would take the first one's rules away"
        );
        self.sdk.refuse_unimplemented()?;
        let from_file = |file: &PathBuf| {
            fleet_settings::read_text_file(file)
                .map_err(|cause| anyhow!("{}: {cause}", file.display()))
        };
        let sources = |list: &String| {
            let parsed = list
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::parse)
                .collect::<Result<Vec<_>, _>>();
            parsed.map_err(|error| anyhow!("--setting-sources: {error}"))
        };
        let with_state_dir = |folder: &Path| {
            let variables = std::env::vars_os().chain([("FLEET_STATE_DIR".into(), folder.into())]);
            Config::from_variables(variables.collect::<Variables>())
        };
        // Parsed here, so that a mode that Fleet lacks reaches an SDK's user as a result.
        let mode = self.permission_mode.as_deref().map(str::parse::<PermissionMode>).transpose();
        let mode = mode.map_err(|error| anyhow!("--permission-mode: {error}"))?;
        let non_empty = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        Ok(Options {
            model: non_empty(&self.model),
            fallback_model: non_empty(&self.fallback_model),
            effort: self.effort,
            thinking: self.thinking.or(self.sdk.max_thinking_tokens.map(|tokens| match tokens {
                0 => Thinking::Disabled,
                _ => Thinking::Adaptive,
            })),
            max_turns: self.max_turns,
            max_budget_usd: self.max_budget_usd,
            system_prompt: self
                .system_prompt_file
                .as_ref()
                .map(from_file)
                .transpose()?
                .or(self.system_prompt.clone()),
            append_system_prompt: non_empty(&self.append_system_prompt),
            output_schema: json_flag("--json-schema", self.json_schema.as_ref())?,
            tools: self.tools.clone(),
            allowed_tools: self.allowed_tools.clone(),
            disallowed_tools: self.disallowed_tools.clone(),
            permission_mode: mode.or(self
                .sdk
                .dangerously_skip_permissions
                .then_some(PermissionMode::BypassPermissions)),
            sandbox: self.sandbox.map(|kind| match kind {
                SandboxKind::Docker => Sandbox::Docker,
                SandboxKind::None => Sandbox::None,
            }),
            sandbox_options: self.sandbox_flags.options(),
            agents: json_flag("--agents", self.agents.as_ref())?
                .as_ref()
                .map(parse_agents)
                .transpose()?
                .unwrap_or_default(),
            agent_teams: self.agent_teams,
            mcp_configs: self.mcp_config.clone(),
            strict_mcp_config: self.strict_mcp_config,
            add_dirs: self.add_dir.clone(),
            setting_sources: self.setting_sources.as_ref().map(sources).transpose()?,
            settings: self.settings.first().cloned(),
            session: match &self.resume {
                Some(id) => Session::Resume(id.clone()),
                None if self.continue_latest => Session::Continue,
                None => Session::New,
            },
            fork_session: self.fork_session,
            session_id: self.session_id.clone(),
            include_partial_messages: self.include_partial_messages,
            config: state_dir.map(with_state_dir).transpose()?,
            ..Options::default()
        })
    }
}
