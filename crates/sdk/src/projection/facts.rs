//! A tool's result in the shapes that programs on the official SDKs read.
//!
//! The journal keeps no second copy of a call's input or text, so those fields are filled in from them here.

use fleet_protocol::{AGENT_TOOL, Block, ToolOutput, ToolStatus};
use serde_json::{Value, json};

/// The result as a block. A subagent or an MCP tool answers with a list of blocks, even if that is one text.
pub(super) fn result_block(id: &str, tool: &str, output: &ToolOutput) -> Block {
    let block = Block::tool_result(id, output);
    let is_listed = tool == AGENT_TOOL || is_mcp(tool);
    if !is_listed || output.status != ToolStatus::Ok || !output.attachments.is_empty() {
        return block;
    }
    let mut fields = json!(block);
    fields["content"] = text_blocks(output);
    Block::new(&fields)
}

/// The message's `tool_use_result`.
pub(super) fn tool_use_result(tool: &str, input: &Value, output: &ToolOutput) -> Value {
    if output.status != ToolStatus::Ok {
        return output.text.as_str().into();
    }
    let mut facts = output.structured(tool);
    // Notes for the model follow a listing after an empty line.
    let listed = || output.text.lines().take_while(|line| !line.is_empty());
    match tool {
        "Read" if facts["type"] == "text" => {
            let lines = listed().filter_map(|line| Some(line.split_once('\t')?.1));
            facts["file"]["content"] = lines.collect::<Vec<_>>().join("\n").into();
        }
        "Write" => facts["content"] = input["content"].clone(),
        "Edit" => {
            facts["oldString"] = input["old_string"].clone();
            facts["newString"] = input["new_string"].clone();
        }
        "Glob" | "Grep" => {
            let names_files = tool == "Glob" || facts["mode"] == "files_with_matches";
            let count = facts["numFiles"].as_u64().filter(|_| names_files).unwrap_or(0);
            // Grep opens with a line that counts them.
            let names = listed().skip(usize::from(tool == "Grep"));
            facts["filenames"] = names.take(count as usize).collect();
        }
        "Bash" => facts["isImage"] = false.into(),
        AGENT_TOOL => {
            facts["content"] = text_blocks(output);
            facts["prompt"] = input["prompt"].clone();
            facts["description"] = input["description"].clone();
        }
        _ if is_mcp(tool) && output.data.is_null() => return text_blocks(output),
        _ => {}
    }
    facts
}

fn is_mcp(tool: &str) -> bool {
    tool.starts_with("mcp__")
}

fn text_blocks(output: &ToolOutput) -> Value {
    json!([{"type": "text", "text": output.text}])
}
