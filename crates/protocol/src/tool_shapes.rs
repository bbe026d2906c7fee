//! A tool's result in the shapes that hooks and programs on the official SDKs read.
//!
//! The journal keeps no second copy of a call's input or text, so those fields are filled in from them here.

use serde_json::{Value, json};

use crate::{AGENT_TOOL, Block, STRUCTURED_OUTPUT_TOOL, ToolOutput, ToolStatus};

impl ToolOutput {
    /// The result as a block. A subagent or an MCP tool answers with a list of blocks, even if that is one text.
    pub fn shown_block(&self, id: &str, tool: &str) -> Block {
        let block = Block::tool_result(id, self);
        let is_listed = tool == AGENT_TOOL || is_mcp(tool);
        if !is_listed || self.status != ToolStatus::Ok || !self.attachments.is_empty() {
            return block;
        }
        let mut fields = json!(block);
        fields["content"] = self.text_blocks();
        Block::new(&fields)
    }

    /// The facts and the text together: a hook's `tool_response`, and a message's `tool_use_result`.
    pub fn structured(&self, tool: &str, input: &Value) -> Value {
        if self.status != ToolStatus::Ok {
            return self.text.as_str().into();
        }
        let mut facts = if self.data.is_object() { self.data.clone() } else { json!({}) };
        // Notes for the model follow a listing after an empty line.
        let listed = || self.text.lines().take_while(|line| !line.is_empty());
        match tool {
            STRUCTURED_OUTPUT_TOOL => return self.data.clone(),
            _ if is_mcp(tool) && self.data.is_null() => return self.text_blocks(),
            "Bash" => {
                (facts["stdout"], facts["stderr"]) = (self.text.as_str().into(), "".into());
                facts["isImage"] = false.into();
            }
            "Read" if facts["type"] == "text" => {
                let lines = listed().filter_map(|line| Some(line.split_once('\t')?.1));
                facts["file"]["content"] = lines.collect::<Vec<_>>().join("\n").into();
            }
            "Read" if facts["file"].is_object() => {
                facts["file"]["content"] = self.text.as_str().into()
            }
            "Write" => facts["content"] = input["content"].clone(),
            AGENT_TOOL => {
                facts["content"] = self.text_blocks();
                facts["prompt"] = input["prompt"].clone();
                facts["description"] = input["description"].clone();
            }
            _ => facts["content"] = self.text.as_str().into(),
        }
        match tool {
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
            _ => {}
        }
        facts
    }

    /// Takes a hook's replacement: a text, content blocks, or an edited [`structured`](Self::structured) form. Nothing
    /// that the model would have seen of the original is kept.
    pub fn replace_with(&mut self, tool: &str, replacement: &Value) {
        let content = ["/stdout", "/file/content", "/content", ""]
            .iter()
            .find_map(|at| replacement.pointer(at))
            .unwrap_or(replacement);
        let texts = content.as_array().and_then(|blocks| {
            blocks.iter().map(|block| block["text"].as_str()).collect::<Option<Vec<_>>>()
        });
        self.text = texts
            .map(|texts| texts.join("\n"))
            .or(content.as_str().map(str::to_owned))
            .unwrap_or_else(|| replacement.to_string());
        self.attachments.clear();
        if tool != STRUCTURED_OUTPUT_TOOL {
            self.data = Value::Null;
        }
    }

    fn text_blocks(&self) -> Value {
        json!([{"type": "text", "text": self.text}])
    }
}

fn is_mcp(tool: &str) -> bool {
    tool.starts_with("mcp__")
}
