//! Turns a scripted reply into the model's output: padded, cut to fit, given ids and signed.

use serde_json::{Value, json};

use super::catalog::Model;
use super::content::{self, BYTES_PER_TOKEN, field, kind};
use super::prompt::Prompt;
use super::reply::Reply;
use super::request::Request;
use super::signature;

const PADDING: &str = " pad";

pub(super) struct Answer {
    pub(super) id: String,
    pub(super) blocks: Vec<Value>,
    /// If the last block is a tool call that was cut, as much of its input as was written.
    pub(super) partial_input: Option<String>,
    pub(super) tokens: u64,
    pub(super) shortened: bool,
    pub(super) stop_reason: String,
    pub(super) stop_details: Value,
}

impl Answer {
    /// `serial` tells this request from the server's others.
    pub(super) fn compose(
        reply: &Reply,
        request: &Request,
        prompt: &Prompt,
        model: &Model,
        serial: u64,
    ) -> Answer {
        let room = request.max_tokens().min(model.window - prompt.tokens());
        let blocks = padded(reply, room);
        let usual_reason = if blocks.iter().any(|block| kind(block) == "tool_use") {
            "tool_use"
        } else {
            "end_turn"
        };
        // The turn keeps ids unique in a conversation that is resumed on a new server.
        let tag = format!("{serial:06}_{}", request.turn());
        let mut answer = Answer {
            id: format!("msg_{tag}"),
            tokens: blocks.iter().map(content::tokens).sum(),
            blocks,
            partial_input: None,
            shortened: false,
            stop_reason: reply.stop_reason.clone().unwrap_or_else(|| usual_reason.into()),
            stop_details: reply.stop_details.clone(),
        };
        if answer.tokens > room {
            let window_is_full = room < request.max_tokens();
            answer.shorten(
                room,
                if window_is_full { "model_context_window_exceeded" } else { "max_tokens" },
            );
        }

        let mut before = prompt.whole();
        for (index, block) in answer.blocks.iter_mut().enumerate() {
            if kind(block) == "tool_use" && block["id"].is_null() {
                block["id"] = format!("toolu_{tag}_{index}").into();
            } else if kind(block) == "thinking" {
                block["signature"] =
                    signature::sign(field(block, "thinking"), request.model(), before).into();
            }
            before = before.then("assistant", block);
        }
        answer
    }

    /// Whether the client is meant to send this back as the last message, for the model to carry on.
    pub(super) fn is_paused(&self) -> bool {
        matches!(self.stop_reason.as_str(), "pause_turn" | "compaction")
    }

    fn shorten(&mut self, room: u64, stop_reason: &str) {
        let mut left = room;
        for block in std::mem::take(&mut self.blocks) {
            let Some(after) = left.checked_sub(content::tokens(&block)) else {
                self.keep_start_of(block, left as usize * BYTES_PER_TOKEN);
                break;
            };
            self.blocks.push(block);
            left = after;
        }
        self.tokens = room;
        self.shortened = true;
        self.stop_reason = stop_reason.into();
        self.stop_details = Value::Null;
    }

    fn keep_start_of(&mut self, mut block: Value, bytes: usize) {
        let start = |text: &str, bytes: usize| text[..text.floor_char_boundary(bytes)].to_owned();
        match kind(&block) {
            _ if bytes == 0 => return,
            "text" => block["text"] = start(field(&block, "text"), bytes).into(),
            "thinking" => block["thinking"] = start(field(&block, "thinking"), bytes).into(),
            "tool_use" | "server_tool_use" => {
                let bytes = bytes.saturating_sub(field(&block, "name").len());
                self.partial_input = Some(start(&block["input"].to_string(), bytes));
                block["input"] = json!({});
            }
            _ => return,
        }
        self.blocks.push(block);
    }
}

fn padded(reply: &Reply, room: u64) -> Vec<Value> {
    let mut blocks = reply.blocks.clone();
    let written: u64 = blocks.iter().map(content::tokens).sum();
    // Padding past the limit would only be cut off again.
    let missing = reply.output_tokens.saturating_sub(written).min(room + 1);
    if missing > 0 {
        let padding = PADDING.repeat(missing as usize);
        match blocks.iter_mut().rfind(|block| kind(block) == "text") {
            Some(block) => block["text"] = format!("{}{padding}", field(block, "text")).into(),
            None => {
                blocks.insert(reply.leading_thoughts(), json!({"type": "text", "text": padding}))
            }
        }
    }
    blocks
}
