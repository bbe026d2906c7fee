//! What a tool is called, what it takes and what it gives back.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The tool that starts a subagent.
pub const AGENT_TOOL: &str = "Agent";

/// The type of subagent that it starts unless the call names another.
pub const GENERAL_PURPOSE: &str = "general-purpose";

/// The tool that fetches a page, which a helper agent then reads.
pub const WEB_FETCH_TOOL: &str = "WebFetch";

/// The tool that has a helper agent search the web.
pub const WEB_SEARCH_TOOL: &str = "WebSearch";

/// The tool through which the model asks the user.
pub const ASK_USER_TOOL: &str = "AskUserQuestion";

/// The tool that loads deferred tools.
pub const TOOL_SEARCH_TOOL: &str = "ToolSearch";

/// The tool through which an agent gives an answer that must match a schema.
pub const STRUCTURED_OUTPUT_TOOL: &str = "StructuredOutput";

/// What an agent's tools have asked to remember. It is journalled, so it outlasts a crash or a resume.
pub type Memory = BTreeMap<String, Value>;

/// The name under which a tool is known here. `Task` is the older name of `Agent`.
pub fn canonical_tool_name(name: &str) -> &str {
    if name == "Task" { AGENT_TOOL } else { name }
}

/// A tool as the model sees it, and what it may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// The name that the model calls.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// A JSON Schema for its input.
    pub input_schema: Value,
    /// Whether it leaves the world unchanged, so that it may run beside others and again after a crash.
    pub read_only: bool,
}

/// An image or a PDF for the model to look at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// `image/png`, `image/jpeg`, `image/gif`, `image/webp` or `application/pdf`.
    pub media_type: String,
    /// The file, in Base64.
    pub data: Arc<str>,
    /// How many pages a PDF has, and 1 for an image. It bounds the tokens.
    pub pages: u32,
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's name as the model wrote it.
    pub name: String,
    /// The arguments.
    pub input: Value,
}

/// How a tool call went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    /// It did its job.
    Ok,
    /// It could not.
    Failed,
    /// A guard stopped it.
    Denied,
}

/// A tool's answer. A failure is an answer too: the model reads it and carries on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// How it went.
    pub status: ToolStatus,
    /// Facts for programs, which the model does not see.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
    /// What the model looks at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Entries for the agent's [`Memory`], which replace those with the same keys.
    #[serde(default, skip_serializing_if = "Memory::is_empty")]
    pub remember: Memory,
}

const CUT_OFF: &str =
    "This call was stopped part-way and may have had effects. Check before you repeat it.";

impl ToolOutput {
    /// A successful answer.
    pub fn ok(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            status: ToolStatus::Ok,
            data: Value::Null,
            attachments: Vec::new(),
            remember: Memory::new(),
        }
    }

    /// A failure, with its cause.
    pub fn failed(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Failed, ..Self::ok(text) }
    }

    /// The answer to a call that a crash or a halt stopped after it had begun.
    pub fn cut_off() -> Self {
        Self::failed(CUT_OFF)
    }

    /// Whether it is [that answer](Self::cut_off).
    pub fn is_cut_off(&self) -> bool {
        self.status == ToolStatus::Failed && self.text == CUT_OFF
    }

    /// A refusal by a guard, with its reason.
    pub fn denied(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Denied, ..Self::ok(text) }
    }

    /// Adds facts for programs.
    #[must_use]
    pub fn with_data(self, data: Value) -> Self {
        Self { data, ..self }
    }

    /// Adds an entry for the agent's [`Memory`].
    #[must_use]
    pub fn remembering(mut self, key: impl Into<String>, value: Value) -> Self {
        self.remember.insert(key.into(), value);
        self
    }
}
