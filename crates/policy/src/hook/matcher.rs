//! Which hooks run for an event.

use fleet_protocol::{AGENT_TOOL, Hook, HookEvent, canonical_tool_name};
use regex::Regex;

use crate::{MAX_RULE_BYTES, RuleError, findings::excerpt};

/// Checks a matcher: empty, `*`, names joined by `|`, or a regular expression.
pub fn check_matcher(matcher: &str) -> Result<(), RuleError> {
    matches(matcher, &[])
        .map(drop)
        .map_err(|cause| RuleError::Matcher { matcher: excerpt(matcher), cause })
}

/// The hooks that run for `event`. The subject is its tool, subagent type, trigger or source.
///
/// A hook with a broken matcher runs for every subject, since it may be a guard.
pub fn matching<'a>(
    hooks: &'a [Hook],
    event: HookEvent,
    subject: &'a str,
) -> impl Iterator<Item = &'a Hook> {
    let has_subject = !matches!(event, HookEvent::Stop | HookEvent::UserPromptSubmit);
    let names = if canonical_tool_name(subject) == AGENT_TOOL {
        [AGENT_TOOL, "Task"]
    } else {
        [subject; 2]
    };
    hooks.iter().filter(move |hook| {
        hook.event == event && (!has_subject || matches(&hook.matcher, &names).unwrap_or(true))
    })
}

fn matches(matcher: &str, names: &[&str]) -> Result<bool, String> {
    let matcher = matcher.trim();
    if matcher.len() > MAX_RULE_BYTES {
        return Err(format!("it is longer than {MAX_RULE_BYTES} bytes"));
    }
    if matches!(matcher, "" | "*") {
        return Ok(true);
    }
    if matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
        return Ok(matcher.split(['|', ',']).any(|name| names.contains(&name.trim())));
    }
    match Regex::new(matcher) {
        Ok(regex) => Ok(names.iter().any(|name| regex.is_match(name))),
        // The lines before the last only draw the pattern.
        Err(error) => {
            Err(error.to_string().lines().last().unwrap_or_default().replacen("error: ", "", 1))
        }
    }
}
