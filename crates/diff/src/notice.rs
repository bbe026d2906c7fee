//! Notices that stand in for a file's diff, and lines that betray a format we do not read.

use crate::cursor::Cursor;
use crate::{Change, FileDiff, Flaw, Mode, names};

/// Reads the notice at the cursor, if it names a changed file.
pub(crate) fn read(cursor: &mut Cursor) -> Option<FileDiff> {
    if let Some(file) = binary(cursor.line()) {
        cursor.advance();
        return Some(file);
    }
    submodule(cursor).or_else(|| subversion_properties(cursor))
}

fn binary(line: &str) -> Option<FileDiff> {
    let binary = |path: &str, change| FileDiff { binary: true, ..FileDiff::new(path, change) };
    if let Some(rest) = line.strip_prefix("Binary file ") {
        return Some(binary(rest.strip_suffix(" has changed")?, Change::Modified));
    }
    // debdiff says the opening words twice.
    let both = line.strip_prefix("Binary files ")?.trim_start_matches("Binary files ");
    let both = both.strip_suffix(" differ")?;
    let splits = || names::splits(both, " and ");
    let (old, new) = splits()
        .find(|(old, new)| old.rsplit('/').next() == new.rsplit('/').next())
        .or_else(|| splits().next())?;
    let (old, new) = (names::Side::parse(&old), names::Side::parse(&new));
    let change = match (old.is_absent(), new.is_absent()) {
        (true, _) => Change::Added,
        (_, true) => Change::Deleted,
        _ => Change::Modified,
    };
    Some(binary(names::label(&old.name, &new.name), change))
}

/// What git writes under `diff.submodule=log`: `Submodule lib 0123abc..4567def:`, then subjects.
fn submodule(cursor: &mut Cursor) -> Option<FileDiff> {
    let rest = cursor.line().strip_prefix("Submodule ")?;
    let (rest, remark) = rest.rsplit_once(" (").unwrap_or((rest, ""));
    let (path, range) = rest.trim_end_matches(':').rsplit_once(' ')?;
    if !range.contains("..") || !range.bytes().all(|byte| byte == b'.' || byte.is_ascii_hexdigit())
    {
        return None;
    }
    cursor.advance();
    cursor.skip_while(|line| line.starts_with("  > ") || line.starts_with("  < "));
    let mode = Some(Mode::Submodule);
    let (change, old_mode, new_mode) = match remark {
        "new submodule)" => (Change::Added, None, mode),
        "submodule deleted)" => (Change::Deleted, mode, None),
        _ => (Change::Modified, mode, mode),
    };
    Some(FileDiff { old_mode, new_mode, ..FileDiff::new(path, change) })
}

/// Properties are not a file's content; the one that matters to a review is the executable bit.
fn subversion_properties(cursor: &mut Cursor) -> Option<FileDiff> {
    let mut file = FileDiff::new(cursor.take("Property changes on: ")?, Change::Modified);
    cursor.take("____");
    loop {
        match cursor.line().split_once(": ") {
            Some(("Added", "svn:executable")) => file.new_mode = Some(Mode::Executable),
            Some(("Deleted", "svn:executable")) => file.old_mode = Some(Mode::Executable),
            Some(("Added" | "Deleted" | "Modified" | "Name", _)) => {}
            _ => return Some(file),
        }
        cursor.advance();
        cursor.skip_while(|line| {
            !line.starts_with("--- ")
                && (line.starts_with([' ', '+', '-', '\\']) || line.starts_with("## "))
        });
    }
}

/// A line that is never prose, and that no section has claimed.
pub(crate) fn foreign_format(cursor: &Cursor) -> Option<Flaw> {
    let line = cursor.line();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    if starts(&["\x1b["]) {
        Some(Flaw::Coloured)
    } else if starts(&["diff --cc ", "diff --combined ", "@@@ -", "* Unmerged path "]) {
        Some(Flaw::Combined)
    } else if starts(&["@@ -"]) {
        Some(Flaw::HunkWithoutFile)
    } else {
        let next = cursor.following().line();
        let context = starts(&["*** "]) && next.starts_with("--- ");
        let normal = next.starts_with(['<', '>']) && is_normal_command(line);
        (context || normal).then_some(Flaw::NotUnified)
    }
}

/// Such as `3,4c3`.
fn is_normal_command(line: &str) -> bool {
    let is_range = |text: &str| text.split(',').all(|number| number.parse::<u32>().is_ok());
    line.split_once(['a', 'c', 'd']).is_some_and(|(old, new)| is_range(old) && is_range(new))
}

/// A line with which `diff` reports a change that it does not show.
pub(crate) fn withheld_change(cursor: &Cursor) -> Option<Flaw> {
    let line = cursor.line();
    let differs = |opening| line.starts_with(opening) && line.ends_with(" differ");
    if line.starts_with("Only in ") && line.contains(": ") {
        Some(Flaw::OnlyIn)
    } else if ["Files ", "Binary files ", "Symbolic links "].into_iter().any(differs)
        || (line.starts_with("File ") && line.contains(" while file "))
    {
        Some(Flaw::ChangeNotShown)
    } else {
        (line.starts_with("diff -") && cursor.following().is_spent())
            .then_some(Flaw::FileWithoutHunk)
    }
}
