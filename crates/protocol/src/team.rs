//! A team: a lead, the named teammates that it starts, and what passes between them.

use serde::{Deserialize, Serialize};

/// The tool that sends a message within a team.
pub const SEND_MESSAGE_TOOL: &str = "SendMessage";

/// The tool that adds to a team's task list.
pub const TASK_CREATE_TOOL: &str = "TaskCreate";

/// The tool that shows a team's tasks and members.
pub const TASK_LIST_TOOL: &str = "TaskList";

/// The tool that shows one task.
pub const TASK_GET_TOOL: &str = "TaskGet";

/// The tool that claims or changes a task.
pub const TASK_UPDATE_TOOL: &str = "TaskUpdate";

/// The tools that only the members of a team have.
pub const TEAM_TOOLS: [&str; 5] =
    [SEND_MESSAGE_TOOL, TASK_CREATE_TOOL, TASK_LIST_TOOL, TASK_GET_TOOL, TASK_UPDATE_TOOL];

/// An agent's part in a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TeamRole {
    /// The root. Its journal holds the roster and the task list, and every message passes through it.
    Lead,
    /// A named background subagent of the lead, which waits for messages when it has answered.
    Teammate,
}
