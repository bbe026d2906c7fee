//! Requests to the host program, and the library's callbacks made of them.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use fleet_sdk::{
    Approval, ApprovalRequest, Approver, Behavior, HookCallback, PermissionMode, PermissionUpdate,
    Relay,
};
use futures::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::wire::{MAX_LINE_BYTES, Output};

const INPUT_CLOSED: &str = "the host has closed Fleet's input, so it cannot answer";

type Waiting = HashMap<String, oneshot::Sender<Result<Value, String>>>;

pub(super) struct Peer {
    output: Output,
    /// Gone once the host's answers can no longer arrive.
    waiting: Mutex<Option<Waiting>>,
    requests: AtomicU64,
}

/// Tells the host when a request is given up, by a timeout or an interrupt.
struct Pending<'a>(&'a Peer, String);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.0.waiting().as_mut().and_then(|waiting| waiting.remove(&self.1)).is_some() {
            self.0
                .output
                .try_json(&json!({"type": "control_cancel_request", "request_id": self.1}));
        }
    }
}

impl Peer {
    pub(super) fn new(output: Output) -> Arc<Self> {
        Arc::new(Self {
            output,
            waiting: Mutex::new(Some(Waiting::new())),
            requests: AtomicU64::new(0),
        })
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.waiting.lock()
    }

    /// Takes the `response` of a `control_response`.
    pub(super) fn answer(&self, response: &Value) {
        let id = response["request_id"].as_str().unwrap_or_default();
        if let Some(asker) = self.waiting().as_mut().and_then(|waiting| waiting.remove(id)) {
            let failure =
                || response["error"].as_str().unwrap_or("the host gave an error").to_owned();
            let _ = asker.send(if response["subtype"] == "success" {
                Ok(response["response"].clone())
            } else {
                Err(failure())
            });
        }
    }

    /// Fails every request, now and later.
    pub(super) fn hang_up(&self) {
        *self.waiting() = None;
    }

    async fn ask(&self, request: Value) -> Result<Value, String> {
        let id = format!("fleet-{}", self.requests.fetch_add(1, Ordering::Relaxed));
        let line =
            json!({"type": "control_request", "request_id": id, "request": request}).to_string();
        // A guard that was shown only part of a call could not judge it.
        if line.len() > MAX_LINE_BYTES {
            return Err("it is too large to show to the host".to_owned());
        }
        let (asker, answer) = oneshot::channel();
        self.waiting().as_mut().ok_or(INPUT_CLOSED)?.insert(id.clone(), asker);
        let _pending = Pending(self, id);
        self.output.line(line.into_bytes()).await;
        answer.await.map_err(|_| INPUT_CLOSED)?
    }

    pub(super) fn hook(self: &Arc<Self>, callback_id: String) -> HookCallback {
        let peer = self.clone();
        Arc::new(move |input| {
            let request = json!({"subtype": "hook_callback", "callback_id": callback_id, "tool_use_id": input["tool_use_id"], "input": input});
            let peer = peer.clone();
            async move { peer.ask(request).await }.boxed()
        })
    }

    pub(super) fn relay(self: &Arc<Self>) -> Relay {
        let peer = self.clone();
        Arc::new(move |server, message| {
            let (peer, request) = (
                peer.clone(),
                json!({"subtype": "mcp_message", "server_name": server, "message": message}),
            );
            async move { Ok(peer.ask(request).await?["mcp_response"].clone()) }.boxed()
        })
    }

    pub(super) fn approver(self: &Arc<Self>) -> Approver {
        let peer = self.clone();
        Arc::new(move |request| {
            let peer = peer.clone();
            async move {
                let answer = peer.ask(permission_request(request)).await.and_then(read_approval);
                answer.unwrap_or_else(|cause| {
                    Approval::deny(format!(
                        "The permission callback failed, so the call was denied: {cause}"
                    ))
                })
            }
            .boxed()
        })
    }
}

fn permission_request(request: ApprovalRequest) -> Value {
    let ApprovalRequest { tool_name, input, tool_use_id, agent_id, reason, suggested_rules } =
        request;
    let rules = suggested_rules.iter().map(|rule| {
        match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
            Some((tool, content)) => json!({"toolName": tool, "ruleContent": content}),
            None => json!({"toolName": rule}),
        }
    });
    let suggestion = json!({"type": "addRules", "rules": rules.collect::<Vec<_>>(), "behavior": "allow", "destination": "session"});
    json!({
        "subtype": "can_use_tool", "tool_name": tool_name, "display_name": tool_name, "input": input, "tool_use_id": tool_use_id,
        "agent_id": agent_id, "decision_reason": reason,
        "permission_suggestions": if suggested_rules.is_empty() { vec![] } else { vec![suggestion] },
    })
}

#[derive(Deserialize)]
#[serde(tag = "behavior", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum WireApproval {
    Allow { updated_input: Option<Value>, updated_permissions: Option<Vec<WireUpdate>> },
    Deny { message: Option<String>, interrupt: Option<bool> },
    Ask {},
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum WireUpdate {
    AddRules { behavior: Behavior, rules: Vec<WireRule> },
    RemoveRules { behavior: Behavior, rules: Vec<WireRule> },
    SetMode { mode: PermissionMode },
    AddDirectories { directories: Vec<std::path::PathBuf> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireRule {
    tool_name: String,
    rule_content: Option<String>,
}

fn read_approval(answer: Value) -> Result<Approval, String> {
    let spell = |rules: Vec<WireRule>| {
        let spell = |rule: WireRule| {
            rule.rule_content
                .map_or(rule.tool_name.clone(), |content| format!("{}({content})", rule.tool_name))
        };
        rules.into_iter().map(spell).collect()
    };
    let update = |update| match update {
        WireUpdate::AddRules { behavior, rules } => {
            Ok(PermissionUpdate::AddRules(behavior, spell(rules)))
        }
        WireUpdate::RemoveRules { behavior: Behavior::Allow, rules } => {
            Ok(PermissionUpdate::RemoveAllowRules(spell(rules)))
        }
        WireUpdate::RemoveRules { .. } => Err("deny and ask rules cannot be removed".to_owned()),
        WireUpdate::SetMode { mode } => Ok(PermissionUpdate::SetMode(mode)),
        WireUpdate::AddDirectories { directories } => {
            let canonical = directories.iter().map(|folder| {
                fleet_sdk::canonical_folder(folder).map_err(|error| error.to_string())
            });
            canonical.collect::<Result<_, _>>().map(PermissionUpdate::AddDirectories)
        }
    };
    Ok(match serde_json::from_value(answer).map_err(|error| error.to_string())? {
        WireApproval::Allow { updated_input, updated_permissions } => {
            let updated_permissions =
                updated_permissions.into_iter().flatten().map(update).collect::<Result<_, _>>()?;
            Approval::Allow { updated_input, updated_permissions }
        }
        WireApproval::Deny { message, interrupt } => {
            let message = message
                .filter(|message| !message.is_empty())
                .unwrap_or_else(|| "The call was denied.".to_owned());
            Approval::Deny { message, interrupt: interrupt.unwrap_or(false) }
        }
        WireApproval::Ask {} => Approval::deny(
            "The permission callback left it to a person, and nobody is here to ask.",
        ),
    })
}
