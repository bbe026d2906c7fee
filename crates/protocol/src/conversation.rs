//! Messages as the model sees them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::{Attachment, ToolCall, ToolOutput, ToolStatus};

/// One content block, kept as JSON text: it goes back to the API byte for byte and is never encoded twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Block(Arc<RawValue>);

/// The parts of a block that the loop acts on.
#[derive(Debug, PartialEq)]
pub enum BlockView {
    /// Prose.
    Text(String),
    /// A request to run a tool.
    ToolUse(ToolCall),
    /// Any other kind, by its `type`.
    Other(String),
}

#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    input: Value,
}

impl Block {
    /// Freezes a JSON object.
    pub fn new(object: &Value) -> Self {
        Self(
            serde_json::value::to_raw_value(object)
                .expect("a JSON value has only string keys")
                .into(),
        )
    }

    /// A text block.
    pub fn text(text: &str) -> Self {
        Self::new(&json!({"type": "text", "text": text}))
    }

    /// The answer to the tool call `id`.
    pub fn tool_result(id: &str, output: &ToolOutput) -> Self {
        let is_error = output.status != ToolStatus::Ok;
        let attached = output.attachments.iter().map(|Attachment { media_type, data, .. }| {
            let kind = if media_type.starts_with("image/") { "image" } else { "document" };
            json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}})
        });
        let text =
            (!output.text.trim().is_empty()).then(|| json!({"type": "text", "text": output.text}));
        let content = match text {
            _ if !output.attachments.is_empty() => text.into_iter().chain(attached).collect(),
            // The API takes no error without a text.
            None if is_error => json!("Failed."),
            _ => json!(output.text),
        };
        Self::new(
            &json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}),
        )
    }

    /// The text blocks among these, a line each.
    pub fn texts(blocks: &[Self]) -> String {
        let texts = blocks.iter().filter_map(|block| match block.view() {
            BlockView::Text(text) => Some(text),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The text of a tool result.
    pub fn result_text(&self) -> Option<String> {
        let block: Value = serde_json::from_str(self.json())
            .ok()
            .filter(|block: &Value| block["type"] == "tool_result")?;
        Some(block["content"].as_str().or(block["content"][0]["text"].as_str())?.to_owned())
    }

    /// This block, less one field.
    #[must_use]
    pub fn without(&self, field: &str) -> Self {
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_str(self.json()).unwrap_or_default();
        fields.shift_remove(field);
        Self::new(&fields.into())
    }

    /// The JSON text.
    pub fn json(&self) -> &str {
        self.0.get()
    }

    /// Reads the block.
    pub fn view(&self) -> BlockView {
        match serde_json::from_str(self.json()) {
            Ok(Fields { kind, text: Some(text), .. }) if kind == "text" => BlockView::Text(text),
            Ok(Fields { kind, id: Some(id), name: Some(name), input, .. })
                if kind == "tool_use" =>
            {
                BlockView::ToolUse(ToolCall { id, name, input })
            }
            Ok(Fields { kind, .. }) => BlockView::Other(kind),
            Err(_) => BlockView::Other(String::new()),
        }
    }
}

impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

/// Who speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The caller, and the tools.
    User,
    /// The model.
    Assistant,
}

/// One turn of speech.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// What they say.
    pub content: Vec<Block>,
}

/// What an agent is asked to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// Tells a new prompt from one that the agent's journal has already.
    pub id: String,
    /// What the model reads.
    pub content: Vec<Block>,
    /// If set, the agent only summarises its history, minding these instructions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compact: Option<String>,
}

impl Prompt {
    /// The task of an agent that only ever has one.
    pub fn only(text: &str) -> Self {
        Self { content: vec![Block::text(text)], ..Self::default() }
    }
}
