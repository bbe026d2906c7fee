//! Patches in, files or refusals out.

mod content;
mod git;
mod mails;
mod other_tools;
mod properties;
mod refusals;

use fleet_diff::{Change, FileDiff, LineKind, parse_patch};

/// One line for each file: its change, its path, and its added and removed line counts.
fn summary(patch: &str) -> Vec<String> {
    parse_patch(patch.as_bytes()).expect("the patch is valid").iter().map(describe).collect()
}

fn describe(file: &FileDiff) -> String {
    let change = match &file.change {
        Change::Added => "A".to_owned(),
        Change::Deleted => "D".to_owned(),
        Change::Modified => "M".to_owned(),
        Change::Renamed { from } => format!("R {from} >"),
        Change::Copied { from } => format!("C {from} >"),
    };
    let count = |kind| {
        file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind == kind).count()
    };
    if file.binary {
        return format!("{change} {} binary", file.path);
    }
    format!("{change} {} +{} -{}", file.path, count(LineKind::Added), count(LineKind::Removed))
}

/// A hunk that replaces a file's only line.
const EDIT: &str = "@@ -1 +1 @@\n-cold\n+warm\n";

/// A git section that makes that edit.
fn git_edit(path: &str) -> String {
    format!(
        "diff --git a/{path} b/{path}\nindex 12ab..34cd 100644\n--- a/{path}\n+++ b/{path}\n{EDIT}"
    )
}
