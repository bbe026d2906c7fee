//! Which tools a session has, and which of them the model is shown at first.

use std::{collections::HashSet, path::Path, sync::Arc};

use fleet_mcp::McpClients;
use fleet_policy::{Call, Places, Policy, removes_tool};
use fleet_protocol::{
    AGENT_TOOL, AgentDefinition, Hook, HookEvent, Permissions, TEAM_TOOLS, ToolSpec,
    WEB_FETCH_TOOL, WEB_SEARCH_TOOL, canonical_tool_name,
};
use fleet_settings::Settings;
use fleet_shell::Shell;
use fleet_tools::{AskUserQuestion, Skill, SkillTool, Tool, Toolbox};
use fleet_web::{PrivateHosts, Proxies, WebFetch};
use serde_json::json;

use crate::{CustomTool, Error, Options};

/// MCP tools whose schemas take more than this are loaded through ToolSearch.
const MAX_UPFRONT_MCP_BYTES: usize = 20_000;

const MAX_NAME_BYTES: usize = 64;

pub(crate) struct Toolset {
    pub(crate) toolbox: Toolbox,
    pub(crate) shown: Vec<ToolSpec>,
    pub(crate) deferred: Vec<ToolSpec>,
    /// The tools whose wording comes from this build of Fleet and not from the user.
    pub(crate) built_in: Vec<String>,
}

pub(crate) struct Sources<'a> {
    pub(crate) options: &'a Options,
    pub(crate) settings: &'a Settings,
    pub(crate) permissions: &'a Permissions,
    pub(crate) subagents: &'a [AgentDefinition],
    pub(crate) leads_team: bool,
    pub(crate) mcp: &'a McpClients,
    pub(crate) shell: Shell,
    pub(crate) places: Places,
    pub(crate) proxies: Proxies,
}

impl Toolset {
    pub(crate) fn assemble(sources: Sources<'_>) -> Result<Self, Error> {
        let Sources {
            options,
            settings,
            permissions,
            subagents,
            leads_team,
            mcp,
            shell,
            places,
            proxies,
        } = sources;
        let fetch = web_fetch(settings, permissions, places, proxies)?;
        let mut toolbox = shell
            .tools()
            .into_iter()
            .chain([fetch])
            .fold(Toolbox::built_in().with_editing(), Toolbox::with);
        let mut shown = [toolbox.specs(), vec![fleet_agent::web_search_tool()]].concat();
        let built_in = shown.iter().map(|tool| tool.name.clone()).collect();
        if leads_team {
            shown.extend(fleet_agent::lead_tools(subagents));
        } else {
            shown.push(fleet_agent::agent_tool(subagents));
        }

        let skills =
            settings.skills.iter().filter(|skill| skill.model_may_invoke).map(|skill| Skill {
                name: skill.name.clone(),
                description: skill.description.clone(),
                body: skill.body.clone(),
                folder: skill.folder.clone(),
            });
        let skills: Vec<_> = skills.collect();
        let mut optional: Vec<Arc<dyn Tool>> = Vec::new();
        optional.extend((!skills.is_empty()).then(|| Arc::new(SkillTool::new(skills)) as _));
        optional.extend(options.can_use_tool.is_some().then(|| Arc::new(AskUserQuestion) as _));
        shown.extend(optional.iter().map(|tool| tool.spec()));
        let reserved: HashSet<_> = shown.iter().map(|tool| tool.name.clone()).collect();
        if let Some(list) = &options.tools {
            let list = fleet_policy::parse_rules(&list.join(","))?;
            shown.retain(|tool| {
                list.iter().any(|name| {
                    name == "default" || canonical_tool_name(name) == owner_of(&tool.name)
                })
            });
        }

        check_names(&options.custom_tools, reserved)?;
        let answer =
            options.output_schema.as_ref().map(CustomTool::structured_output).transpose()?;
        let custom: Vec<Arc<dyn Tool>> = options
            .custom_tools
            .iter()
            .cloned()
            .chain(answer)
            .map(|tool| Arc::new(tool) as _)
            .collect();
        shown.extend(custom.iter().map(|tool| tool.spec()));
        let mut deferred: Vec<_> = mcp.tools().iter().map(|tool| tool.spec()).collect();
        toolbox =
            mcp.tools().into_iter().chain(optional).chain(custom).fold(toolbox, Toolbox::with);

        for tools in [&mut shown, &mut deferred] {
            tools.retain(|tool| {
                !removes_tool(&permissions.deny, &tool.name)
                    && !removes_tool(&permissions.deny, owner_of(&tool.name))
            });
        }
        deferred.retain(|tool| shown.iter().all(|other| other.name != tool.name));
        if json!(deferred).to_string().len() <= MAX_UPFRONT_MCP_BYTES {
            shown.append(&mut deferred);
        } else {
            shown.push(fleet_agent::tool_search_tool(&deferred));
        }
        Ok(Self { toolbox, shown, deferred, built_in })
    }

