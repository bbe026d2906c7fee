//! One model call: the request, and how it ended.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AgentSpec, Block, BlockView, FailureKind, Message, ToolCall, Usage};

/// Everything that a call sends, but for `max_tokens`, which the budget decides.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The model, system prompt and tools.
    pub spec: Arc<AgentSpec>,
    /// The history.
    pub messages: Vec<Arc<Message>>,
}

/// Why the model stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// It finished.
    EndTurn,
    /// It wrote a stop sequence.
    StopSequence,
    /// It waits for tools.
    ToolUse,
    /// It reached `max_tokens`.
    MaxTokens,
    /// The API paused its own tool loop.
    PauseTurn,
    /// It declined.
    Refusal,
    /// It filled the context window.
    ModelContextWindowExceeded,
    /// Its output did not match a schema.
    SchemaEnforcementFailed,
    /// The API summarised the history and paused.
    Compaction,
    /// The API ran out of time.
    ServerTimeout,
    /// A reason that is newer than this build.
    #[serde(untagged)]
    Unknown(String),
}

/// A reply that arrived whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The API's id for the message.
    pub id: String,
    /// The model that answered.
    pub model: String,
    /// Its blocks.
    pub content: Vec<Block>,
    /// Why it ended.
    pub stop_reason: StopReason,
    /// The API's category for a refusal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_category: Option<String>,
    /// The final token counts, unless a gateway left them out.
    pub usage: Option<Usage>,
    /// Whether it was served under the surcharge for inference in the US only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub us_only: bool,
    /// The API's id for the request, which its support asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl Reply {
    /// Its prose, joined, and its tool calls.
    pub fn read(&self) -> (String, Vec<ToolCall>) {
        let (mut text, mut calls) = (String::new(), Vec::new());
        for block in &self.content {
            match block.view() {
                BlockView::Text(piece) => text.push_str(&piece),
                BlockView::ToolUse(call) => calls.push(call),
                BlockView::Other(_) => {}
            }
        }
        (text, calls)
    }
}

/// A call that gave no whole reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// What the agent fails with, if it gives up.
    pub kind: FailureKind,
    /// What went wrong, for people.
    pub message: String,
    /// The HTTP status, if there was an error status.
    pub status: Option<u16>,
    /// Whether another try can help.
    pub retryable: bool,
    /// How long the API asked everyone to wait.
    pub retry_after_ms: Option<u64>,
    /// Whether the provider may charge for it all the same.
    pub maybe_billed: bool,
}

impl CallError {
    /// A call that was never sent, and should not be tried again.
    pub fn unsent(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::ApiError,
            message: message.into(),
            status: None,
            retryable: false,
            retry_after_ms: None,
            maybe_billed: false,
        }
    }

    /// A call whose end was not seen.
    pub fn lost(message: impl Into<String>) -> Self {
        Self { retryable: true, maybe_billed: true, ..Self::unsent(message) }
    }
}
