//! One file of a diff that has only `---` and `+++` lines for a header.

use crate::cursor::Cursor;
use crate::names::{self, Side};
use crate::{Change, FileDiff, Flaw, Hunk, LineKind, PatchError, hunk};

/// Reads a `---` line and a `+++` line, if both are at the cursor.
pub(crate) fn read_sides<'a>(cursor: &mut Cursor<'a>) -> Option<(Side<'a>, Side<'a>)> {
    let mut ahead = *cursor;
    let (old, new) = (ahead.take("--- ")?, ahead.take("+++ ")?);
    *cursor = ahead;
    Some((Side::parse(old), Side::parse(new)))
}

/// Reads the section at the cursor, if there is one. It may have no hunks.
pub(crate) fn read(cursor: &mut Cursor) -> Result<Option<FileDiff>, PatchError> {
    let start = cursor.number;
    let Some((old, new)) = read_sides(cursor) else { return Ok(None) };
    let path = names::label(&old.name, &new.name);
    if path.is_empty() || path == names::NO_FILE {
        return Err(Flaw::BadName.at(start));
    }
    let hunks = hunk::read_all(cursor)?;
    if hunks.iter().rev().skip(1).any(ends_in_file_header) {
        return Err(Flaw::MiscountedFile.at(start));
    }
    let change = if is_missing(&old, &hunks, LineKind::Added) {
        Change::Added
    } else if is_missing(&new, &hunks, LineKind::Removed) {
        Change::Deleted
    } else {
        Change::Modified
    };
    Ok(Some(FileDiff { hunks, ..FileDiff::new(path, change) }))
}

/// A hunk that counts one line too many takes in the next file's header, and so its hunks too.
fn ends_in_file_header(hunk: &Hunk) -> bool {
    let [.., old, new] = hunk.lines.as_slice() else { return false };
    (old.kind, new.kind) == (LineKind::Removed, LineKind::Added)
        && old.text.starts_with("-- ")
        && new.text.starts_with("++ ")
}

/// Whether the file does not exist on `side`, in which case its lines are all of kind `only`.
fn is_missing(side: &Side, hunks: &[Hunk], only: LineKind) -> bool {
    side.is_absent()
        || match hunks {
            [] => ["(nonexistent)", "(revision 0)"].contains(&side.stamp),
            [hunk] => {
                hunk.lines.first().is_some_and(|line| (line.old, line.new) == (1, 1))
                    && hunk.lines.iter().all(|line| line.kind == only)
                    && !is_real_date(side.stamp)
            }
            _ => false,
        }
}

/// `diff -N` dates a missing file at the epoch, in local time.
fn is_real_date(stamp: &str) -> bool {
    let is_epoch = |word| ["1970-01-01", "1969-12-31", "1970", "1969"].contains(&word);
    stamp.contains(':') && !stamp.split(' ').any(is_epoch)
}
