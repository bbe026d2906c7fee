//! Lines with which Subversion, Bazaar and Mercurial name a file ahead of its diff.
//!
//! For an empty, binary or merely renamed file, such a line is all that there is.

use crate::cursor::Cursor;
use crate::{Change, FileDiff, Mode};

/// Reads the announcement at the cursor, if there is one.
pub(crate) fn read(cursor: &mut Cursor) -> Option<FileDiff> {
    let line = cursor.line();
    let file = subversion(cursor).or_else(|| bazaar(line)).or_else(|| mercurial(line))?;
    cursor.advance();
    Some(file)
}

/// Whether `file` is the diff that `announced` promised. Either path may have a prefix.
pub(crate) fn is_about(announced: &FileDiff, file: &FileDiff) -> bool {
    let within = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    within(&announced.path, &file.path) || within(&file.path, &announced.path)
}

/// Adds what only the announcement knows to the file's diff.
pub(crate) fn complete(announced: FileDiff, file: &mut FileDiff) {
    file.old_mode = file.old_mode.or(announced.old_mode);
    file.new_mode = file.new_mode.or(announced.new_mode);
    file.binary |= announced.binary;
    if announced.change != Change::Modified {
        (file.path, file.change) = (announced.path, announced.change);
    }
}

fn subversion(cursor: &mut Cursor) -> Option<FileDiff> {
    let name = cursor.line().strip_prefix("Index: ")?;
    if !cursor.following().line().starts_with("====") {
        return None;
    }
    cursor.advance();
    let mut file = match name.rsplit_once([' ', '\t']) {
        Some((path, "(added)")) => FileDiff::new(path, Change::Added),
        Some((path, "(deleted)")) => FileDiff::new(path, Change::Deleted),
        _ => FileDiff::new(name, Change::Modified),
    };
    file.binary = cursor.following().line().starts_with("Cannot display: ");
    Some(file)
}

/// `=== renamed file 'a' => 'b' (properties changed: -x to +x)`
fn bazaar(line: &str) -> Option<FileDiff> {
    let (action, rest) = line.strip_prefix("=== ")?.split_once(" '")?;
    let (name, remark) = rest.rsplit_once('\'')?;
    let mut file = match action.split_once(' ')? {
        ("added", "file" | "symlink") => FileDiff::new(name, Change::Added),
        ("removed", "file" | "symlink") => FileDiff::new(name, Change::Deleted),
        ("modified", _) => FileDiff::new(name, Change::Modified),
        ("renamed", _) => {
            let (from, to) = name.split_once("' => '")?;
            FileDiff::new(to, Change::Renamed { from: from.to_owned() })
        }
        _ => return None,
    };
    if remark.contains("-x to +x") {
        (file.old_mode, file.new_mode) = (Some(Mode::File), Some(Mode::Executable));
    } else if remark.contains("+x to -x") {
        (file.old_mode, file.new_mode) = (Some(Mode::Executable), Some(Mode::File));
    }
    Some(file)
}

/// `diff -r 0123456789ab [-r 0123456789ab] path`
fn mercurial(line: &str) -> Option<FileDiff> {
    fn after_revision(text: &str) -> Option<&str> {
        let (revision, rest) = text.strip_prefix("-r ")?.split_once(' ')?;
        (revision.len() >= 12 && revision.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then_some(rest)
    }
    let rest = after_revision(line.strip_prefix("diff ")?)?;
    Some(FileDiff::new(after_revision(rest).unwrap_or(rest), Change::Modified))
}
