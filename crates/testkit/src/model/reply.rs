//! What a script tells the server to do.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::content;
use super::error::ApiError;

/// The script's answer to one request: its content, its timing and how it goes wrong.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) blocks: Vec<Value>,
    pub(super) stop_reason: Option<String>,
    pub(super) stop_details: Value,
    pub(super) output_tokens: u64,
    pub(super) us_only: bool,
    pub(super) delay: Duration,
    pub(super) lasting: Duration,
    pub(super) gate: Option<Gate>,
    pub(super) fault: Option<Fault>,
    pub(super) headers: HeaderMap,
}

#[derive(Clone, Debug)]
pub(super) enum Fault {
    Stall,
    Cut,
    ErrorEvent(ApiError),
    ErrorStatus(ApiError),
}

impl Reply {
    /// A reply with no content.
    pub fn empty() -> Reply {
        Reply::default()
    }

    /// A reply of one text block.
    pub fn text(text: impl Into<String>) -> Reply {
        Reply::empty().and_text(text)
    }

    /// A reply of one tool call.
    pub fn tool(name: impl Into<String>, input: Value) -> Reply {
        Reply::empty().and_tool(name, input)
    }

    /// An error status, which costs nothing.
    pub fn error(status: u16, error_type: &str) -> Reply {
        assert!(StatusCode::from_u16(status).is_ok(), "{status} is not an HTTP status");
        Reply::empty()
            .failing(Fault::ErrorStatus(ApiError { status, ..ApiError::scripted(error_type) }))
    }

    /// Adds a text block.
    pub fn and_text(self, text: impl Into<String>) -> Reply {
        self.and_block(json!({"type": "text", "text": text.into()}))
    }

    /// Adds a tool call. The server chooses its id.
    pub fn and_tool(self, name: impl Into<String>, input: Value) -> Reply {
        self.and_block(json!({"type": "tool_use", "id": null, "name": name.into(), "input": input}))
    }

    /// Adds any block as it is, except that a `thinking` block is signed and a `tool_use` with no id gets one.
    pub fn and_block(mut self, raw: Value) -> Reply {
        self.blocks.push(raw);
        self
    }

    /// Puts a signed thinking block ahead of the text and tool calls.
    pub fn thinking(mut self, text: impl Into<String>) -> Reply {
        self.blocks
            .insert(self.leading_thoughts(), json!({"type": "thinking", "thinking": text.into()}));
        self
    }

    /// Replaces the default stop reason, which is `tool_use` if there is a tool call and otherwise `end_turn`.
    pub fn stop_reason(mut self, reason: &str) -> Reply {
        self.stop_reason = Some(reason.into());
        self
    }

    /// Sets `stop_details`, as a refusal has.
    pub fn stop_details(mut self, details: Value) -> Reply {
        self.stop_details = details;
        self
    }

    /// Pads the reply to this many tokens, in its last text block or in a new one ahead of its tool calls.
    ///
    /// A larger reply is left alone. `u64::MAX` uses up whatever `max_tokens` allows.
    pub fn output_tokens(mut self, tokens: u64) -> Reply {
        self.output_tokens = tokens;
        self
    }

    /// Reports `inference_geo: "us"` and bills 1.1 times the price.
    pub fn us_only(mut self) -> Reply {
        self.us_only = true;
        self
    }

    /// Waits before the response begins.
    pub fn delay(mut self, delay: Duration) -> Reply {
        self.delay = delay;
        self
    }

    /// Spreads the events after `message_start` over this long.
    pub fn lasting(mut self, duration: Duration) -> Reply {
        self.lasting = duration;
        self
    }

    /// Waits after `message_start` until the gate opens. An error status waits before it is sent.
    pub fn held_by(mut self, gate: &Gate) -> Reply {
        self.gate = Some(gate.clone());
        self
    }

    /// Sends `message_start` and then nothing, for ever. Billed in full.
    pub fn stall(self) -> Reply {
        self.failing(Fault::Stall)
    }

    /// Drops the connection half-way through the content. Billed in full.
    pub fn cut(self) -> Reply {
        self.failing(Fault::Cut)
    }

    /// Follows `message_start` with an `error` event. Billed in full, as the worst that the API might do.
    ///
    /// A request that is not streamed gets the matching error status instead.
    pub fn stream_error(self, error_type: &str) -> Reply {
        self.failing(Fault::ErrorEvent(ApiError::scripted(error_type)))
    }

    /// Sets the message of an [`error`](Reply::error) or a [`stream_error`](Reply::stream_error).
    pub fn message(mut self, message: &str) -> Reply {
        self.error_mut().message = message.into();
        self
    }

    /// Sets `error.details.error_code` of an [`error`](Reply::error) or a [`stream_error`](Reply::stream_error).
    pub fn error_code(mut self, code: &str) -> Reply {
        self.error_mut().code = Some(code.into());
        self
    }

    /// Adds a response header, such as `retry-after`.
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Reply {
        let name = HeaderName::try_from(name).expect("a scripted header needs a valid name");
        let value =
            HeaderValue::try_from(value.as_ref()).expect("a scripted header needs a valid value");
        self.headers.append(name, value);
        self
    }

    pub(super) fn leading_thoughts(&self) -> usize {
        self.blocks.iter().take_while(|block| content::is_thinking(block)).count()
    }

    fn failing(mut self, fault: Fault) -> Reply {
        self.fault = Some(fault);
        self
    }

    fn error_mut(&mut self) -> &mut ApiError {
        match &mut self.fault {
            Some(Fault::ErrorEvent(error) | Fault::ErrorStatus(error)) => error,
            Some(Fault::Stall | Fault::Cut) | None => {
                panic!("only an error has a message or an error code")
            }
        }
    }
}

/// Holds replies back until a test lets them go. Clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    /// Releases the replies that are waiting, and all later ones.
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn opened(&self) {
        self.0.subscribe().wait_for(|open| *open).await.expect("a gate holds its own sender");
    }
}
