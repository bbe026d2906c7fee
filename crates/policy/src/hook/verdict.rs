//! What a hook's reply means.

use fleet_protocol::{Behavior, HookEvent};
use serde_json::{Deserializer, Value};

use crate::findings::excerpt;

/// The exit code with which a command hook blocks.
const BLOCKING_EXIT_CODE: i32 = 2;

/// Broken JSON that opens with one of these was meant as a reply.
const REPLY_KEYS: [&str; 5] = [
    "\"continue\"",
    "\"decision\"",
    "\"hookSpecificOutput\"",
    "\"permissionDecision\"",
    "\"reason\"",
];

/// The most text that is read in vain. The search for replies starts again at each `{` of broken JSON.
const MAX_BROKEN_BYTES: usize = 4 << 20;

/// The longest reason that is passed on. A linter's whole output could fill the model's window.
const MAX_REASON_BYTES: usize = 30_000;

/// What one or more hooks said about an event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookVerdict {
    /// The decision on a tool call. Only PreToolUse and PermissionRequest have one.
    pub permission: Option<Behavior>,
    /// The reason for a denial or a block. Always set when `permission` is `Deny`.
    pub block: Option<String>,
    /// The reason for an allowance, if the hook gave one.
    pub leave: Option<String>,
    /// The tool's new input, which is an object.
    pub updated_input: Option<Value>,
    /// What replaces the tool's result.
    pub updated_output: Option<Value>,
    /// Text for the model.
    pub context: Vec<String>,
    /// The reason for ending the turn.
    pub stop: Option<String>,
    /// Text for the user, which the model does not see.
    pub system_messages: Vec<String>,
    /// Whether a hook failed, as opposed to blocking on purpose.
    pub failed: bool,
}

impl HookVerdict {
    /// Reads a reply in either form: `decision` and `reason`, or `hookSpecificOutput`.
    pub fn from_json(event: HookEvent, reply: &Value) -> Self {
        Self::read(event, reply).unwrap_or_else(|cause| Self::from_failure(event, &cause))
    }

    /// Reads how a command hook ended. There is no exit code if a signal ended it.
    pub fn from_command(
        event: HookEvent,
        exit_code: Option<i32>,
        stdout: &str,
        stderr: &str,
    ) -> Self {
        let (stdout, stderr) = (stdout.trim_start_matches('\u{feff}').trim(), stderr.trim());
        let takes_text = matches!(
            event,
            HookEvent::UserPromptSubmit | HookEvent::SessionStart | HookEvent::SubagentStart
        );
        match exit_code {
            Some(0) if stdout.starts_with('{') => match serde_json::from_str(stdout) {
                Ok(reply) => Self::from_json(event, &reply),
                Err(error) => {
                    Self::refusal_in(event, stdout).unwrap_or_else(|| Self::broken(event, &error))
                }
            },
            Some(0) => Self::refusal_in(event, stdout).unwrap_or_else(|| {
                let text = (takes_text && !stdout.is_empty()).then(|| stdout.to_owned());
                Self { context: Vec::from_iter(text), ..Self::default() }
            }),
            Some(BLOCKING_EXIT_CODE) => {
                Self::blocking(event, (!stderr.is_empty()).then(|| stderr.to_owned()))
            }
            _ => {
                let end = exit_code
                    .map_or("a signal ended it".into(), |code| format!("it exited with {code}"));
                let colon = if stderr.is_empty() { "" } else { ": " };
                Self::from_failure(event, &format!("{end}{colon}{}", excerpt(stderr)))
            }
        }
    }

    /// The verdict of a hook that raised, timed out or could not start. A guard that fails, blocks.
    pub fn from_failure(event: HookEvent, cause: &str) -> Self {
        let message = format!("A {event} hook failed: {cause}");
        if event.is_guard() {
            Self { failed: true, ..Self::blocking(event, Some(message)) }
        } else {
            Self { failed: true, system_messages: vec![message], ..Self::default() }
        }
    }

