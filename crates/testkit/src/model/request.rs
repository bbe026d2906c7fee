//! A request, as scripts and tests read it.

use std::sync::Arc;

use axum::http::HeaderMap;
use serde_json::Value;

use super::content::{self, items};

/// One request to the model. It is cheap to clone, and a missing field reads as empty.
#[derive(Clone, Debug)]
pub struct Request(Arc<Received>);

#[derive(Debug)]
struct Received {
    headers: HeaderMap,
    body: Value,
    bytes: usize,
}

/// A `tool_result` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    /// Its text blocks, joined by newlines.
    pub text: String,
    /// Whether it is marked as failed.
    pub is_error: bool,
}

impl Request {
    pub(super) fn new(headers: HeaderMap, body: Value, bytes: usize) -> Request {
        Request(Arc::new(Received { headers, body, bytes }))
    }

    /// The JSON body; null if it was too large or not JSON.
    pub fn body(&self) -> &Value {
        &self.0.body
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers.get(name)?.to_str().ok()
    }

    /// The size of the body as it was sent.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// The model asked for.
    pub fn model(&self) -> &str {
        content::field(self.body(), "model")
    }

    /// The limit on output.
    pub fn max_tokens(&self) -> u64 {
        self.body()["max_tokens"].as_u64().unwrap_or(0)
    }

    /// How many assistant messages the history holds: 0 in a conversation's first request.
    pub fn turn(&self) -> usize {
        self.contents_from("assistant").count()
    }

    /// The system prompt, its blocks joined by newlines.
    pub fn system(&self) -> String {
        content::text(&self.body()["system"])
    }

    /// All text of the first user message.
    pub fn prompt(&self) -> String {
        self.contents_from("user").next().map(content::text).unwrap_or_default()
    }

    /// The text blocks of the last user message, without its tool results.
    pub fn last_text(&self) -> String {
        self.contents_from("user").next_back().map(content::text).unwrap_or_default()
    }

    /// The names of the tools on offer, in order.
    pub fn tool_names(&self) -> Vec<&str> {
        items(&self.body()["tools"]).iter().filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// The tool results in the last user message, in order.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        let blocks = self.contents_from("user").next_back().map(items).unwrap_or_default();
        blocks
            .iter()
            .filter(|block| block["type"] == "tool_result")
            .map(|block| ToolResult {
                text: content::text(&block["content"]),
                is_error: block["is_error"] == true || block["status"] == "failed",
            })
            .collect()
    }

    pub(super) fn messages(&self) -> &[Value] {
        items(&self.body()["messages"])
    }

    fn contents_from(&self, role: &'static str) -> impl DoubleEndedIterator<Item = &Value> {
        self.messages()
            .iter()
            .filter(move |message| message["role"] == role)
            .map(|message| &message["content"])
    }
}
