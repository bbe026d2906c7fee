//! The library's part in a run that was submitted to a fleet: its options become an agent, and its journals messages.

mod cursor;
mod story;

use std::{path::Path, sync::Arc, time::Duration};

pub use cursor::Cursor;
use fleet_api::{Leave, OutputFormat, RunOptions, SystemPrompt, ThinkingOption};
use fleet_budget::{Catalog, Spend};
use fleet_mcp::McpClients;
use fleet_policy::parse_rules;
use fleet_protocol::{AgentId, AgentSpec, Ending, HookEvent, Money, Outcome, Prompt, Thinking};
use fleet_runtime::{Approver, Config, Host};
use fleet_settings::{SettingSource, Settings};
use serde_json::json;
pub use story::{Account, Story};

use crate::{
    Body, CustomTool, Error, Message, Options, RunResult, Sandbox, UserPrompt, models,
    resume::Past,
    setup::{self, Equipment},
};

/// These run outside any agent's journal, so a run that moved between workers could run them twice.
const SESSION_EVENTS: [HookEvent; 3] =
    [HookEvent::SessionStart, HookEvent::UserPromptSubmit, HookEvent::SessionEnd];

fn options_of(given: &RunOptions) -> Result<Options, Error> {
    let (system_prompt, appended) = match given.system_prompt.clone() {
        Some(SystemPrompt::Text(text)) => (Some(text), None),
        Some(SystemPrompt::Preset { append, .. }) => (None, append),
        None => (None, None),
    };
    let appended = appended.into_iter().chain(given.append_system_prompt.clone());
    let source = |name: &String| match name.parse() {
        Ok(source @ (SettingSource::Project | SettingSource::Local)) => Ok(source),
        _ => Err(Error::Option(format!("settingSources takes project and local, not `{name}`"))),
    };
    let sources = |names: &Vec<String>| names.iter().map(source).collect::<Result<_, _>>();
    Ok(Options {
        model: given.model.clone(),
        fallback_model: given.fallback_model.clone(),
        effort: given.effort,
        thinking: given.thinking.map(|thinking| match thinking {
            ThinkingOption::Adaptive => Thinking::Adaptive,
            ThinkingOption::Disabled => Thinking::Disabled,
        }),
        max_turns: given.max_turns,
        system_prompt,
        append_system_prompt: appended.reduce(|first, second| format!("{first}\n\n{second}")),
        output_schema: given
            .output_format
            .clone()
            .map(|OutputFormat::JsonSchema { schema }| schema),
        tools: given.tools.clone(),
        allowed_tools: given.allowed_tools.clone(),
        disallowed_tools: given.disallowed_tools.clone(),
        permission_mode: given.permission_mode,
        sandbox: match given.sandbox.as_deref() {
            None => None,
            Some("docker") => Some(Sandbox::Docker),
            Some("none") => Some(Sandbox::None),
            Some(other) => return Err(Error::Option(format!("there is no `{other}` sandbox"))),
        },
        agents: given.agents.as_ref().map_or(Ok(Vec::new()), fleet_settings::parse_agents)?,
        agent_teams: given.agent_teams,
        mcp_configs: given
            .mcp_servers
            .iter()
            .map(|it| json!({"mcpServers": it}).to_string())
            .collect(),
        add_dirs: given.additional_directories.clone(),
        env: given.env.clone(),
        setting_sources: given.setting_sources.as_ref().map(sources).transpose()?,
        skills: given.skills.clone(),
        settings: given.hooks.as_ref().map(|hooks| json!({"hooks": hooks}).to_string()),
        ..Options::default()
    })
}

fn settings_in(folder: &Path, options: &Options, toml: Option<&Path>) -> Result<Settings, Error> {
    setup::load_settings(options, folder, toml, None)
}

fn refuse_session_hooks(settings: &Settings) -> Result<(), Error> {
    match settings.hooks.iter().find(|hook| SESSION_EVENTS.contains(&hook.event)) {
        Some(hook) => Err(Error::Option(format!("a fleet does not run {} hooks", hook.event))),
        None => Ok(()),
    }
}

/// Refuses a prompt that no run could take.
pub fn check_prompt(text: &str) -> Result<(), Error> {
    UserPrompt::from(text).checked()?.expand(&Settings::default()).map(drop)
}

/// Refuses the options that would fail on any worker, with any workspace.
pub fn check(given: &RunOptions, catalog: &Arc<Catalog>) -> Result<(), Error> {
    let options = Options { setting_sources: Some(Vec::new()), ..options_of(given)? };
    // With no model named, the worker's settings choose.
    options.model.as_ref().map(|name| models::check_model(name, &options, catalog)).transpose()?;
    parse_rules(&options.allowed_tools.join(","))?;
    options.output_schema.as_ref().map(CustomTool::structured_output).transpose()?;
    refuse_session_hooks(&settings_in(Path::new("/"), &options, None)?)
}

