//! The events of a model's reply, as a run of JSON values.

use fleet_protocol::Reply;
use serde_json::{Deserializer, Value, json};

use crate::{Target, assemble::Assembler};

pub(super) const STREAM: Target = Target {
    name: "stream",
    run: stream,
    seeds: &[
        br#"{"type":"message_start","message":{"id":"a","usage":{"input_tokens":1,"cache_creation_input_tokens":2}}}
            {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
            {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"b"}}
            {"type":"content_block_delta","index":0,"delta":{"type":"citations_delta","citation":{}}}
            {"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":3}}"#,
        br#"{"type":"message_start","message":{"stop_reason":"tool_use"}}
            {"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
            {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"a"}}
            {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"b","name":"c","input":{}}}
            {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"d\":[1]}"}}"#,
    ],
};

/// A reply comes back whole from a journal, and so do its tool calls.
fn stream(input: &[u8]) {
    let mut assembler = Assembler::new(None);
    let events = Deserializer::from_slice(input).into_iter::<Value>().map_while(Result::ok);
    let mut events = events.chain([json!({"type": "message_stop"})]);
    let pushed = events.try_for_each(|event| assembler.push(&event));
    let Ok(reply) = pushed.and_then(|()| assembler.finish()) else { return };
    let again: Reply = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
    assert_eq!(again, reply);
    for call in reply.read().1 {
        // Journals and messages hold an input some levels down.
        let held = format!("{}{}{}", "[".repeat(32), call.input, "]".repeat(32));
        serde_json::from_str::<Value>(&held).unwrap();
    }
}
