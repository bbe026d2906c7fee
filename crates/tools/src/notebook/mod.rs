//! The NotebookEdit tool: one cell of a Jupyter notebook.

mod document;
mod json;

use std::fmt::Display;
use std::path::PathBuf;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::document::{CellType, Notebook};
use crate::blocking::{Cancel, run_blocking};
use crate::editing::Target;
use crate::page::counted;
use crate::tool::{failure, object_schema};
use crate::{Tool, ToolContext};

/// Replaces, inserts or deletes a notebook's cell.
pub(crate) struct NotebookEdit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    notebook_path: PathBuf,
    new_source: Option<String>,
    cell_id: Option<String>,
    cell_type: Option<CellType>,
    edit_mode: Option<Mode>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Replace,
    Insert,
    Delete,
}

#[async_trait]
impl Tool for NotebookEdit {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "NotebookEdit".into(),
            description: "Replace (the default), insert or delete a cell of a Jupyter notebook that you have Read. \
                          Insert needs cell_type, and adds after cell_id or else at the top."
                .into(),
            input_schema: object_schema(
                json!({
                    "notebook_path": {"type": "string"},
                    "new_source": {"type": "string"},
                    "cell_id": {"type": "string", "description": "Its id, or cell-N counting from 0"},
                    "cell_type": {"type": "string", "enum": ["code", "markdown"]},
                    "edit_mode": {"type": "string", "enum": ["replace", "insert", "delete"]},
                }),
                &["notebook_path", "new_source"],
            ),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        run_blocking(input, context, edit).await
    }
}

fn edit(input: Input, context: &ToolContext, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let target = Target::open_existing(&input.notebook_path, context)?;
    let name = &target.name;
    let invalid =
        |cause: &dyn Display| failure(&format!("{name} is not a valid notebook: {cause}."));
    let text = str::from_utf8(&target.text).map_err(|error| invalid(&error))?;
    let notebook = Notebook::parse(text).map_err(|error| invalid(&error))?;

    let find = |id: &str| {
        notebook.find(id).ok_or_else(|| {
            let cells = counted(notebook.cell_count(), "cell");
            failure(&format!(
                "{name} has {cells}, and none is `{id}`. Use an id, or cell-N from cell-0."
            ))
        })
    };
    let missing = |parameter| failure(&format!("This edit_mode needs `{parameter}`."));
    let source = || input.new_source.as_deref().ok_or_else(|| missing("new_source"));
    let given_id = input.cell_id.as_deref().filter(|id| !id.is_empty());
    let needed_id = || given_id.ok_or_else(|| missing("cell_id"));
    let mode = input.edit_mode.unwrap_or_default();
    let (verb, (text, id)) = match mode {
        Mode::Replace => {
            let id = needed_id()?;
            ("Replaced", (notebook.replace(find(id)?, source()?, input.cell_type), id.to_owned()))
        }
        Mode::Insert => {
            let at = given_id.map(find).transpose()?.map_or(0, |before| before + 1);
            let kind = input.cell_type.ok_or_else(|| missing("cell_type"))?;
            ("Inserted", notebook.insert(at, source()?, kind))
        }
        Mode::Delete => {
            let id = needed_id()?;
            ("Deleted", (notebook.delete(find(id)?), id.to_owned()))
        }
    };
    let report = ToolOutput::ok(format!("{verb} cell {id} in {name}."))
        .with_data(json!({"notebook_path": name, "cell_id": id, "edit_mode": mode}));
    target.save(text.into_bytes(), report, cancel)
}
