//! The Agent tool: what a subagent is made of, and what its parent is told.

use std::sync::Arc;

use fleet_budget::Catalog;
use fleet_protocol::{
    AGENT_TOOL, AgentDefinition, AgentId, AgentSpec, Effort, Ending, Outcome, Subagent, ToolCall,
    ToolOutput, ToolSpec, canonical_tool_name,
};
use serde::Deserialize;
use serde_json::json;

/// An agent with this many ancestors cannot start subagents.
pub const MAX_DEPTH: u32 = 3;

/// The most unfinished subagents of one agent.
pub const MAX_OPEN_SUBAGENTS: usize = 256;

const GENERAL_PURPOSE: &str = "general-purpose";

/// The subagent that is used when the model names none.
pub fn general_purpose() -> AgentDefinition {
    AgentDefinition {
        name: GENERAL_PURPOSE.to_owned(),
        description: "Any self-contained task, with the same tools as you.".to_owned(),
        prompt: "Another agent has handed you one task. Do it with the tools that you have; nobody can answer \
                 questions. Only your last message goes back, so make it a complete and concise report: what you \
                 found or did, with paths and line numbers, and what you could not establish."
            .to_owned(),
        ..AgentDefinition::default()
    }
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
                "model": {"type": "string", "enum": ["sonnet", "opus", "haiku", "fable"], "description": "Default: yours"},
                "effort": {"type": "string", "enum": ["low", "medium", "high", "xhigh", "max"]},
                "run_in_background": {"type": "boolean", "description": "Carry on now; the report arrives later"},
            },
            "required": ["description", "prompt"],
            "additionalProperties": false,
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
}

/// Reads a call of the Agent tool.
pub(crate) fn requested(call: &ToolCall, agent: AgentId) -> Result<Subagent, String> {
    let arguments =
        Arguments::deserialize(&call.input).map_err(|error| format!("Bad input: {error}."))?;
    if arguments.prompt.trim().is_empty() {
        return Err("Bad input: `prompt` is empty.".to_owned());
    }
    Ok(Subagent {
        agent,
        call: call.id.clone(),
        kind: arguments.subagent_type.unwrap_or_else(|| GENERAL_PURPOSE.to_owned()),
        description: arguments.description,
        prompt: arguments.prompt,
        model: arguments.model,
        effort: arguments.effort,
        background: arguments.run_in_background.unwrap_or(false),
    })
}

/// A subagent gets its parent's permissions and some of its parent's tools, so it never has more rights.
pub(crate) fn spec_of(
    subagent: &Subagent,
    parent: &AgentSpec,
    catalog: &Catalog,
) -> Result<Arc<AgentSpec>, String> {
    let Some(definition) =
        parent.subagents.iter().find(|definition| definition.name == subagent.kind)
    else {
        let kinds: Vec<_> =
            parent.subagents.iter().map(|definition| definition.name.as_str()).collect();
        return Err(format!(
            "There is no subagent type `{}`. The types are: {}.",
            subagent.kind,
            kinds.join(", ")
        ));
    };
    let name = subagent.model.as_ref().or(definition.model.as_ref()).unwrap_or(&parent.model.id);
    let model = match subagent.effort.or(definition.effort) {
        Some(effort) => catalog.choose(name, Some(effort)),
        None => catalog.choose(name, parent.model.effort).or_else(|_| catalog.choose(name, None)),
    };
    let depth = parent.depth + 1;
    let offered = |tool: &&ToolSpec| {
        let listed =
            |names: &Vec<String>| names.iter().any(|name| canonical_tool_name(name) == tool.name);
        definition.tools.as_ref().is_none_or(listed)
            && (tool.name != AGENT_TOOL || depth < MAX_DEPTH)
    };
    Ok(Arc::new(AgentSpec {
        model: model.map_err(|error| error.to_string())?,
        system: definition.prompt.clone(),
        tools: parent.tools.iter().filter(offered).cloned().collect(),
        permissions: parent.permissions.clone(),
        subagents: parent.subagents.clone(),
        max_turns: definition.max_turns,
        max_retries: parent.max_retries,
        depth,
    }))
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
    report.with_data(json!({
        "status": if outcome.ending == Ending::Completed { "completed" } else { "failed" },
        "agentId": subagent.agent,
        "agentType": subagent.kind,
        "totalTokens": outcome.tally.usage.total(),
        "totalToolUseCount": outcome.tally.tool_uses,
    }))
}
