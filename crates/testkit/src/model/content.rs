//! Content blocks: their size in tokens and their identity, whatever way the JSON spells them.
//!
//! Content may be a string or a list of blocks. Here a string stands for a text block, so both forms agree.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

pub(super) const BYTES_PER_TOKEN: usize = 4;

/// Images and PDFs are priced by what they show, not by their base64. Each counts as one full page at most.
const TOKENS_PER_PAGE: u64 = 1600;

/// The elements of an array; none for anything else.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string field; empty if it is missing.
pub(super) fn field<'a>(value: &'a Value, name: &str) -> &'a str {
    value[name].as_str().unwrap_or_default()
}

pub(super) fn blocks(content: &Value) -> &[Value] {
    match content {
        Value::String(text) if !text.is_empty() => std::slice::from_ref(content),
        _ => items(content),
    }
}

pub(super) fn kind(block: &Value) -> &str {
    if block.is_string() { "text" } else { field(block, "type") }
}

pub(super) fn is_thinking(block: &Value) -> bool {
    matches!(kind(block), "thinking" | "redacted_thinking")
}

pub(super) fn block_text(block: &Value) -> &str {
    block.as_str().unwrap_or_else(|| field(block, "text"))
}

pub(super) fn text(content: &Value) -> String {
    blocks(content)
        .iter()
        .filter(|block| kind(block) == "text")
        .map(block_text)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The size of a block or a tool definition. A block counts the same as output and, later, as input.
pub(super) fn tokens(block: &Value) -> u64 {
    let for_bytes = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    match kind(block) {
        "text" => for_bytes(block_text(block).len()),
        "thinking" => for_bytes(field(block, "thinking").len()),
        "tool_use" | "server_tool_use" => {
            for_bytes(field(block, "name").len() + json_bytes(&block["input"]))
        }
        "tool_result" => blocks(&block["content"]).iter().map(tokens).sum::<u64>().max(1),
        "image" => for_bytes(json_bytes(&block["source"])).min(TOKENS_PER_PAGE),
        "document" if block["source"]["type"] == "base64" => {
            for_bytes(json_bytes(&block["source"])).min(TOKENS_PER_PAGE)
        }
        _ => for_bytes(
            substance(block).iter().map(|(key, value)| key.len() + json_bytes(value)).sum(),
        ),
    }
}

/// A hash that two blocks share exactly when the model would read them alike.
pub(super) fn fingerprint(block: &Value) -> u64 {
    if kind(block) == "text" {
        return hash(block_text(block));
    }
    let mut hasher = DefaultHasher::new();
    for (key, value) in substance(block) {
        key.hash(&mut hasher);
        if key == "content" && kind(block) == "tool_result" {
            blocks(value).iter().for_each(|inner| fingerprint(inner).hash(&mut hasher));
        } else {
            // `Value` hashes an object's keys in sorted order.
            value.hash(&mut hasher);
        }
    }
    hasher.finish()
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The fields that the model reads, sorted by name.
fn substance(block: &Value) -> Vec<(&String, &Value)> {
    let fields = block.as_object().into_iter().flat_map(Map::iter);
    let mut fields: Vec<_> =
        fields.filter(|(key, value)| *key != "cache_control" && !value.is_null()).collect();
    fields.sort_unstable_by_key(|(key, _)| *key);
    fields
}

/// The length of a value as compact JSON, leaving out escapes.
fn json_bytes(value: &Value) -> usize {
    let bracketed = |count: usize, inner: usize| 2 + inner + count.saturating_sub(1);
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => bracketed(items.len(), items.iter().map(json_bytes).sum()),
        Value::Object(fields) => bracketed(
            fields.len(),
            fields.iter().map(|(key, value)| key.len() + 3 + json_bytes(value)).sum(),
        ),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string().len(),
    }
}
