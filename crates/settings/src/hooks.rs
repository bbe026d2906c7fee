//! The `hooks` object of a settings file.

use fleet_policy::check_matcher;
use fleet_protocol::{DEFAULT_HOOK_TIMEOUT_MS, Hook, HookAction, HookEvent};

use crate::{
    SettingsError,
    document::{Field, nearest},
    error::Notes,
};

type Result<T> = std::result::Result<T, SettingsError>;

/// The longest that a hook may ask for.
const MAX_TIMEOUT_SECS: f64 = 86_400.0;

const EVENTS: [&str; 11] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "UserPromptSubmit",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "SessionStart",
    "SessionEnd",
];

/// Events of things that never happen in Fleet, so that nobody waits for their hooks.
const INTERACTIVE_EVENTS: [&str; 9] = [
    "Notification",
    "Setup",
    "TeammateIdle",
    "TaskCreated",
    "TaskCompleted",
    "Elicitation",
    "ElicitationResult",
    "WorktreeCreate",
    "WorktreeRemove",
];

pub(crate) fn read(events: &Field<'_>, notes: &mut Notes) -> Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    for (name, groups) in events.entries()? {
        if let Ok(event) = name.parse() {
            for group in groups.items()? {
                hooks.extend(read_group(event, &group, notes)?);
            }
        } else if let Some(meant) = nearest(name, &EVENTS) {
            return Err(groups.mistake(format!("unknown event; did you mean `{meant}`?")));
        } else if name == "hooks" {
            return Err(groups.mistake("events go directly under the first `hooks`"));
        } else if groups.asks_for_something() && !INTERACTIVE_EVENTS.contains(&name) {
            notes.skipped(groups.mistake("Fleet has no such event"));
        }
    }
    Ok(hooks)
}

fn read_group(event: HookEvent, group: &Field<'_>, notes: &mut Notes) -> Result<Vec<Hook>> {
    group.refuse_misspelt(&["matcher", "hooks"])?;
    let matcher = group.read("matcher", |field| {
        let matcher = field.text()?.trim();
        check_matcher(matcher).map_err(|cause| field.mistake(cause))?;
        Ok(matcher)
    })?;
    let mut hooks = Vec::new();
    for handler in group.require("hooks")?.items()? {
        handler.refuse_misspelt(&["type", "command", "args", "timeout", "matcher"])?;
        if let Some(stray) = handler.get("matcher")? {
            return Err(stray.mistake("it belongs one level up, beside `hooks`"));
        }
        match unsupported(&handler)? {
            Some(cause) if event.is_guard() => return Err(cause),
            Some(cause) => notes.skipped(cause),
            None => {
                if let Some(field) = handler.in_use("async")?.or(handler.in_use("asyncRewake")?) {
                    notes.add(field.mistake("Fleet waits for this hook, as for any other"));
                }
                hooks.push(Hook {
                    blocks_on_failure: false,
                    is_projects: false,
                    event,
                    matcher: matcher.unwrap_or_default().to_owned(),
                    action: HookAction::Command(command(&handler)?),
                    timeout_ms: handler
                        .read("timeout", timeout)?
                        .unwrap_or(DEFAULT_HOOK_TIMEOUT_MS),
                });
            }
        }
    }
    Ok(hooks)
}

/// Why Fleet cannot run a hook as it was meant.
fn unsupported(handler: &Field<'_>) -> Result<Option<SettingsError>> {
    for (key, supported) in [("type", "command"), ("shell", "bash")] {
        if let Some(field) = handler.get(key)?
            && field.text()? != supported
        {
            return Ok(Some(
                field.mistake(format!("Fleet runs only hooks with `{supported}` here")),
            ));
        }
    }
    // Run on every call instead, a hook that approves would approve too much.
    let condition = handler.in_use("if")?;
    Ok(condition.map(|field| field.mistake("Fleet has no `if`; test the input in the command")))
}

/// With `args`, the command is a program, and each word must reach it as written.
fn command(handler: &Field<'_>) -> Result<String> {
    let command = handler.require("command")?.filled()?;
    let Some(arguments) = handler.read("args", Field::items)? else { return Ok(command) };
    let mut words = vec![command];
    for argument in arguments {
        words.push(argument.scalar()?);
    }
    let quote = |word: &String| {
        let word = word.replace('\'', r"'\''");
        format!("'{}'", word.replace("${CLAUDE_PROJECT_DIR}", r#"'"$CLAUDE_PROJECT_DIR"'"#))
    };
    Ok(words.iter().map(quote).collect::<Vec<_>>().join(" "))
}

fn timeout(field: &Field<'_>) -> Result<u64> {
    let seconds = field.number().filter(|seconds| *seconds > 0.0 && *seconds <= MAX_TIMEOUT_SECS);
    seconds.map(|seconds| (seconds * 1000.0).ceil() as u64).ok_or_else(|| {
        field.mistake(format!("write a number of seconds above 0 and up to {MAX_TIMEOUT_SECS}"))
    })
}
