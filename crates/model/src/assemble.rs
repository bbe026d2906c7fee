//! Builds a reply from its events.
//!
//! Blocks stay plain JSON, so a field or a kind that is newer than the client goes back to the API unchanged.

use fleet_protocol::{Block, CallError, Reply, StopReason, Usage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Far above what the largest `max_tokens` can produce.
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_BLOCKS: usize = 10_000;

struct OpenBlock {
    fields: Map<String, Value>,
    input_json: String,
}

#[derive(Default)]
pub(crate) struct Assembler {
    request_id: Option<String>,
    /// The fields of `message_start`, overwritten by those of each `message_delta`.
    message: Option<Map<String, Value>>,
    usage: Map<String, Value>,
    has_final_usage: bool,
    blocks: Vec<OpenBlock>,
    bytes: usize,
    complete: bool,
}

fn malformed(what: &str) -> CallError {
    CallError::lost(format!("The API sent a malformed stream: {what}"))
}

fn overwrite(fields: &mut Map<String, Value>, newer: &Value) {
    let present = newer.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.extend(present.map(|(key, value)| (key.clone(), value.clone())));
}

impl Assembler {
    pub(crate) fn new(request_id: Option<String>) -> Self {
        Self { request_id, ..Self::default() }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.message.is_some()
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.complete
    }

    pub(crate) fn push(&mut self, event: &Value) -> Result<(), CallError> {
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                self.bytes += event.to_string().len();
                overwrite(self.message.insert(Map::new()), &event["message"]);
                overwrite(&mut self.usage, &event["message"]["usage"]);
            }
            "content_block_start" => {
                let fields = event["content_block"]
                    .as_object()
                    .filter(|_| event["index"] == self.blocks.len());
                let fields = fields.ok_or_else(|| malformed("a block is out of order"))?.clone();
                self.bytes += event["content_block"].to_string().len();
                self.blocks.push(OpenBlock { fields, input_json: String::new() });
            }
            "content_block_delta" => {
                let block = event["index"]
                    .as_u64()
                    .and_then(|index| self.blocks.get_mut(usize::try_from(index).ok()?));
                self.bytes +=
                    block.ok_or_else(|| malformed("a delta has no block"))?.extend(&event["delta"]);
            }
            "message_delta" => {
                self.bytes += event.to_string().len();
                overwrite(
                    self.message.as_mut().ok_or_else(|| malformed("it has no start"))?,
                    &event["delta"],
                );
                overwrite(&mut self.usage, &event["usage"]);
                self.has_final_usage |= event["usage"]["output_tokens"].is_u64();
            }
            "message_stop" => self.complete = true,
            _ => {}
        }
        if self.bytes > MAX_REPLY_BYTES || self.blocks.len() > MAX_BLOCKS {
            return Err(CallError {
                retryable: false,
                ..malformed("the reply is over 32 MiB or 10,000 blocks")
            });
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Reply, CallError> {
        let message = self.message.filter(|_| self.complete).map(Value::Object);
        let message = message
            .ok_or_else(|| CallError::lost("The stream ended before the reply was complete"))?;
        let stop_reason = StopReason::deserialize(&message["stop_reason"])
            .map_err(|_| malformed("it has no stop reason"))?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let usage = Value::Object(self.usage);
        Ok(Reply {
            id: text(&message["id"]).unwrap_or_default(),
            model: text(&message["model"]).unwrap_or_default(),
            content: self
                .blocks
                .into_iter()
                .filter_map(|block| block.close(stop_reason == StopReason::MaxTokens))
                .collect(),
            stop_reason,
            stop_category: text(&message["stop_details"]["category"]),
            usage: (self.has_final_usage && usage["input_tokens"].is_u64())
                .then(|| read_usage(&usage)),
            us_only: usage["inference_geo"] == "us",
            request_id: self.request_id,
        })
    }
}

fn read_usage(usage: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    // Only the first event splits cache writes by lifetime, so the rest of the final total is of the kind Fleet asks for.
    let cache_write_1h = count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]);
    Usage {
        input: count(&usage["input_tokens"]),
        cache_write_5m: count(&usage["cache_creation_input_tokens"]).saturating_sub(cache_write_1h),
        cache_write_1h,
        cache_read: count(&usage["cache_read_input_tokens"]),
        output: count(&usage["output_tokens"]),
        web_searches: count(&usage["server_tool_use"]["web_search_requests"]),
    }
}

impl OpenBlock {
    /// Applies a delta, and returns how many bytes it added.
    fn extend(&mut self, delta: &Value) -> usize {
        let field = match delta["type"].as_str().unwrap_or_default() {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "compaction_delta" => "content",
            "input_json_delta" => "partial_json",
            "citations_delta" => {
                match self.fields.entry("citations").or_insert(Value::Null) {
                    Value::Array(citations) => citations.push(delta["citation"].clone()),
                    none => *none = json!([delta["citation"]]),
                }
                return delta["citation"].to_string().len();
            }
            _ => return 0,
        };
        let piece = delta[field].as_str().unwrap_or_default();
        if field == "partial_json" {
            self.input_json.push_str(piece);
        } else {
            match self.fields.entry(field).or_insert(Value::Null) {
                Value::String(text) => text.push_str(piece),
                none => *none = piece.into(),
            }
        }
        piece.len()
    }

