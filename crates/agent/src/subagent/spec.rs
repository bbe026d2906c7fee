//! What a subagent is made of: its definition, and what it inherits from its parent.

use std::sync::Arc;

use fleet_budget::Catalog;
use fleet_policy::removes_tool as names_tool;
use fleet_protocol::{
    AGENT_TOOL, ASK_USER_TOOL, AgentDefinition, AgentSpec, Effort, Errand, ModelChoice,
    STRUCTURED_OUTPUT_TOOL, Sandboxing, Subagent, TEAM_TOOLS, TOOL_SEARCH_TOOL, TeamRole, Thinking,
    ToolSpec,
};

use super::{agent_tool, definition};
use crate::{team::wording, tool_search_tool, web};

/// An agent with this many ancestors cannot start subagents.
pub const MAX_DEPTH: u32 = 3;

/// Only the root answers the schema or talks to the user.
const ROOT_ONLY: [&str; 2] = [STRUCTURED_OUTPUT_TOOL, ASK_USER_TOOL];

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
        tokens.saturating_mul(catalog.context_window(&model.id)) / catalog.context_window(own_model)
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
