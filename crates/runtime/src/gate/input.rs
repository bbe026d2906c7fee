//! The form in which guards see a call's input.

use std::path::{Component, Path, PathBuf};

use fleet_agent::ToolJob;
use fleet_protocol::ASK_USER_TOOL;
use serde_json::Value;

/// The model's input, without the forms that would slip past a hook or the permission callback.
pub(super) fn input_for_guards(job: &ToolJob, root: &Path, is_copy: bool) -> Value {
    let mut input = job.call.input.clone();
    let Some(fields) = input.as_object_mut() else { return input };
    let path = match job.tool.name.as_str() {
        "Read" | "Write" | "Edit" => fields.get_mut("file_path"),
        "NotebookEdit" => fields.get_mut("notebook_path"),
        "Glob" | "Grep" if is_copy => fields.get_mut("path"),
        // Only the user answers the model's questions.
        ASK_USER_TOOL => fields.shift_remove("answers").and(None),
        _ => None,
    };
    // Guards compare paths as text, and those written for Claude Code expect them absolute and without `..`.
    if let Some(Value::String(path)) = path.filter(|path| **path != "") {
        let given = is_copy.then(|| below_another_copy(Path::new(path), root)).flatten();
        let plain = root.join(given.unwrap_or(Path::new(path))).components().fold(
            PathBuf::new(),
            |mut plain, part| {
                if part == Component::ParentDir {
                    plain.pop();
                } else {
                    plain.push(part);
                }
                plain
            },
        );
        *path = plain.to_string_lossy().into_owned();
    }
    input
}

/// Every worker names its copy of a workspace alike, so a path that the model learnt on another leads here too.
fn below_another_copy<'a>(path: &'a Path, root: &Path) -> Option<&'a Path> {
    let copies = path.ancestors().filter(|folder| folder.file_name() == root.file_name());
    path.strip_prefix(copies.last().filter(|_| path.has_root())?).ok()
}
