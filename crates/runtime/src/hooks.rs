//! Runs the hooks of one event, one after another, and merges what they say.

use std::{panic::AssertUnwindSafe, path::Path, time::Duration};

use fleet_policy::HookVerdict;
use fleet_protocol::{AgentId, AgentSpec, Hook, HookAction, HookEvent};
use fleet_telemetry::Span;
use futures::FutureExt;
use serde_json::{Value, json};

use crate::Host;

/// Whose hooks they are.
#[derive(Clone, Copy)]
pub struct Speaker<'a> {
    /// The session's root agent.
    pub session: &'a AgentId,
    /// The agent, which may be the root.
    pub agent: &'a AgentId,
    /// What that agent is.
    pub spec: &'a AgentSpec,
    /// The workspace.
    pub folder: &'a Path,
}

/// Runs the hooks that match `subject`. Their input is `fields` with those that every event has.
pub async fn run_hooks(
    host: &Host,
    speaker: Speaker<'_>,
    event: HookEvent,
    subject: &str,
    fields: impl FnOnce() -> Value,
) -> HookVerdict {
    let (hooks, mut verdict) = (
        Vec::from_iter(fleet_policy::matching(&speaker.spec.hooks, event, subject)),
        HookVerdict::default(),
    );
    if hooks.is_empty() {
        return verdict;
    }
    let mut input = fields();
    input["hook_event_name"] = json!(event);
    input["session_id"] = json!(speaker.session);
    input["transcript_path"] = json!(host.transcript.to_string_lossy());
    if input["cwd"].is_null() {
        input["cwd"] = json!(speaker.folder.to_string_lossy());
    }
    input["permission_mode"] = json!(speaker.spec.permissions.effective_mode());
    if let Some(kind) = &speaker.spec.kind {
        (input["agent_id"], input["agent_type"]) = (json!(speaker.agent), json!(kind));
    }
    for hook in hooks {
        let span = Span::start(format_args!("hook {event}"));
        let ran = tokio::time::timeout(
            Duration::from_millis(hook.timeout_ms),
            run_one(host, hook, &input, speaker),
        )
        .await;
        let ran =
            ran.unwrap_or_else(|_| Err(format!("it took longer than {} ms", hook.timeout_ms)));
        let said = ran.unwrap_or_else(|cause| HookVerdict::from_failure(event, &cause));
        span.set("fleet.hook.blocks", said.block.is_some() || said.stop.is_some());
        if said.failed {
            span.fail("failed", "The hook failed");
        }
        verdict.merge(if hook.blocks_on_failure { said.failing_closed(event) } else { said });
        // Each hook judges what the ones before it have made of the call.
        if let Some(rewritten) = &verdict.updated_input {
            input["tool_input"] = rewritten.clone();
        }
        if let Some(rewritten) = &verdict.updated_output {
            input["tool_response"] = rewritten.clone();
        }
    }
    verdict.shortened()
}

async fn run_one(
    host: &Host,
    hook: &Hook,
    input: &Value,
    speaker: Speaker<'_>,
) -> Result<HookVerdict, String> {
    match &hook.action {
        HookAction::Command(command) => {
            let ran = match host.sandbox_of(speaker.agent, speaker.spec)? {
                None => {
                    fleet_shell::run_hook(command, input, speaker.folder, &host.environment).await
                }
                Some(sandbox) if hook.stays_outside() => sandbox.run_guard(command, input).await,
                Some(sandbox) => sandbox.run_hook(command, input).await,
            };
            let ran = ran.map_err(|error| error.to_string())?;
            Ok(HookVerdict::from_command(hook.event, ran.exit_code, &ran.stdout, &ran.stderr))
        }
        HookAction::Callback(name) => {
            let callback = host.callbacks.get(name).ok_or("its callback is not in this process")?;
            let reply = AssertUnwindSafe(async { callback(input.clone()).await })
                .catch_unwind()
                .await
                .map_err(|_| "it panicked")??;
            Ok(HookVerdict::from_json(hook.event, &reply))
        }
    }
}