    /// A guard that misspells a tool guards nothing, so it is an error. Other names may be those of tools that only
    /// other programs have, and are worth a note when they were asked for.
    pub(crate) fn check_names_used(
        &self,
        options: &Options,
        permissions: &Permissions,
        hooks: &[Hook],
    ) -> Result<Option<String>, Error> {
        let mut known: Vec<_> = self.toolbox.specs().into_iter().map(|tool| tool.name).collect();
        known.extend([AGENT_TOOL, "Task", WEB_SEARCH_TOOL, "default"].map(str::to_owned));
        known.extend(TEAM_TOOLS.map(str::to_owned));
        let is_unknown = |name: &&str| known.iter().all(|tool| tool != name);
        let in_rules = permissions
            .deny
            .iter()
            .chain(&permissions.ask)
            .filter_map(|rule| rule.split('(').next());
        let in_hooks = hooks
            .iter()
            .filter(|hook| hook.event == HookEvent::PreToolUse)
            .flat_map(|hook| hook.matcher.split('|'));
        for name in in_rules.chain(in_hooks).filter(is_unknown) {
            if let Some(tool) = known.iter().find(|tool| tool.eq_ignore_ascii_case(name)) {
                return Err(Error::Option(format!(
                    "a rule or hook names `{name}`, which guards nothing; the tool is `{tool}`"
                )));
            }
        }
        let listed =
            fleet_policy::parse_rules(&options.tools.as_deref().unwrap_or_default().join(","))?;
        let missing: Vec<_> = listed.iter().map(String::as_str).filter(is_unknown).collect();
        Ok((!missing.is_empty())
            .then(|| format!("This session has no tool named {}.", missing.join(" or "))))
    }
}

/// The tools for background commands come and go with Bash, and a team's with Agent.
fn owner_of(tool: &str) -> &str {
    match tool {
        "BashOutput" | "KillShell" => "Bash",
        _ if TEAM_TOOLS.contains(&tool) => AGENT_TOOL,
        _ => tool,
    }
}

/// Permission rules know tools by name, so one that took a built-in's name would take its rights.
fn check_names(tools: &[CustomTool], mut taken: HashSet<String>) -> Result<(), Error> {
    taken.extend(
        ["Task", "Skill", "AskUserQuestion", "ToolSearch", "StructuredOutput"].map(str::to_owned),
    );
    taken.extend(TEAM_TOOLS.map(str::to_owned));
    for ToolSpec { name, input_schema, .. } in tools.iter().map(|tool| &tool.spec) {
        let cause = if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        {
            "a name has 1 to 64 letters, digits, `_` and `-`"
        } else if !taken.insert(name.clone()) {
            "another tool has that name"
        } else if input_schema["type"] != "object" {
            "its input must be a struct"
        } else {
            continue;
        };
        return Err(Error::Option(format!("custom tool `{name}`: {cause}")));
    }
    Ok(())
}

/// A redirect is followed only to an address that no deny rule covers.
fn web_fetch(
    settings: &Settings,
    permissions: &Permissions,
    places: Places,
    proxies: Proxies,
) -> Result<Arc<dyn Tool>, Error> {
    let policy = Policy::compile(permissions, places)?;
    let tool = ToolSpec {
        name: WEB_FETCH_TOOL.to_owned(),
        description: String::new(),
        input_schema: json!({}),
        read_only: true,
    };
    let allowed = move |url: &str| {
        let call = Call {
            tool: &tool,
            input: &json!({"url": url}),
            shell_cwd: Path::new("/"),
            resolve: &Path::to_owned,
            hook_says: None,
        };
        policy.denial(&call).is_none()
    };
    PrivateHosts::parse(&settings.web.private_hosts)
        .map_err(|error| Error::Option(error.to_string()))?;
    Ok(Arc::new(
        WebFetch::new(settings.web.private_hosts.clone(), Arc::new(allowed)).with_proxies(proxies),
    ))
}
