//! The Agent tool: what a subagent is made of, and what its parent is told.

use std::sync::Arc;

use fleet_budget::Catalog;
use fleet_policy::removes_tool as names_tool;
use fleet_protocol::{
    AGENT_TOOL, ASK_USER_TOOL, AgentDefinition, AgentId, AgentSpec, Effort, Ending, Errand,
    ModelChoice, Outcome, STRUCTURED_OUTPUT_TOOL, Sandboxing, Subagent, TEAM_TOOLS,
    TOOL_SEARCH_TOOL, TeamRole, Thinking, ToolOutput, ToolSpec,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    team::{self, wording},
    tool_search_tool, web,
};

/// An agent with this many ancestors cannot start subagents.
pub const MAX_DEPTH: u32 = 3;

/// The most unfinished subagents of one agent.
pub const MAX_OPEN_SUBAGENTS: usize = 256;

const GENERAL_PURPOSE: &str = "general-purpose";

/// Only the root answers the schema or talks to the user.
const ROOT_ONLY: [&str; 2] = [STRUCTURED_OUTPUT_TOOL, ASK_USER_TOOL];

/// The subagents that every session has.
pub fn built_in_subagents() -> Vec<AgentDefinition> {
    let define = |name: &str, description: &str, task: &str, tools: Option<&[&str]>| {
        AgentDefinition {
            name: name.to_owned(),
            description: description.to_owned(),
            prompt: format!(
                "{task} Nobody can answer questions. Only your last message goes back to the agent that sent you, so make it \
             complete and concise, with paths and line numbers, and say what you could not establish."
            ),
            tools: tools.map(|tools| tools.iter().map(|tool| (*tool).to_owned()).collect()),
            ..AgentDefinition::default()
        }
    };
    let reading = Some(&["Read", "Glob", "Grep"][..]);
    vec![
        define(
            GENERAL_PURPOSE,
            "Any self-contained task, with your tools.",
            "Do the task that you are handed.",
            None,
        ),
        define(
            "Explore",
            "Finds things in the code. Read-only.",
            "Find what you are asked for in this code. Search broadly and under several names at once, then read only what matters.",
            reading,
        ),
        define(
            "Plan",
            "Designs a change. Read-only.",
            "Design the change that you are asked about. Study how the code does such things now, then give ordered steps, the \
             files that each touches, the risks, and how to test it.",
            reading,
        ),
    ]
}

/// The tool that offers these subagents.
pub fn agent_tool(definitions: &[AgentDefinition]) -> ToolSpec {
    let kinds: String =
        definitions.iter().map(|kind| format!("\n- {}: {}", kind.name, kind.description)).collect();
    ToolSpec {
        name: AGENT_TOOL.to_owned(),
        description: format!(
            "Hands a task to a subagent and returns its report. It sees none of this conversation, so the prompt must \
             hold all that it needs. Several calls in one reply run side by side. Types:{kinds}"
        ),
        input_schema: json!({
            "type": "object",
            "properties": {
                "description": {"type": "string", "description": "The task in a few words"},
                "prompt": {"type": "string", "description": "The whole task, and what to report"},
                "subagent_type": {"type": "string", "description": "Default: general-purpose"},
                "model": {"type": "string", "enum": ["sonnet", "opus", "haiku", "fable"]},
                "effort": {"type": "string", "enum": ["low", "medium", "high", "xhigh", "max"]},
                "run_in_background": {"type": "boolean", "description": "Carry on now; the report arrives later"},
                "isolation": {"type": "string", "enum": ["worktree"], "description": "Work on a copy, and return a patch"},
            },
            "required": ["description", "prompt"],
        }),
        // Starting one changes nothing: each of its own tool calls is judged by the same rules.
        read_only: true,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    description: String,
    prompt: String,
    subagent_type: Option<String>,
    model: Option<String>,
    effort: Option<Effort>,
    run_in_background: Option<bool>,
    isolation: Option<Isolation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    Worktree,
}

/// Fills in a subagent from a call of the Agent tool.
pub(crate) fn requested(
    mut input: Value,
    blank: Subagent,
    parent: &AgentSpec,
) -> Result<Subagent, String> {
    let is_lead = parent.team == Some(TeamRole::Lead);
    let name = if is_lead { team::take_name(&mut input)? } else { None };
    let Arguments {
        description,
        prompt,
        subagent_type,
        model,
        effort,
        run_in_background,
        isolation,
    } = Arguments::deserialize(&input).map_err(|error| format!("Bad input: {error}."))?;
    if prompt.trim().is_empty() {
        return Err("Bad input: `prompt` is empty.".to_owned());
    }
    let kind = subagent_type.unwrap_or_else(|| GENERAL_PURPOSE.to_owned());
    let background = run_in_background.unwrap_or(definition(&kind, parent)?.background);
    Ok(Subagent {
        errand: Errand::Task(kind),
        description,
        prompt,
        model,
        effort,
        background: background || name.is_some(),
        name,
        is_isolated: isolation.is_some(),
        ..blank
    })
}

fn definition<'a>(kind: &str, parent: &'a AgentSpec) -> Result<&'a AgentDefinition, String> {
    parent.subagents.iter().find(|definition| definition.name == kind).ok_or_else(|| {
        let kinds: Vec<_> =
            parent.subagents.iter().map(|definition| definition.name.as_str()).collect();
        format!("There is no subagent type `{kind}`. The types are: {}.", kinds.join(", "))
    })
}