    /// Turns a failure that would only be reported into a block, and withholds a result that went unchecked.
    #[must_use]
    pub fn failing_closed(mut self, event: HookEvent) -> Self {
        use HookEvent::{PostToolUse, PostToolUseFailure, Stop, SubagentStop};
        if self.failed && matches!(event, PostToolUse | PostToolUseFailure | Stop | SubagentStop) {
            self.block = self.system_messages.drain(..).map(Some).fold(self.block.take(), join);
            self.updated_output = (event == PostToolUse).then(|| "The result was withheld.".into());
        }
        self
    }

    /// Cuts reasons that are too long, and says so in them.
    #[must_use]
    pub fn shortened(mut self) -> Self {
        for reason in [&mut self.block, &mut self.stop, &mut self.leave].into_iter().flatten() {
            let cut = reason.split_off(reason.floor_char_boundary(MAX_REASON_BYTES)).len();
            reason.extend((cut > 0).then(|| format!("… [{cut} more bytes]")));
        }
        self
    }

    /// Adds a later hook's verdict. Deny beats ask beats allow, later rewrites win, and reasons and lists add up.
    pub fn merge(&mut self, later: Self) {
        self.permission = self.permission.max(later.permission);
        self.block = join(self.block.take(), later.block);
        self.stop = join(self.stop.take(), later.stop);
        self.leave = later.leave.or(self.leave.take());
        self.updated_input = later.updated_input.or(self.updated_input.take());
        self.updated_output = later.updated_output.or(self.updated_output.take());
        self.context.extend(later.context);
        self.system_messages.extend(later.system_messages);
        self.failed |= later.failed;
    }

    /// What the replies amid other output refuse. That may quote anyone's text, so it cannot allow or rewrite.
    fn refusal_in(event: HookEvent, mut output: &str) -> Option<Self> {
        let (mut all, mut broken_bytes) = (Self::default(), 0);
        while let Some(start) = output.find('{') {
            let mut values = Deserializer::from_str(&output[start..]).into_iter::<Value>();
            output = &output[start + 1..];
            match values.next()? {
                Ok(reply) => {
                    output = &output[values.byte_offset() - 1..];
                    let Self { permission, block, stop, system_messages, failed, .. } =
                        Self::from_json(event, &reply);
                    let permission = permission.filter(|said| *said != Behavior::Allow);
                    if permission.is_some() || block.is_some() || stop.is_some() {
                        all.merge(Self {
                            permission,
                            block,
                            stop,
                            system_messages,
                            failed,
                            ..Self::default()
                        });
                    }
                }
                Err(error) if REPLY_KEYS.iter().any(|key| output.trim_start().starts_with(key)) => {
                    all.merge(Self::broken(event, &error));
                    break;
                }
                Err(error) => {
                    let lines = output.split_inclusive('\n').take(error.line().saturating_sub(1));
                    broken_bytes += lines.map(str::len).sum::<usize>() + error.column();
                }
            }
            if broken_bytes > MAX_BROKEN_BYTES {
                all.merge(Self::from_failure(event, "its output holds too much broken JSON"));
                break;
            }
        }
        (all != Self::default()).then_some(all)
    }

    fn broken(event: HookEvent, error: &serde_json::Error) -> Self {
        Self::from_failure(event, &format!("its JSON is broken: {error}"))
    }

    fn blocking(event: HookEvent, reason: Option<String>) -> Self {
        let reason = reason.unwrap_or_else(|| format!("A {event} hook blocked this."));
        match event {
            HookEvent::SessionStart | HookEvent::SessionEnd | HookEvent::SubagentStart => {
                Self { system_messages: vec![reason], ..Self::default() }
            }
            _ => Self {
                permission: decides_permission(event).then_some(Behavior::Deny),
                block: Some(reason),
                ..Self::default()
            },
        }
    }