/// Refuses a worker's own settings if every run would fail on them.
pub fn check_worker(config: &Config) -> Result<(), Error> {
    let options = Options { setting_sources: Some(Vec::new()), ..Options::default() };
    settings_in(Path::new("/"), &options, config.variables.fleet_toml()?.as_deref()).map(drop)
}

/// A run's agent and tools on one worker.
pub struct Outfit {
    /// The root agent.
    pub spec: AgentSpec,
    /// What all its agents here work with.
    pub host: Host,
    /// The limit by the settings files, for a run that named none.
    pub usual_budget: Option<Money>,
    settings: Settings,
    servers: McpClients,
}

impl Outfit {
    /// Sets a run up in `folder`, with no more rights on this host than the operator gave it.
    pub async fn new(
        given: &RunOptions,
        leave: &Leave,
        config: &Config,
        session: &AgentId,
        folder: &Path,
        approver: Option<Approver>,
    ) -> Result<Self, Error> {
        let (mut options, toml) = (options_of(given)?, config.variables.fleet_toml()?);
        options.can_use_tool = approver;
        if given.is_sandboxed() && !leave.commands {
            // Not left to be implied, which IS_SANDBOX on this worker would undo.
            options.sandbox = Some(Sandbox::Docker);
        }
        let is_contained = options.sandbox == Some(Sandbox::Docker);
        let (commands, hooks) = (leave.commands || is_contained, leave.hooks || is_contained);
        options.disallowed_tools.extend((!commands).then(|| "Bash".to_owned()));
        let sources = options.setting_sources.replace(Vec::new());
        let mut settings = settings_in(folder, &options, toml.as_deref())?;
        if given.repository.is_some() || given.cwd.is_some() {
            options.setting_sources = sources;
            // A repository's hooks run in the container, and the submitter's own were judged by the server.
            let leave = Leave { hooks, ..leave.clone() };
            settings =
                under_ceiling(settings_in(folder, &options, toml.as_deref())?, settings, &leave);
        }
        refuse_session_hooks(&settings)?;
        // A copy has another path on each worker, and a system prompt that named it would change with every move.
        let place = given.cwd.is_none().then_some("a workspace, to which relative paths lead");
        let past = Past::none(session.clone());
        let Equipment { spec, host, mcp, settings, .. } =
            setup::equip(&options, config, folder, settings, &past, place).await?;
        let host = Host { is_confined: !leave.commands, ..host };
        let usual_budget = settings.agent.max_budget_usd.filter(|_| given.max_budget_usd.is_none());
        Ok(Self { spec, host, usual_budget, settings, servers: mcp })
    }

    /// What setting up had to say.
    pub fn notes(&self) -> Vec<String> {
        [self.settings.notes.clone(), setup::mcp_notes(&self.servers)].concat()
    }

    /// A prompt, with its slash command expanded.
    pub fn prompt(&self, id: &str, text: &str) -> Result<Prompt, Error> {
        Ok(Prompt {
            id: id.to_owned(),
            ..UserPrompt::from(text).checked()?.expand(&self.settings)?
        })
    }
}

/// Takes from a workspace's settings whatever would reach further into the host than the submitter may.
fn under_ceiling(mut all: Settings, operators: Settings, leave: &Leave) -> Settings {
    let skipped = [
        ("hooks", !leave.hooks && !std::mem::take(&mut all.hooks).is_empty()),
        ("MCP servers", !leave.mcp_servers && !std::mem::take(&mut all.mcp_servers).is_empty()),
        ("variables", !leave.commands && !std::mem::take(&mut all.env).is_empty()),
        ("folders", !leave.commands && !std::mem::take(&mut all.directories).is_empty()),
    ];
    for (what, _) in skipped.into_iter().filter(|(_, is_skipped)| *is_skipped) {
        all.notes
            .push(format!("This fleet does not allow the {what} in the workspace's settings."));
    }
    Settings { web: operators.web, ..all }
}

/// The result of an attempt that left none of its own.
pub fn bare_result(session: &AgentId, ending: Ending, cost: Money) -> Message {
    let spend = Spend { confirmed: cost, ..Spend::default() };
    let result =
        RunResult::new(Outcome::bare(ending), false, &spend, &Catalog::default(), Duration::ZERO);
    Message::new(Body::Result(result.into()), session.as_str())
}
