//! The Write tool: a whole file.

use std::path::PathBuf;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Target;
use super::lines::{rewrite, usual_ending};
use crate::blocking::{Cancel, run_blocking};
use crate::page::counted;
use crate::tool::object_schema;
use crate::{Tool, ToolContext};

/// Creates or overwrites a file.
pub(crate) struct Write;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    file_path: PathBuf,
    content: String,
}

#[async_trait]
impl Tool for Write {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Write".into(),
            description: "Create a file and its folders, or overwrite a file that you have Read. \
                          To change part of a file, use Edit."
                .into(),
            input_schema: object_schema(
                json!({"file_path": {"type": "string"}, "content": {"type": "string"}}),
                &["file_path", "content"],
            ),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        run_blocking(input, context, write).await
    }
}

fn write(input: Input, context: &ToolContext, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let target = Target::open(&input.file_path, context)?;
    let content = target.without_second_mark(&input.content);
    target.check_size(content.len())?;
    let text = rewrite(&target.text, content, usual_ending(&target.text))?;
    let (verb, kind) = if target.exists() { ("Updated", "update") } else { ("Created", "create") };
    let lines = counted(content.lines().count(), "line");
    let report = ToolOutput::ok(format!("{verb} {} ({lines}).", target.name))
        .with_data(json!({"type": kind, "filePath": target.name}));
    target.save(text, report, cancel)
}
