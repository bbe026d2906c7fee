//! Messages as the model sees them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::{ToolCall, ToolOutput, ToolStatus};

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
    /// Thinking, a tool result, or a kind that is newer than this build.
    Other,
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
        Self::new(
            &json!({"type": "tool_result", "tool_use_id": id, "content": output.text, "is_error": is_error}),
        )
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
            _ => BlockView::Other,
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// An opening that other agents are given too. It is cached apart from the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Arc<str>>,
    /// This agent's own task.
    pub text: String,
}

impl Prompt {
    /// A prompt with no shared opening.
    pub fn new(text: impl Into<String>) -> Self {
        Self { shared: None, text: text.into() }
    }
}
