//! The Edit tool: replaces exact text in a file.

use std::borrow::Cow;
use std::path::PathBuf;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Target;
use super::lines::{Offsets, as_shown, rewrite, usual_ending};
use crate::blocking::{Cancel, run_blocking};
use crate::page::counted;
use crate::tool::{failure, object_schema};
use crate::{Tool, ToolContext};

/// Replaces text in a file.
pub(crate) struct Edit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    file_path: PathBuf,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

#[async_trait]
impl Tool for Edit {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Edit".into(),
            description: "Replace text in a file that you have Read. old_string must match exactly, indentation \
                          included and without Read's line numbers, and only once unless replace_all is set."
                .into(),
            input_schema: object_schema(
                json!({
                    "file_path": {"type": "string"},
                    "old_string": {"type": "string", "description": "Empty to create the file"},
                    "new_string": {"type": "string"},
                    "replace_all": {"type": "boolean"},
                }),
                &["file_path", "old_string", "new_string"],
            ),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        run_blocking(input, context, edit).await
    }
}

fn edit(input: Input, context: &ToolContext, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let (old, new) = (as_shown(input.old_string.as_bytes()), as_shown(input.new_string.as_bytes()));
    if old == new {
        return Err(failure(
            "old_string and new_string are the same, so there is nothing to change.",
        ));
    }
    let replace_all = input.replace_all.unwrap_or(false);
    let open = if old.is_empty() { Target::open } else { Target::open_existing };
    let target = open(&input.file_path, context)?;
    let name = &target.name;
    let (text, message) = if !old.is_empty() {
        let (text, count) = replace(&target, &old, &new, replace_all, cancel)?;
        (text, format!("Replaced {} in {name}.", counted(count, "occurrence")))
    } else if target.text.is_empty() {
        (target.without_second_mark(&input.new_string).into(), format!("Created {name}."))
    } else {
        return Err(failure(&format!(
            "{name} already has content, so old_string cannot be empty."
        )));
    };
    let facts = json!({"filePath": name, "replaceAll": replace_all});
    target.save(text, ToolOutput::ok(message).with_data(facts), cancel)
}

/// The new text, and how many replacements were made.
fn replace(
    target: &Target,
    old: &str,
    new: &str,
    replace_all: bool,
    cancel: &Cancel,
) -> Result<(Vec<u8>, usize), ToolOutput> {
    let ending = usual_ending(&target.text);
    // Read does not show that a final newline is missing, so one is lent while whole lines are matched.
    let lends_newline = old.ends_with('\n')
        && old.contains(|character| character != '\n')
        && !matches!(target.text.last(), None | Some(b'\n' | b'\r'));
    let stored: Cow<'_, [u8]> =
        if lends_newline { [&target.text, ending].concat().into() } else { (&target.text).into() };
    let shown = as_shown(&stored);
    let count = count_matches(&shown, old, replace_all, &target.name)?;

    let (mut text, mut offsets, mut copied) = (Vec::new(), Offsets::new(&stored), 0);
    for (at, _) in shown.match_indices(old) {
        cancel.check().map_err(|error| failure(&error.to_string()))?;
        let (start, end) = (offsets.stored(at), offsets.stored(at + old.len()));
        text.extend_from_slice(&stored[copied..start]);
        text.extend(rewrite(&stored[start..end], new, ending)?);
        target.check_size(text.len())?;
        copied = end;
    }
    text.extend_from_slice(&stored[copied..]);
    if lends_newline && text.pop_if(|last| *last == b'\n').is_some() {
        text.pop_if(|last| *last == b'\r');
    }
    Ok((text, count))
}

fn count_matches(text: &str, old: &str, many: bool, name: &str) -> Result<usize, ToolOutput> {
    let count = text.matches(old).count();
    if count == 0 {
        return Err(failure(&format!(
            "old_string was not found in {name}. It must match exactly, whitespace included."
        )));
    }
    // Matches that overlap are counted once, but are just as ambiguous.
    if !many && text.find(old) != text.rfind(old) {
        return Err(failure(&format!(
            "old_string matches {} places in {name}. Add surrounding text to pick one, or set replace_all.",
            count.max(2)
        )));
    }
    Ok(count)
}
