//! A message on the wire: as one JSON object, or as server-sent events.

use bytes::Bytes;
use serde_json::{Value, json};

use super::answer::Answer;
use super::cache::Input;
use super::content::{field, kind};
use super::log::Usage;

const DELTAS_PER_BLOCK: usize = 3;
const LARGEST_DELTA: usize = 4096;

pub(super) struct Message {
    pub(super) model: String,
    pub(super) input: Input,
    pub(super) answer: Answer,
    pub(super) us_only: bool,
}

impl Message {
    pub(super) fn usage(&self) -> Usage {
        let Input { uncached, read, .. } = self.input;
        Usage {
            input: uncached,
            cache_write: self.input.written(),
            cache_read: read,
            output: self.answer.tokens,
        }
    }

    /// The response to a request that is not streamed.
    pub(super) fn whole(&self) -> Value {
        let mut message = self.blank(self.answer.tokens);
        message["content"] = json!(self.answer.blocks);
        message["stop_reason"] = json!(self.answer.stop_reason);
        message["stop_details"] = self.answer.stop_details.clone();
        message
    }

    pub(super) fn opening(&self) -> Bytes {
        event(&json!({"type": "message_start", "message": self.blank(self.answer.tokens.min(1))}))
    }

    /// The events between the opening and the closing.
    pub(super) fn content(&self) -> Vec<Bytes> {
        let mut events = vec![event(&json!({"type": "ping"}))];
        for (index, block) in self.answer.blocks.iter().enumerate() {
            let is_last = index + 1 == self.answer.blocks.len();
            let (start, deltas) =
                take_apart(block, self.answer.partial_input.as_deref().filter(|_| is_last));
            events.push(event(
                &json!({"type": "content_block_start", "index": index, "content_block": start}),
            ));
            for delta in deltas {
                events.push(event(
                    &json!({"type": "content_block_delta", "index": index, "delta": delta}),
                ));
            }
            events.push(event(&json!({"type": "content_block_stop", "index": index})));
        }
        events
    }

    pub(super) fn closing(&self) -> Bytes {
        let Answer { stop_reason, stop_details, tokens, .. } = &self.answer;
        let delta = json!({"stop_reason": stop_reason, "stop_sequence": null, "stop_details": stop_details});
        let message_delta =
            json!({"type": "message_delta", "delta": delta, "usage": self.counts(*tokens)});
        [event(&message_delta), event(&json!({"type": "message_stop"}))].concat().into()
    }

    fn blank(&self, output_tokens: u64) -> Value {
        let mut usage = self.counts(output_tokens);
        usage["cache_creation"] = json!({"ephemeral_5m_input_tokens": self.input.write_5m, "ephemeral_1h_input_tokens": self.input.write_1h});
        usage["service_tier"] = json!("standard");
        usage["inference_geo"] = json!(if self.us_only { "us" } else { "global" });
        json!({
            "id": self.answer.id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [],
            "stop_reason": null,
            "stop_sequence": null,
            "stop_details": null,
            "usage": usage,
        })
    }

    fn counts(&self, output_tokens: u64) -> Value {
        json!({
            "input_tokens": self.input.uncached,
            "cache_creation_input_tokens": self.input.written(),
            "cache_read_input_tokens": self.input.read,
            "output_tokens": output_tokens,
        })
    }
}

pub(super) fn event(data: &Value) -> Bytes {
    format!("event: {}\ndata: {data}\n\n", field(data, "type")).into()
}

/// A block as it starts, and the deltas that fill it in.
fn take_apart(block: &Value, partial_input: Option<&str>) -> (Value, Vec<Value>) {
    let mut start = block.clone();
    let mut deltas = Vec::new();
    match kind(block) {
        "text" => {
            start["text"] = json!("");
            deltas.extend(
                pieces(field(block, "text"))
                    .map(|text| json!({"type": "text_delta", "text": text})),
            );
        }
        "thinking" => {
            start["thinking"] = json!("");
            start["signature"] = json!("");
            let thoughts = pieces(field(block, "thinking"));
            deltas.extend(thoughts.map(|text| json!({"type": "thinking_delta", "thinking": text})));
            deltas.push(json!({"type": "signature_delta", "signature": block["signature"]}));
        }
        "tool_use" | "server_tool_use" => {
            start["input"] = json!({});
            // The API opens with an empty fragment, and for a call with no arguments sends no other.
            let whole = if block["input"] == start["input"] {
                String::new()
            } else {
                block["input"].to_string()
            };
            let fragments = std::iter::once("").chain(pieces(partial_input.unwrap_or(&whole)));
            deltas.extend(
                fragments.map(|json| json!({"type": "input_json_delta", "partial_json": json})),
            );
        }
        _ => {}
    }
    (start, deltas)
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let size = text.len().div_ceil(DELTAS_PER_BLOCK).min(LARGEST_DELTA);
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(size));
        (!piece.is_empty()).then_some(piece)
    })
}
