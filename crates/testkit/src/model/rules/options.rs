//! Rules for everything in a request but its messages.

use std::collections::HashSet;

use serde_json::Value;

use super::{Checked, Endpoint};
use crate::model::catalog::Model;
use crate::model::content::{field, items};
use crate::model::request::Request;

const CURRENT_VERSION: &str = "2026-10-21";
const VERSIONS: [&str; 2] = ["2023-06-01", CURRENT_VERSION];
const SMALLEST_THINKING_BUDGET: u64 = 1024;

pub(super) fn check_required(request: &Request, endpoint: Endpoint) -> Checked {
    let body = request.body();
    let version =
        request.header("anthropic-version").ok_or("anthropic-version: the header is required")?;
    require!(VERSIONS.contains(&version), "anthropic-version: {version} is not a known version");
    require!(body.is_object(), "the request body must be a JSON object");
    require!(!request.model().is_empty(), "model: a string is required");
    require!(!request.messages().is_empty(), "messages: at least one message is required");
    match endpoint {
        Endpoint::Messages => {
            require!(body["max_tokens"].is_u64(), "max_tokens: a whole number is required")
        }
        Endpoint::CountTokens => {
            for name in ["max_tokens", "stream"] {
                require!(body.get(name).is_none(), "{name}: extra inputs are not permitted");
            }
        }
    }
    Ok(())
}

pub(super) fn check(request: &Request, model: &Model) -> Checked {
    let (body, name, max_tokens) = (request.body(), request.model(), request.max_tokens());
    require!(
        max_tokens <= model.max_output,
        "max_tokens: {max_tokens} > {}, the limit of {name}",
        model.max_output
    );
    if request.header("anthropic-version") == Some(CURRENT_VERSION) {
        for sampling in ["temperature", "top_p", "top_k"] {
            require!(
                body.get(sampling).is_none(),
                "{sampling}: not supported in version {CURRENT_VERSION}"
            );
        }
    }
    let effort = body["output_config"]["effort"].as_str();
    if let Some(effort) = effort {
        require!(
            model.efforts.contains(&effort),
            "output_config.effort: {name} does not support `{effort}`"
        );
    }
    check_thinking(request, model, effort)?;
    check_tools(&body["tools"])?;
    check_tool_choice(request, model)
}

fn check_thinking(request: &Request, model: &Model, effort: Option<&str>) -> Checked {
    let (thinking, name) = (&request.body()["thinking"], request.model());
    if thinking.is_null() {
        return Ok(());
    }
    let kind = field(thinking, "type");
    require!(
        model.thinking_types.contains(&kind),
        "thinking.type: {name} does not support `{kind}`"
    );
    if let ("disabled", Some(effort)) = (kind, effort) {
        require!(
            !model.thinking_efforts.contains(&effort),
            "thinking.type: cannot be `disabled` at `{effort}` effort"
        );
    }
    if kind == "enabled" {
        let budget = thinking["budget_tokens"].as_u64().unwrap_or(0);
        require!(
            budget >= SMALLEST_THINKING_BUDGET,
            "thinking.budget_tokens: must be at least 1024"
        );
        let limit = request.body()["max_tokens"].as_u64();
        require!(
            limit.is_none_or(|limit| budget < limit),
            "thinking.budget_tokens: must be below max_tokens"
        );
    }
    Ok(())
}

fn check_tools(tools: &Value) -> Checked {
    require!(tools.is_null() || tools.is_array(), "tools: must be a list");
    let mut names = HashSet::new();
    for (index, tool) in items(tools).iter().enumerate() {
        let name = field(tool, "name");
        require!(
            name.is_empty() || names.insert(name),
            "tools: names must be unique, but `{name}` is repeated"
        );
        if matches!(field(tool, "type"), "" | "custom") {
            let is_plain =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            require!(
                is_plain && (1..=128).contains(&name.len()),
                "tools.{index}.name: must be 1 to 128 letters, digits, hyphens or underscores"
            );
            require!(
                tool["input_schema"]["type"] == "object",
                "tools.{index}.input_schema: must have type `object`"
            );
        }
    }
    Ok(())
}

fn check_tool_choice(request: &Request, model: &Model) -> Checked {
    let choice = &request.body()["tool_choice"];
    let kind = field(choice, "type");
    if matches!(kind, "any" | "tool") {
        require!(
            model.takes_forced_tool,
            "tool_choice: {} does not support forcing a tool",
            request.model()
        );
    }
    if kind == "tool" {
        let name = field(choice, "name");
        require!(
            request.tool_names().contains(&name),
            "tool_choice: there is no tool named `{name}`"
        );
    }
    Ok(())
}