    fn read(event: HookEvent, reply: &Value) -> Result<Self, String> {
        object(reply, "its reply")?;
        let specific = &reply["hookSpecificOutput"];
        object(specific, "hookSpecificOutput")?;
        let named = specific["hookEventName"].as_str().map(|name| name == event.to_string());
        let misnamed = named == Some(false);
        let mut verdict = Self {
            stop: (reply["continue"] == false).then(|| stop_reason(event, &reply["stopReason"])),
            system_messages: text(&reply["systemMessage"]).into_iter().collect(),
            ..Self::default()
        };
        let may_allow = decides_permission(event) && !misnamed;
        match &reply["decision"] {
            word if word == "block" => verdict.merge(Self::blocking(event, text(&reply["reason"]))),
            word if word == "approve" => verdict.permission = may_allow.then_some(Behavior::Allow),
            Value::Null => {}
            word => verdict.merge(Self::not_a_decision(event, word)),
        }
        if decides_permission(event) {
            // A refusal counts wherever it stands, an approval only in its proper place.
            for (fields, proper) in [(reply, false), (specific, named == Some(true))] {
                let (word, reason) =
                    (&fields["permissionDecision"], &fields["permissionDecisionReason"]);
                verdict.merge(Self::deciding(event, word, reason, proper));
            }
            verdict.merge(Self::rewriting(event, &specific["updatedInput"], !misnamed));
            verdict.merge(Self::answering(event, &specific["decision"], named));
        }
        if !misnamed {
            verdict.context.extend(text(&specific["additionalContext"]));
        }
        if !misnamed && event == HookEvent::PostToolUse {
            let outputs = [&specific["updatedToolOutput"], &specific["updatedMCPToolOutput"]];
            verdict.updated_output = outputs.into_iter().find(|output| !output.is_null()).cloned();
        }
        Ok(verdict)
    }

    /// Reads PermissionRequest's `decision` object.
    fn answering(event: HookEvent, decision: &Value, named: Option<bool>) -> Self {
        if decision["behavior"].is_null() && !decision.is_null() {
            return Self::not_a_decision(event, decision);
        }
        let proper = event == HookEvent::PermissionRequest && named == Some(true);
        let mut verdict =
            Self::deciding(event, &decision["behavior"], &decision["message"], proper);
        verdict.merge(Self::rewriting(event, &decision["updatedInput"], named != Some(false)));
        if verdict.block.is_some() && decision["interrupt"] == true {
            verdict.stop = Some(stop_reason(event, &decision["message"]));
        }
        verdict
    }

    fn deciding(event: HookEvent, word: &Value, reason: &Value, may_allow: bool) -> Self {
        let permission = match word.as_str() {
            _ if word.is_null() => None,
            Some("allow") => may_allow.then_some(Behavior::Allow),
            Some("ask") => Some(Behavior::Ask),
            Some("deny") => return Self::blocking(event, text(reason)),
            _ => return Self::not_a_decision(event, word),
        };
        let leave = text(reason).filter(|_| permission == Some(Behavior::Allow));
        Self { permission, leave, ..Self::default() }
    }

    fn rewriting(event: HookEvent, input: &Value, counts: bool) -> Self {
        match object(input, "updatedInput") {
            Ok(()) if counts && !input.is_null() => {
                Self { updated_input: Some(input.clone()), ..Self::default() }
            }
            Ok(()) => Self::default(),
            Err(cause) => Self::from_failure(event, &cause),
        }
    }

    fn not_a_decision(event: HookEvent, word: &Value) -> Self {
        let cause = format!("the decision {} is not supported", excerpt(&word.to_string()));
        Self::from_failure(event, &cause)
    }
}

fn decides_permission(event: HookEvent) -> bool {
    matches!(event, HookEvent::PreToolUse | HookEvent::PermissionRequest)
}

/// Accepts an object, or nothing.
fn object(value: &Value, name: &str) -> Result<(), String> {
    let fits = value.is_object() || value.is_null();
    if fits { Ok(()) } else { Err(format!("{name} is not a JSON object")) }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
}

fn stop_reason(event: HookEvent, given: &Value) -> String {
    text(given).unwrap_or_else(|| format!("A {event} hook stopped the turn."))
}

/// Appends in place, as one hook can give tens of thousands of reasons.
fn join(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) if first != second => Some(first + "\n" + &second),
        (first, second) => first.or(second),
    }
}
