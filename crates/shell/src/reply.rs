//! The wording and data that the three tools share.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use fleet_process::Ending;
use serde_json::{Value, json};

use crate::limits::MAX_TIMEOUT_MS;
use crate::log::Log;

/// A parameter in milliseconds, which must be from `least` to [`MAX_TIMEOUT_MS`].
pub(crate) fn duration(name: &str, milliseconds: u64, least: u64) -> Result<Duration, String> {
    if (least..=MAX_TIMEOUT_MS).contains(&milliseconds) {
        return Ok(Duration::from_millis(milliseconds));
    }
    Err(format!(
        "Invalid parameter `{name}`: it must be from {least} to {MAX_TIMEOUT_MS} milliseconds."
    ))
}

/// One line on how a command stands.
pub(crate) fn status_line(log: &Log) -> String {
    match &log.ending {
        None => "Still running".into(),
        Some(Ok(Ending::Stopped)) => "Stopped".into(),
        Some(Ok(Ending::Exited { status, .. })) => match status.signal() {
            Some(signal) => format!("Exit code {} (killed by signal {signal})", exit_code(*status)),
            None => format!("Exit code {}", exit_code(*status)),
        },
        Some(Err(error)) => format!("The command was lost: {error}"),
    }
}

/// Tells the model if processes were killed after the command had exited.
pub(crate) fn leftovers_note(log: &Log) -> Option<String> {
    matches!(log.ending, Some(Ok(Ending::Exited { had_leftovers: true, .. }))).then(|| {
        "Processes that the command left running were killed. To keep one, run it with \
         run_in_background, and without `&` or a daemon option."
            .into()
    })
}

/// The status line if any, the output, and the notes in brackets.
pub(crate) fn compose(
    status: Option<String>,
    output: &str,
    notes: impl IntoIterator<Item = String>,
) -> String {
    let output = output.strip_suffix('\n').unwrap_or(output);
    let output = if output.trim().is_empty() { "(no output)" } else { output };
    let notes = notes.into_iter().map(|note| format!("\n[{note}]"));
    status.into_iter().chain([output.to_owned()]).chain(notes).collect::<Vec<_>>().join("\n")
}

/// The facts for programs. The output is not among them, so that it is journalled once.
pub(crate) fn data(log: &Log, background_id: Option<&str>) -> Value {
    let code = match log.ending {
        Some(Ok(Ending::Exited { status, .. })) => Some(exit_code(status)),
        _ => None,
    };
    let mut data =
        json!({ "interrupted": log.ending == Some(Ok(Ending::Stopped)), "exitCode": code });
    if let Some(id) = background_id {
        data["backgroundTaskId"] = id.into();
    }
    if log.saved > 0 {
        data["persistedOutputPath"] = log.path.to_string_lossy().into();
    }
    data
}

/// As a shell would give it.
fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
