//! Rules for the system prompt and the messages.

use std::collections::HashSet;

use serde_json::Value;

use super::Checked;
use crate::model::catalog::Model;
use crate::model::content::{self, block_text, blocks, field, items, kind};
use crate::model::request::Request;

pub(super) fn check(request: &Request, model: &Model, paused: &HashSet<u64>) -> Checked {
    check_system(&request.body()["system"])?;
    for (index, message) in request.messages().iter().enumerate() {
        check_message(message).map_err(|fault| format!("messages.{index}: {fault}"))?;
    }

    // System entries stand outside the turns of user and assistant.
    let turns: Vec<_> = request
        .messages()
        .iter()
        .enumerate()
        .filter(|(_, turn)| turn["role"] != "system")
        .collect();
    require!(
        turns.first().is_some_and(|(_, first)| first["role"] == "user"),
        "messages: the first message must be from the user"
    );
    check_tool_pairing(&turns)?;
    if let Some((_, last)) = turns.last().filter(|(_, last)| last["role"] == "assistant") {
        let continues = blocks(&last["content"])
            .last()
            .is_some_and(|end| paused.contains(&content::fingerprint(end)));
        require!(
            continues || model.takes_prefill,
            "messages: {} does not support prefill, so the last message must be from the user",
            request.model()
        );
    }
    Ok(())
}

fn check_system(system: &Value) -> Checked {
    require!(
        system.is_null() || system.is_string() || system.is_array(),
        "system: must be a string or a list"
    );
    for (index, block) in items(system).iter().enumerate() {
        require!(block["type"] == "text", "system.{index}: must be a text block");
        require!(
            !block_text(block).trim().is_empty(),
            "system.{index}: text blocks must not be empty or blank"
        );
    }
    Ok(())
}

fn check_message(message: &Value) -> Checked {
    let (role, content) = (field(message, "role"), &message["content"]);
    require!(matches!(role, "user" | "assistant" | "system"), "`{role}` is not a role");
    // A system entry may carry only settings.
    require!(role == "system" || !blocks(content).is_empty(), "content must not be empty");
    require!(
        items(content).iter().all(|block| block["type"].is_string()),
        "every content block needs a type"
    );
    blocks(content).iter().try_for_each(|block| check_block(role, block))
}

fn check_block(role: &str, block: &Value) -> Checked {
    match kind(block) {
        "text" => {
            require!(!block_text(block).trim().is_empty(), "text blocks must not be empty or blank")
        }
        "thinking" | "redacted_thinking" => {
            require!(role == "assistant", "only the assistant has thinking blocks")
        }
        "tool_use" => {
            require!(role == "assistant", "only the assistant has tool_use blocks");
            require!(!field(block, "id").is_empty(), "a tool_use needs an id");
            require!(!field(block, "name").is_empty(), "a tool_use needs a name");
            require!(block["input"].is_object(), "a tool_use needs an object as its input");
        }
        "tool_result" => {
            require!(role == "user", "only the user has tool_result blocks");
            let is_empty_text =
                |inner: &Value| kind(inner) == "text" && block_text(inner).is_empty();
            require!(
                !items(&block["content"]).iter().any(is_empty_text),
                "text blocks must not be empty"
            );
            require!(
                block["is_error"].is_null() || block["status"].is_null(),
                "a tool_result may have is_error or status, but not both"
            );
        }
        _ => {}
    }
    Ok(())
}

fn check_tool_pairing(turns: &[(usize, &Value)]) -> Checked {
    let mut used_ids = HashSet::new();
    let mut awaited: Vec<&str> = Vec::new();
    for (index, message) in turns {
        let blocks = blocks(&message["content"]);
        let of_kind =
            |wanted: &'static str| blocks.iter().filter(move |block| kind(block) == wanted);

        let leading = blocks.iter().take_while(|block| kind(block) == "tool_result").count();
        require!(
            leading == of_kind("tool_result").count(),
            "messages.{index}: tool_result blocks must come first"
        );
        let mut answered = HashSet::new();
        for id in of_kind("tool_result").map(|result| field(result, "tool_use_id")) {
            require!(
                awaited.contains(&id),
                "messages.{index}: tool_result `{id}` has no tool_use just before it"
            );
            require!(
                answered.insert(id),
                "messages.{index}: tool_use `{id}` has more than one tool_result"
            );
        }
        awaited.retain(|id| !answered.contains(id));
        require!(
            awaited.is_empty(),
            "messages.{index}: no tool_result for tool_use {}",
            awaited.join(", ")
        );

        for id in of_kind("tool_use").map(|call| field(call, "id")) {
            require!(
                used_ids.insert(id),
                "messages.{index}: tool_use ids must be unique, but `{id}` is repeated"
            );
            awaited.push(id);
        }
    }
    require!(awaited.is_empty(), "messages: no tool_result for tool_use {}", awaited.join(", "));
    Ok(())
}
