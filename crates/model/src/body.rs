//! The JSON of a request, with its cache breakpoints.
//!
//! The API allows four. They go on the system prompt, on an opening that other agents share, on the newest user message,
//! and on the one before it, because a breakpoint looks back only twenty blocks for the last one.

use fleet_protocol::{Block, Effort, Request, Role};
use serde::{Serialize, Serializer, ser::Error as _};
use serde_json::{Value, json, value::RawValue};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Content<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct OutputConfig {
    effort: Effort,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Tool<'a> {
    Ours { name: &'a str, description: &'a str, input_schema: &'a Value },
    Servers(&'a Value),
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Content<'a>>,
}

struct Content<'a> {
    block: &'a Block,
    breakpoint: bool,
}

impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.block.json().strip_suffix('}').filter(|_| self.breakpoint) {
            Some(fields) => {
                let marked = format!(r#"{fields},"cache_control":{{"type":"ephemeral"}}}}"#);
                RawValue::from_string(marked).map_err(S::Error::custom)?.serialize(to)
            }
            None => self.block.serialize(to),
        }
    }
}

/// With no `max_tokens`, the body is one for counting tokens.
pub(crate) fn encode(request: &Request, max_tokens: Option<u64>) -> Vec<u8> {
    let spec = &request.spec;
    let unmarked = |block| Content { block, breakpoint: false };
    let mut messages: Vec<_> = (request.messages.iter())
        .map(|message| Message {
            role: message.role,
            content: message.content.iter().map(unmarked).collect(),
        })
        .collect();
    let newest_from_user =
        messages.iter_mut().rev().filter(|message| message.role == Role::User).take(2);
    for last in newest_from_user.filter_map(|message| message.content.last_mut()) {
        last.breakpoint = true;
    }
    if let Some(opening) = messages.first_mut().and_then(|message| message.content.first_mut()) {
        opening.breakpoint |= !spec.instructions.is_empty();
    }
    let system = (!spec.system.trim().is_empty()).then(|| Block::text(&spec.system));
    let body = Body {
        model: &spec.model.id,
        max_tokens,
        stream: max_tokens.is_some(),
        thinking: spec.model.thinking.map(|kind| json!({"type": kind})),
        output_config: spec.model.effort.map(|effort| OutputConfig { effort }),
        tools: (spec.tools.iter())
            .map(|tool| Tool::Ours {
                name: &tool.name,
                description: &tool.description,
                input_schema: &tool.input_schema,
            })
            .chain(spec.server_tool.iter().map(Tool::Servers))
            .collect(),
        system: system.as_ref().map(|block| [Content { block, breakpoint: true }]),
        messages,
    };
    serde_json::to_vec(&body).expect("blocks are JSON objects, and every key is a string")
}
