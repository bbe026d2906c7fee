//! A team: a lead, the named teammates that it starts, and what passes between them.

use serde::{Deserialize, Serialize};

use crate::{Subagent, TaskChange, TaskId, TeamTask, ToolOutput};

/// The name that a team knows its lead by.
pub const LEAD: &str = "lead";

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

/// A call of a team's tool. Each is named after its tool, and reads that tool's input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all_fields = "camelCase")]
pub enum TeamRequest {
    /// Pass a message on.
    SendMessage {
        /// A member's name, or `*`.
        to: String,
        /// The text.
        message: String,
    },
    /// Add a task.
    TaskCreate {
        /// One line.
        subject: String,
        /// The rest.
        #[serde(default)]
        description: String,
        /// The tasks that must be completed first.
        #[serde(default)]
        blocked_by: Vec<TaskId>,
    },
    /// Show the tasks and the teammates.
    TaskList {},
    /// Show one task.
    TaskGet {
        /// Which.
        task_id: TaskId,
    },
    /// Claim or change a task.
    TaskUpdate(TaskChange),
}

/// Mail between a lead and one teammate. Its number makes a repeat harmless, so it is sent until it is acknowledged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope<T> {
    /// Counts from 1 in each direction.
    pub number: u64,
    /// How many envelopes the sender had recorded from the other side when it wrote this one.
    pub acknowledged: u64,
    /// What it holds.
    pub body: T,
}

/// What a teammate sends its lead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Post {
    /// The tool call with this id, which waits for a [`Letter::Answer`].
    Request(String, TeamRequest),
    /// It has nothing left to do. These are its last words, if it has worked since it last said so.
    Idle(Option<String>),
}

/// What a lead sends a teammate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Letter {
    /// Text for its model, already marked with its sender.
    Message(String),
    /// The answer to the request with this number.
    Answer(u64, ToolOutput),
}

/// Whose call a lead served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// Its own, with this id.
    Lead(String),
    /// That in a teammate's next envelope.
    Teammate {
        /// The teammate.
        name: String,
        /// As in the envelope.
        acknowledged: u64,
    },
}

/// Text for the models of some members.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TeamMessage {
    /// Their names.
    pub to: Vec<String>,
    /// What they read.
    pub text: String,
}

/// All that one request led to. It is one record, so a crash cannot leave a part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    /// The tool's result.
    pub answer: ToolOutput,
    /// The task that was made or changed, as it now is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TeamTask>,
    /// What others are told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<TeamMessage>,
}

/// Something that happened to a member of a team.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TeamEvent {
    /// The lead served a request.
    Served(Caller, Box<Service>),
    /// The lead took a teammate's next envelope, which says that it has nothing left to do.
    Idled {
        /// The teammate.
        name: String,
        /// As in the envelope.
        acknowledged: u64,
        /// What the lead's model is told.
        notice: Option<String>,
    },
    /// The lead is about to start a teammate of an earlier run again.
    Recalled(Subagent),
    /// The lead has given its last answer, and tells its idle teammates to end.
    Dismissed,
    /// A teammate is about to send this in its next envelope.
    Posted(Post),
    /// A teammate took its lead's next envelope.
    Received(Envelope<Letter>),
}