/// An effort that was asked for must suit the model. One that is only inherited need not.
fn model_for(
    name: &str,
    asked: Option<Effort>,
    inherited: Option<Effort>,
    parent: &AgentSpec,
    catalog: &Catalog,
) -> Result<ModelChoice, String> {
    let chosen = match asked {
        Some(effort) => catalog.choose(name, Some(effort)),
        None => catalog.choose(name, inherited).or_else(|_| catalog.choose(name, None)),
    };
    chosen.map(|model| model.capped(parent.max_output_tokens)).map_err(|error| error.to_string())
}

/// A subagent gets its parent's permissions and hooks and some of its parent's tools, so it never has more rights.
pub(crate) fn spec_of(
    subagent: &Subagent,
    parent: &AgentSpec,
    catalog: &Catalog,
) -> Result<Arc<AgentSpec>, String> {
    let (depth, own_model) = (parent.depth + 1, &parent.model.id);
    let inherited = AgentSpec {
        max_retries: parent.max_retries,
        timeout_secs: parent.subagent_timeout_secs,
        depth,
        ..AgentSpec::default()
    };
    let helper = |system: &str, server_tool| {
        // A model that the catalog does not know may not take an effort.
        let model = model_for(
            own_model,
            None,
            catalog.price(own_model).ok().map(|_| Effort::Low),
            parent,
            catalog,
        )?;
        let (system, search_allowance) = (system.to_owned(), parent.search_allowance);
        Ok(Arc::new(AgentSpec {
            model,
            system,
            server_tool,
            search_allowance,
            max_turns: Some(0),
            ..inherited.clone()
        }))
    };
    let definition = match &subagent.errand {
        Errand::Task(kind) => definition(kind, parent)?,
        Errand::Search(tool) => return helper(web::SEARCHER, Some(tool.clone())),
        Errand::ReadPage(_) => return helper(web::READER, None),
    };
    let name = subagent.model.as_ref().or(definition.model.as_ref()).unwrap_or(own_model);
    let mut model = model_for(
        name,
        subagent.effort.or(definition.effort),
        parent.model.effort,
        parent,
        catalog,
    )?;
    if model.id == *own_model {
        model.thinking = parent.model.thinking;
    } else if parent.model.thinking == Some(Thinking::Disabled) {
        model.thinking = catalog.thinking(&model.id, Thinking::Disabled).or(model.thinking);
    }
    let mut permissions = parent.permissions.clone();
    permissions.ceiling = permissions.ceiling.into_iter().chain(definition.permission_mode).min();
    let team = subagent.name.as_ref().map(|_| TeamRole::Teammate);
    let (tools, deferred_tools) = tools_for(definition, parent, depth, team);
    let scaled = |tokens: u64| {
        tokens * catalog.context_window(&model.id) / catalog.context_window(own_model)
    };
    Ok(Arc::new(AgentSpec {
        compact_at: parent.compact_at.map(|tokens| scaled(tokens).min(tokens)),
        model,
        system: match team {
            Some(_) => format!("{}\n\n{}", definition.prompt, wording::BRIEFING),
            None => definition.prompt.clone(),
        },
        team,
        instructions: if definition.omit_instructions {
            Arc::default()
        } else {
            parent.instructions.clone()
        },
        tools,
        deferred_tools,
        permissions,
        sandbox: (parent.sandbox.map(|_| Sandboxing::Shared))
            .max(definition.sandbox)
            .max(subagent.is_isolated.then_some(Sandboxing::Worktree)),
        max_turns: definition.max_turns,
        timeout_secs: definition.timeout_secs.or(inherited.timeout_secs),
        kind: Some(definition.name.clone()),
        depth,
        ..parent.clone()
    }))
}

