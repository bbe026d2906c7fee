//! Attributes according to one tree's `.gitattributes` files and no others.

use crate::GitError;
use crate::command::{fields, terminated};
use crate::scratch::Scratch;
use crate::tree::{self, Entry, Tree};

/// What git prints for an attribute that no rule mentions.
pub(crate) const UNSPECIFIED: &str = "unspecified";

/// For each path, the state of each named attribute: `set`, `unset`, [`UNSPECIFIED`] or a value.
pub(crate) fn look_up<const N: usize>(
    scratch: &Scratch,
    tree: &Tree,
    names: [&str; N],
    paths: &[&[u8]],
) -> Result<Vec<[String; N]>, GitError> {
    let mut states = vec![names.map(|_| UNSPECIFIED.to_owned()); paths.len()];
    let rule_files =
        tree.listing(scratch)?.entries.iter().filter(|entry| entry.is_file_named(".gitattributes"));
    let records: Vec<u8> = rule_files.flat_map(Entry::index_record).collect();
    if records.is_empty() || paths.is_empty() {
        return Ok(states);
    }
    // `check-attr --source` would do this, but only from git 2.40.
    let index = scratch.new_index();
    index.set(&records)?;

    let asked = || (0..paths.len()).filter(|&at| tree::is_safe(paths[at]));
    let input = terminated(asked().map(|at| paths[at]), 0);
    let output = index
        .git("check-attr")
        .args(["--cached", "-z", "--stdin"])
        .args(names)
        .input(&input)
        .bytes()?;
    // Each answer is a path, a name and a state.
    let mut answers = fields(&output).skip(2).step_by(3);
    for at in asked() {
        for state in &mut states[at] {
            *state = tree::label(answers.next().ok_or(GitError::Unreadable("list of attributes"))?);
        }
    }
    Ok(states)
}

/// The attributes that change a file's bytes on their way into git.
pub(crate) const CONVERSIONS: [&str; 6] =
    ["filter", "text", "eol", "crlf", "ident", "working-tree-encoding"];

/// Lines for `info/attributes` that turn every conversion off.
///
/// That file outranks the work tree's, which a change may have written. The empty macros keep
/// those from giving `text` or `ident` a further meaning.
pub(crate) fn no_conversions() -> String {
    CONVERSIONS.map(|name| format!("[attr]{name}\n* !{name}\n")).concat()
}
