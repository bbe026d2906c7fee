//! What follows when an agent is woken in another copy of its workspace.

use std::path::{Path, PathBuf};

use fleet_protocol::Memory;
use serde_json::Value;

/// The copy of its workspace that an agent was last woken in.
#[derive(Debug)]
pub(crate) struct Placement {
    pub(crate) copy: String,
    pub(crate) folder: PathBuf,
}

pub(crate) fn notice(folder: &Path) -> String {
    format!(
        "You were moved to a fresh copy of the workspace, which is now at {folder:?}. Your recorded edits are there. \
         Ignored files, such as build output and installed packages, and background processes did not move."
    )
}

/// The memory with every path under `old` put under `new`. The loop does not know what tools keep, so it goes by the text.
pub(crate) fn moved(memory: &Memory, old: &Path, new: &Path) -> Memory {
    let [old, new] = [old, new].map(|folder| folder.components().as_path().to_string_lossy());
    let rewrite = |text: &str| with_folder_replaced(text, &old, &new);
    memory.iter().map(|(key, value)| (rewrite(key), with_texts(value, &rewrite))).collect()
}

fn with_texts(value: &Value, rewrite: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => rewrite(text).into(),
        Value::Array(items) => items.iter().map(|item| with_texts(item, rewrite)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (rewrite(key), with_texts(field, rewrite))).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}

/// `/work` is in `PATH=/bin:/work/bin`, but not in `/work-2` or `/home/work`.
fn with_folder_replaced(text: &str, old: &str, new: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(old) {
        let end = start + old.len();
        if !text[..start].ends_with(is_in_name) && !text[end..].starts_with(is_in_name) {
            replaced.extend([&text[done..start], new]);
            done = end;
        }
    }
    replaced + &text[done..]
}