fn tools_for(
    definition: &AgentDefinition,
    parent: &AgentSpec,
    depth: u32,
    team: Option<TeamRole>,
) -> (Vec<ToolSpec>, Vec<ToolSpec>) {
    let offered = |tool: &&ToolSpec| {
        let name = tool.name.as_str();
        let is_listed = definition
            .tools
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name == "*") || names_tool(names, name));
        let is_barred = ROOT_ONLY.contains(&name)
            || name == TOOL_SEARCH_TOOL
            || (name == AGENT_TOOL && depth >= MAX_DEPTH);
        let is_wanted = if TEAM_TOOLS.contains(&name) { team.is_some() } else { is_listed };
        is_wanted && !is_barred && !names_tool(&definition.disallowed_tools, name)
    };
    let [mut tools, mut deferred] = [&parent.tools, &parent.deferred_tools]
        .map(|tools| tools.iter().filter(offered).cloned().collect::<Vec<_>>());
    // Only the lead starts teammates.
    if parent.team == Some(TeamRole::Lead)
        && let Some(tool) = tools.iter_mut().find(|tool| tool.name == AGENT_TOOL)
    {
        *tool = agent_tool(&parent.subagents);
    }
    // A tool that the definition spells out is one that the subagent is meant to use.
    tools.extend(
        deferred.extract_if(.., |tool| {
            definition.tools.iter().flatten().any(|name| *name == tool.name)
        }),
    );
    if !deferred.is_empty() {
        tools.push(tool_search_tool(&deferred));
    }
    (tools, deferred)
}

/// The immediate answer for a background subagent.
pub(crate) fn launched(agent: &AgentId) -> ToolOutput {
    ToolOutput::ok(
        "The subagent is running in the background, and its report will be added to this conversation. If you have \
         nothing else to do, end your reply: you will be woken when all your subagents have ended.",
    )
    .with_data(json!({"status": "async_launched", "agentId": agent}))
}

/// What the parent's model reads when a subagent ends. Anything short of an answer is an error.
pub(crate) fn report(subagent: &Subagent, outcome: &Outcome) -> ToolOutput {
    let mut report = match (&outcome.ending, outcome.text.as_str()) {
        (Ending::Completed, "") => ToolOutput::ok("The subagent finished without a report."),
        (Ending::Completed, text) => ToolOutput::ok(text),
        (ending, "") => ToolOutput::failed(ending.to_string()),
        (ending, text) => ToolOutput::failed(format!(
            "{ending}\nThe subagent did not finish. It last wrote:\n{text}"
        )),
    };
    if subagent.background {
        report.text = format!(
            "The background subagent {:?} has ended.\n{}",
            subagent.description, report.text
        );
    }
    report.with_data(match &subagent.errand {
        Errand::Task(kind) => json!({
            "status": if outcome.ending == Ending::Completed { "completed" } else { "failed" },
            "agentId": subagent.agent,
            "agentType": kind,
            "totalTokens": outcome.tally.usage.total(),
            "totalToolUseCount": outcome.tally.tool_uses,
        }),
        Errand::Search(_) => json!({"query": subagent.prompt}),
        Errand::ReadPage(facts) => facts.clone(),
    })
}
