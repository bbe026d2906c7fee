//! A run's messages, for people.

use std::io::{self, Write};

use fleet_review::visible;
use fleet_sdk::Block;
use serde_json::Value;

use super::{Remote, commands::Logs, dollars};
use crate::terminal::{write_block, write_json_line};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A result's answer, or its errors.
pub(super) fn answer(result: &Value) -> String {
    let errors = || Vec::from_iter(result["errors"].as_array().into_iter().flatten().map(text));
    result["result"].as_str().map_or_else(|| format!("Error: {}", errors().join("; ")), Into::into)
}

/// What a system message has to tell someone who only waits for the result.
pub(super) fn remark(message: &Value) -> Option<String> {
    let cause = text(&message["message"]);
    match text(&message["subtype"]) {
        "informational" => Some(text(&message["content"]).to_owned()),
        "api_retry" => Some(format!("{cause}; trying again in {} ms", message["retry_delay_ms"])),
        "permission_denied" => Some(format!("{} was denied: {cause}", text(&message["tool_name"]))),
        _ => None,
    }
}

fn write_message(message: &Value) -> anyhow::Result<()> {
    let line = match (text(&message["type"]), text(&message["subtype"])) {
        (speaker @ ("assistant" | "user"), _) => {
            let prefix = if message["parent_tool_use_id"].is_null() { "" } else { "subagent " };
            let blocks: Vec<Block> =
                serde_json::from_str(&message["message"]["content"].to_string())?;
            return Ok(blocks.iter().try_for_each(|block| write_block(prefix, speaker, block))?);
        }
        ("result", subtype) => {
            let cost = dollars(message["total_cost_usd"].as_f64().unwrap_or_default());
            let cause = if message["is_error"] == true { answer(message) } else { String::new() };
            Some(format!("{subtype}, {cost} so far. {cause}"))
        }
        (_, "task_started") => Some(format!("subagent started: {}", text(&message["description"]))),
        (_, "task_notification") => Some(format!("subagent {}", text(&message["status"]))),
        _ => remark(message),
    };
    Ok(line.map_or(Ok(()), |line| writeln!(io::stdout(), "-- {}", visible(line.trim_end())))?)
}

impl Remote {
    pub(super) async fn logs(&self, Logs { of, follow }: Logs) -> anyhow::Result<()> {
        let mut events = self.fleet.events(&of.run, follow);
        while let Some(message) = events.next().await? {
            if self.json {
                write_json_line(&message)?;
            } else {
                write_message(&message)?;
            }
        }
        Ok(())
    }
}
