//! The team's tools as the model sees them.

use fleet_protocol::{
    AgentDefinition, SEND_MESSAGE_TOOL, TASK_CREATE_TOOL, TASK_GET_TOOL, TASK_LIST_TOOL,
    TASK_UPDATE_TOOL, ToolSpec,
};
use serde_json::{Value, json};

use crate::agent_tool;

/// The tools of a team's lead: an Agent tool that can start teammates, and those that its teammates get too.
pub fn lead_tools(definitions: &[AgentDefinition]) -> Vec<ToolSpec> {
    let mut agent = agent_tool(definitions);
    agent.input_schema["properties"]["name"] = text(
        "Makes it a teammate with this name, in lower case. It works in the background, shares the task list, exchanges \
         messages, and keeps its context while it is idle. Name one only if the work needs that",
    );
    let (id, ids) = (text("Such as 1"), json!({"type": "array", "items": {"type": "string"}}));
    vec![
        agent,
        tool(
            SEND_MESSAGE_TOOL,
            "Sends a message within your team, and wakes a recipient that is idle. Any reply is added to this \
             conversation. To wait for one, end your reply; never poll.",
            json!({"to": text("A teammate's name, lead, or * for everyone else"), "message": {"type": "string"}}),
            &["to", "message"],
        ),
        tool(
            TASK_CREATE_TOOL,
            "Adds a task to the team's list, and returns its id. It wakes nobody.",
            json!({"subject": text("One line"), "description": text("All that its owner needs"), "blockedBy": ids}),
            &["subject"],
        ),
        tool(TASK_LIST_TOOL, "Lists the team's tasks and teammates.", json!({}), &[]),
        tool(TASK_GET_TOOL, "Shows one task in full.", json!({"taskId": id}), &["taskId"]),
        tool(
            TASK_UPDATE_TOOL,
            "Changes a task. Claim one by setting it in_progress before you work on it: that fails if someone else has it \
             or it is blocked. Only its owner and the lead can change a claimed task.",
            json!({
                "taskId": id,
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed", "deleted"]},
                "owner": text("A name, or empty to give the task up. Only the lead assigns to others, who are told"),
                "subject": {"type": "string"},
                "description": {"type": "string"},
                "addBlockedBy": ids,
            }),
            &["taskId"],
        ),
    ]
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        input_schema: json!({"type": "object", "properties": properties, "required": required}),
        // They change only journals, so after a crash the loop knows whether a call took effect.
        read_only: true,
    }
}
