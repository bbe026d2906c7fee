//! Reading the input of a team's tools. Sizes are checked by the caller, so that no mail is larger than they allow.

use fleet_protocol::{TaskChange, TaskId, TeamRequest};
use serde::Deserialize;
use serde_json::{Value, json};

/// The longest message, and the longest description of a task.
pub(super) const MAX_TEXT_BYTES: usize = 16_000;
const MAX_LINE_BYTES: usize = 200;
pub(super) const MAX_BLOCKERS: usize = 32;

pub(crate) fn read_request(tool: &str, input: &Value) -> Result<TeamRequest, String> {
    let request = TeamRequest::deserialize(json!({tool: input})).map_err(|error| error.to_string());
    request
        .and_then(|request| check(&request).map(|()| request))
        .map_err(|cause| format!("Bad input: {cause}."))
}

/// Takes the teammate's name out of a lead's input to the Agent tool.
pub(crate) fn take_name(input: &mut Value) -> Result<Option<String>, String> {
    match input.as_object_mut().and_then(|fields| fields.shift_remove("name")) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(name)) => Ok(Some(name).filter(|name| !name.is_empty())),
        Some(_) => Err("Bad input: `name` is not text.".to_owned()),
    }
}

fn check(request: &TeamRequest) -> Result<(), String> {
    match request {
        TeamRequest::SendMessage { to, message } => {
            fits("to", to, MAX_LINE_BYTES)?;
            filled("message", message, MAX_TEXT_BYTES)
        }
        TeamRequest::TaskCreate { subject, description, blocked_by } => {
            check_task(Some(subject), description, blocked_by)
        }
        TeamRequest::TaskUpdate(TaskChange {
            owner, subject, description, add_blocked_by, ..
        }) => {
            fits("owner", owner.as_deref().unwrap_or_default(), MAX_LINE_BYTES)?;
            check_task(
                subject.as_deref(),
                description.as_deref().unwrap_or_default(),
                add_blocked_by,
            )
        }
        TeamRequest::TaskList {} | TeamRequest::TaskGet { .. } => Ok(()),
    }
}

fn check_task(subject: Option<&str>, description: &str, blockers: &[TaskId]) -> Result<(), String> {
    if blockers.len() > MAX_BLOCKERS {
        return Err(format!("a task waits for at most {MAX_BLOCKERS} others"));
    }
    subject.map_or(Ok(()), |subject| filled("subject", subject, MAX_LINE_BYTES))?;
    fits("description", description, MAX_TEXT_BYTES)
}

fn filled(field: &str, text: &str, most: usize) -> Result<(), String> {
    if text.trim().is_empty() {
        Err(format!("`{field}` is empty"))
    } else {
        fits(field, text, most)
    }
}

fn fits(field: &str, text: &str, most: usize) -> Result<(), String> {
    if text.len() <= most { Ok(()) } else { Err(format!("`{field}` is longer than {most} bytes")) }
}
