//! Hooks and the permission callback, as closures.

use std::{sync::Arc, time::Duration};

use fleet_protocol::{DEFAULT_HOOK_TIMEOUT_MS, Hook, HookAction, HookEvent};
use fleet_runtime::{Approval, ApprovalRequest, Approver, HookCallback};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// Makes [`Options::can_use_tool`](crate::Options) from a closure. One that panics denies the call.
pub fn can_use_tool<F>(
    decide: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
) -> Option<Approver>
where
    F: Future<Output = Approval> + Send + 'static,
{
    Some(Arc::new(move |request| decide(request).boxed()))
}

/// A callback, and when it runs.
#[derive(Clone)]
pub struct HookMatcher {
    /// The event.
    pub event: HookEvent,
    /// Which tools, subagent types, triggers or sources: names joined by `|`, a regular expression, or empty for all.
    pub matcher: String,
    /// How long it may take. A guard that takes longer, fails or panics blocks what it guards.
    pub timeout: Duration,
    /// Whether its failure blocks after a tool call or at a stop too, and keeps an unchecked result from the model.
    pub blocks_on_failure: bool,
    /// The callback, which takes and gives the JSON of a command hook.
    pub callback: HookCallback,
}

impl HookMatcher {
    /// A hook from a typed closure.
    pub fn new<F>(
        event: HookEvent,
        matcher: &str,
        hook: impl Fn(HookInput) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HookOutput> + Send + 'static,
    {
        let callback: HookCallback = Arc::new(move |input| {
            let ran = serde_json::from_value(input).map(&hook).map_err(|error| error.to_string());
            async move { Ok(ran?.await.into_json(event)) }.boxed()
        });
        Self {
            event,
            matcher: matcher.to_owned(),
            timeout: Duration::from_millis(DEFAULT_HOOK_TIMEOUT_MS),
            blocks_on_failure: false,
            callback,
        }
    }

    /// The hook as it is journalled, where `name` stands for its callback.
    pub(crate) fn stored_as(&self, name: String) -> Hook {
        let timeout_ms = u64::try_from(self.timeout.as_millis()).unwrap_or(u64::MAX);
        Hook {
            event: self.event,
            matcher: self.matcher.clone(),
            action: HookAction::Callback(name),
            timeout_ms,
            blocks_on_failure: self.blocks_on_failure,
            is_projects: false,
        }
    }
}

/// What a hook is told.
#[derive(Clone, Debug, Deserialize)]
pub struct HookInput {
    /// The event.
    pub hook_event_name: HookEvent,
    /// The session.
    pub session_id: String,
    /// The subagent in which it happened, if not the root.
    pub agent_id: Option<String>,
    /// The tool, for the events of a tool call.
    pub tool_name: Option<String>,
    /// Its input, or null.
    #[serde(default)]
    pub tool_input: Value,
    /// The event's other fields, such as `prompt`, `tool_response` and `trigger`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// What a hook says. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HookOutput {
    /// Prevents the tool call or the prompt, or sends a stopping agent back to work, for this reason.
    pub block: Option<String>,
    /// Approves the tool call, as an allow rule would.
    pub allow: bool,
    /// The input to run the tool with instead. The deny rules judge it.
    pub updated_input: Option<Value>,
    /// The result to give the model instead.
    pub updated_output: Option<String>,
    /// Something to tell the model.
    pub context: Option<String>,
    /// Something to tell the user.
    pub system_message: Option<String>,
    /// Stops the agent, for this reason.
    pub stop: Option<String>,
}

impl HookOutput {
    /// Prevents the tool call or the prompt, or sends a stopping agent back to work.
    pub fn block(reason: impl Into<String>) -> Self {
        Self { block: Some(reason.into()), ..Self::default() }
    }

    fn into_json(self, event: HookEvent) -> Value {
        let mut specific = json!({
            "hookEventName": event,
            "updatedInput": self.updated_input,
            "updatedToolOutput": self.updated_output,
            "additionalContext": self.context,
        });
        match (event, &self.block) {
            (HookEvent::PermissionRequest, Some(reason)) => {
                specific["decision"] = json!({"behavior": "deny", "message": reason})
            }
            (HookEvent::PermissionRequest, None) if self.allow => {
                specific["decision"] =
                    without_nulls(json!({"behavior": "allow", "updatedInput": self.updated_input}));
            }
            (HookEvent::PreToolUse, None) if self.allow => {
                specific["permissionDecision"] = json!("allow")
            }
            _ => {}
        }
        without_nulls(json!({
            "decision": self.block.as_ref().map(|_| "block"),
            "reason": self.block,
            "continue": self.stop.is_none(),
            "stopReason": self.stop,
            "systemMessage": self.system_message,
            "hookSpecificOutput": without_nulls(specific),
        }))
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
