//! The TodoWrite tool: an agent's task list, which lives in its memory.

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::limits::{MAX_TODO_BYTES, MAX_TODOS};
use crate::tool::{failure, object_schema};
use crate::{Tool, ToolContext, parse_input};

const MEMORY_KEY: &str = "todos";

/// Replaces the task list.
pub(crate) struct TodoWrite;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    todos: Vec<Todo>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Todo {
    content: String,
    status: Status,
    active_form: String,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

#[async_trait]
impl Tool for TodoWrite {
    fn spec(&self) -> ToolSpec {
        let todo = object_schema(
            json!({
                "content": {"type": "string", "description": "Such as: Run tests"},
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
                "activeForm": {"type": "string", "description": "Such as: Running tests"},
            }),
            &["content", "status", "activeForm"],
        );
        ToolSpec {
            name: "TodoWrite".into(),
            description:
                "Track work of several steps for the user. Send the whole list each time, \
                          as steps start and finish."
                    .into(),
            input_schema: object_schema(
                json!({"todos": {"type": "array", "items": todo}}),
                &["todos"],
            ),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        write(input, context).unwrap_or_else(|failed| failed)
    }
}

fn write(input: Value, context: &ToolContext) -> Result<ToolOutput, ToolOutput> {
    let Input { todos } = parse_input(input)?;
    if todos.len() > MAX_TODOS {
        return Err(failure(&format!("The list can have at most {MAX_TODOS} todos.")));
    }
    let is_unfit = |text: &String| text.trim().is_empty() || text.len() > MAX_TODO_BYTES;
    if let Some(at) =
        todos.iter().position(|todo| is_unfit(&todo.content) || is_unfit(&todo.active_form))
    {
        return Err(failure(&format!(
            "`todos[{at}]` needs a `content` and an `activeForm` of 1 to {MAX_TODO_BYTES} bytes."
        )));
    }
    let done = todos.iter().filter(|todo| todo.status == Status::Completed).count();
    let old = context.memory.get(MEMORY_KEY).cloned().unwrap_or_else(|| json!([]));
    Ok(ToolOutput::ok(format!("List saved: {done} of {} completed.", todos.len()))
        .with_data(json!({"oldTodos": old, "newTodos": todos}))
        .remembering(MEMORY_KEY, json!(todos)))
}
