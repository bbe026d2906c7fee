//! The host's requests to a running session.

use fleet_sdk::{ContextUsage, Controls};
use serde_json::{Value, json};

use super::initialize;

/// A code for programs, and a cause for people.
pub(super) struct Refusal(pub(super) &'static str, pub(super) String);

pub(super) fn response(request_id: &Value, done: Result<Value, Refusal>) -> Value {
    let response = match done {
        Ok(response) => {
            json!({"subtype": "success", "request_id": request_id, "response": response})
        }
        Err(Refusal(code, cause)) => {
            json!({"subtype": "error", "request_id": request_id, "error": cause, "error_code": code})
        }
    };
    json!({"type": "control_response", "response": response})
}

pub(super) async fn carry_out(request: &Value, controls: &Controls) -> Result<Value, Refusal> {
    match request["subtype"].as_str().unwrap_or_default() {
        "initialize" => Ok(initialize::reply(controls, false)),
        "interrupt" => {
            controls.interrupt();
            Ok(json!({"still_queued": []}))
        }
        "set_permission_mode" => {
            let mode = request["mode"]
                .as_str()
                .unwrap_or_default()
                .parse()
                .map_err(|error| Refusal("invalid_mode", format!("{error}")))?;
            controls
                .set_permission_mode(mode)
                .map_err(|error| Refusal("bypass_not_launched", error.to_string()))?;
            Ok(json!({"mode": mode}))
        }
        "set_model" => {
            let model =
                controls.set_model(request["model"].as_str().filter(|model| *model != "default"));
            Ok(
                json!({"model": model.map_err(|error| Refusal("invalid_model", error.to_string()))?}),
            )
        }
        "mcp_status" => {
            let servers = controls.info().mcp_servers.iter().map(|server| {
                let (mut status, prefix) = (json!(server), format!("mcp__{}__", server.name));
                status["tools"] = server
                    .tools
                    .iter()
                    .map(|tool| json!({"name": tool.strip_prefix(&prefix).unwrap_or(tool)}))
                    .collect();
                status
            });
            Ok(json!({"mcpServers": servers.collect::<Vec<_>>()}))
        }
        "get_context_usage" => Ok(context_usage(controls.context_usage())),
        "stop_task" => {
            controls.stop_task(request["task_id"].as_str().unwrap_or_default()).await;
            Ok(json!({}))
        }
        other => Err(Refusal(
            "unsupported_request",
            format!("Fleet does not implement the control request `{other}`"),
        )),
    }
}

fn context_usage(
    ContextUsage { model, total_tokens, max_tokens, compact_at }: ContextUsage,
) -> Value {
    json!({
        "model": model, "totalTokens": total_tokens, "maxTokens": max_tokens, "rawMaxTokens": max_tokens,
        "percentage": total_tokens as f64 * 100.0 / max_tokens as f64,
        "isAutoCompactEnabled": compact_at.is_some(), "autoCompactThreshold": compact_at,
        "categories": [
            {"name": "Messages", "tokens": total_tokens, "color": "text"},
            {"name": "Free space", "tokens": max_tokens.saturating_sub(total_tokens), "color": "inactive"},
        ],
        "memoryFiles": [], "mcpTools": [], "agents": [], "gridRows": [],
    })
}