    /// Leaves out what the API would not take back: blank text, and thinking that was cut before its signature.
    fn close(self, cut: bool) -> Option<Block> {
        let mut block = Value::Object(self.fields);
        let blank = |field: &str| block[field].as_str().is_none_or(|text| text.trim().is_empty());
        if (block["type"] == "text" && blank("text"))
            || (cut && block["type"] == "thinking" && blank("signature"))
        {
            return None;
        }
        if !self.input_json.is_empty() {
            // No tool has this parameter, so the model is told that its call was bad.
            let input = serde_json::from_str(&self.input_json).ok().filter(|input: &Value| {
                input.is_object() && fleet_protocol::check_nesting(input).is_ok()
            });
            block["input"] = input.unwrap_or_else(|| json!({"INVALID_JSON": self.input_json}));
        } else if fleet_protocol::check_nesting(&block["input"]).is_err() {
            block["input"] = json!({"INVALID_JSON": block["input"].to_string()});
        }
        Some(Block::new(&block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(
        blocks: &[(Value, &[Value])],
        start_usage: Value,
        end: Value,
    ) -> Result<Reply, CallError> {
        let mut assembler = Assembler::default();
        assembler.push(&json!({"type": "message_start", "message": {"id": "m", "stop_reason": null, "usage": start_usage}}))?;
        for (index, (block, deltas)) in blocks.iter().enumerate() {
            assembler.push(
                &json!({"type": "content_block_start", "index": index, "content_block": block}),
            )?;
            assembler.push(&json!({"type": "an_event_from_the_future"}))?;
            for delta in *deltas {
                assembler.push(
                    &json!({"type": "content_block_delta", "index": index, "delta": delta}),
                )?;
            }
        }
        assembler.push(&end)?;
        assembler.push(&json!({"type": "message_stop"}))?;
        assembler.finish()
    }

    fn end(stop_reason: &str, usage: Value) -> Value {
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage})
    }

    #[test]
    fn final_usage_overwrites_only_the_fields_that_it_has() {
        let start = json!({"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 7,
            "cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 10}});
        let last =
            json!({"input_tokens": null, "output_tokens": 9, "cache_creation_input_tokens": 50});
        let usage = assemble(&[], start, end("end_turn", last)).unwrap().usage;
        assert_eq!(
            usage,
            Some(Usage {
                input: 5,
                cache_write_5m: 40,
                cache_write_1h: 10,
                cache_read: 7,
                output: 9,
                web_searches: 0
            })
        );
    }

    #[test]
    fn a_reply_without_final_usage_does_not_pass_for_free() {
        let reply = assemble(
            &[],
            json!({"input_tokens": 5, "output_tokens": 1}),
            end("end_turn", Value::Null),
        );
        assert_eq!(reply.unwrap().usage, None);
    }

    #[test]
    fn unknown_fields_kinds_and_reasons_are_kept() {
        let thinking = json!({"type": "thinking", "thinking": "", "novel": [1.5]});
        let signature = [json!({"type": "signature_delta", "signature": "s"})];
        let reply = assemble(
            &[(thinking, &signature), (json!({"type": "novel"}), &[])],
            json!({}),
            end("novel", json!({})),
        )
        .unwrap();
        let blocks: Vec<_> = reply.content.iter().map(Block::json).collect();
        assert_eq!(
            blocks,
            [
                r#"{"type":"thinking","thinking":"","novel":[1.5],"signature":"s"}"#,
                r#"{"type":"novel"}"#
            ]
        );
        assert_eq!(reply.stop_reason, StopReason::Unknown("novel".into()));
    }

    #[test]
    fn what_the_api_would_not_take_back_is_left_out() {
        let blocks = [
            (json!({"type": "text", "text": ""}), &[][..]),
            (json!({"type": "thinking", "thinking": "so"}), &[]),
        ];
        assert_eq!(assemble(&blocks, json!({}), end("max_tokens", json!({}))).unwrap().content, []);
    }

    #[test]
    fn tool_input_that_comes_whole_has_the_same_limit_of_depth() {
        let input = (0..100).fold(json!(1), |inner, _| json!({"a": inner}));
        let call = json!({"type": "tool_use", "id": "t", "name": "Read", "input": input});
        let reply = assemble(&[(call, &[])], json!({}), end("tool_use", json!({}))).unwrap();
        assert_eq!(reply.read().1[0].input, json!({"INVALID_JSON": input.to_string()}));
    }

    #[test]
    fn tool_input_that_is_broken_or_too_deep_becomes_a_bad_parameter() {
        for text in
            [r#"{"a": "#.to_owned(), format!(r#"{{"a":{}{}}}"#, "[".repeat(100), "]".repeat(100))]
        {
            let call = json!({"type": "tool_use", "id": "t", "name": "Read", "input": {}});
            let deltas = [json!({"type": "input_json_delta", "partial_json": text})];
            let (_, calls) =
                assemble(&[(call, &deltas)], json!({}), end("tool_use", json!({}))).unwrap().read();
            assert_eq!(calls[0].input, json!({"INVALID_JSON": text}));
        }
    }
}
