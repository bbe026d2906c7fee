//! The Agent tool: what the model may ask for, and what it is told.

mod spec;

use fleet_protocol::{
    AGENT_TOOL, AgentDefinition, AgentId, AgentSpec, Effort, Ending, Errand, GENERAL_PURPOSE,
    Outcome, Subagent, TeamRole, ToolOutput, ToolSpec,
};
use serde::Deserialize;
use serde_json::{Value, json};
pub use spec::MAX_DEPTH;
pub(crate) use spec::spec_of;

use crate::team;

/// The most unfinished subagents of one agent.
pub const MAX_OPEN_SUBAGENTS: usize = 256;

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
