//! An entry in a team's task list.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::named_by_serde;

/// A task's number. It is written as text, and read from text or a number, as models send both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "Value")]
pub struct TaskId(pub u64);

impl fmt::Display for TaskId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl From<TaskId> for String {
    fn from(id: TaskId) -> Self {
        id.to_string()
    }
}

impl TryFrom<Value> for TaskId {
    type Error = &'static str;

    fn try_from(id: Value) -> Result<Self, Self::Error> {
        let number = id.as_u64().or_else(|| id.as_str()?.parse().ok());
        number.map(Self).ok_or("a task's id is a whole number")
    }
}

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// Nobody has begun it.
    Pending,
    /// Its owner is working on it.
    InProgress,
    /// It is done, and blocks no other.
    Completed,
    /// It has left the list.
    Deleted,
}

named_by_serde!(TaskStatus);

/// A task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TeamTask {
    /// Its number, which is never used again.
    pub id: TaskId,
    /// One line.
    pub subject: String,
    /// The rest.
    pub description: String,
    /// Every member that has written any of those two.
    pub authors: Vec<String>,
    /// How far it has come.
    pub status: TaskStatus,
    /// The member that has it.
    pub owner: Option<String>,
    /// The tasks that must be completed first.
    pub blocked_by: Vec<TaskId>,
}

/// The input of TaskUpdate. What is unset stays as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TaskChange {
    /// Which task.
    pub task_id: TaskId,
    /// Its new status.
    pub status: Option<TaskStatus>,
    /// Its new owner, or empty for none.
    pub owner: Option<String>,
    /// Its new subject.
    pub subject: Option<String>,
    /// Its new description.
    pub description: Option<String>,
    /// More tasks that must be completed first.
    #[serde(default)]
    pub add_blocked_by: Vec<TaskId>,
}
