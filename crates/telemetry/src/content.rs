//! Prompts, replies and tools' input and output, in the form of the GenAI conventions. They are recorded only on request.

use fleet_protocol::{Block, BlockView};
use serde_json::{Value, json};

use crate::traces::traces;

/// Collectors refuse a whole batch that is too large.
const MOST_BYTES: usize = 8 << 10;

pub(crate) fn is_wanted() -> bool {
    traces().is_some_and(|traces| traces.captures_content)
}

pub(crate) fn clipped(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MOST_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

/// One message, in a list. Thinking and attachments are left out.
pub(crate) fn messages(role: &str, blocks: &[Block], finish_reason: Option<&str>) -> String {
    let part = |block: &Block| match block.view() {
        BlockView::Text(text) => Some(json!({"type": "text", "content": clipped(&text)})),
        // Its arguments are on its own span.
        BlockView::ToolUse(call) => {
            Some(json!({"type": "tool_call", "id": call.id, "name": call.name}))
        }
        BlockView::Other(_) => None,
    };
    let mut message =
        json!({"role": role, "parts": Value::from_iter(blocks.iter().filter_map(part))});
    if let Some(reason) = finish_reason {
        message["finish_reason"] = reason.into();
    }
    json!([message]).to_string()
}
