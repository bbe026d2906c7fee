//! One file of a git diff, from its `diff --git` line to its last hunk.

use crate::cursor::{Cursor, Source};
use crate::names::{self, Side};
use crate::{Change, FileDiff, Flaw, LineKind, Mode, PatchError, hunk, plain_section};

pub(crate) const START: &str = "diff --git ";

/// Reads the section whose first line is at the cursor.
pub(crate) fn read(cursor: &mut Cursor) -> Result<FileDiff, PatchError> {
    let start = cursor.number;
    let both_names = cursor.take(START).unwrap_or_default();
    let mut file = FileDiff::new("", Change::Modified);
    while read_extended_header(cursor.line(), &mut file) {
        cursor.advance();
    }
    file.binary = skip_binary(cursor);
    let sides = if file.binary { None } else { plain_section::read_sides(cursor) };

    if file.path.is_empty() {
        file.path = path_of(both_names, sides.as_ref()).ok_or(Flaw::BadName.at(start))?;
    } else {
        restore_folder(both_names, &mut file);
    }

    if let Some((old, new)) = sides {
        let named = if new.is_absent() { &old.name } else { &new.name };
        if cursor.source == Source::User && !named.trim_end().ends_with(file.path.trim_end()) {
            return Err(Flaw::BadName.at(start));
        }
        if old.is_absent() {
            file.change = Change::Added;
        } else if new.is_absent() {
            file.change = Change::Deleted;
        }
        file.hunks = hunk::read_all(cursor)?;
        if file.hunks.is_empty() {
            return Err(Flaw::FileWithoutHunk.at(start));
        }
    } else if file.change == Change::Modified
        && file.old_mode == file.new_mode
        && !file.binary
        && cursor.is_spent()
    {
        return Err(Flaw::FileWithoutHunk.at(start));
    }
    Ok(file)
}

/// Applies one of the lines between `diff --git` and the content; false if `line` is not one.
fn read_extended_header(line: &str, file: &mut FileDiff) -> bool {
    let after = |prefix| line.strip_prefix(prefix);
    if let Some(mode) = after("old mode ") {
        file.old_mode = Mode::from_octal(mode);
    } else if let Some(mode) = after("new mode ") {
        file.new_mode = Mode::from_octal(mode);
    } else if let Some(mode) = after("new file mode ") {
        (file.change, file.new_mode) = (Change::Added, Mode::from_octal(mode));
    } else if let Some(mode) = after("deleted file mode ") {
        (file.change, file.old_mode) = (Change::Deleted, Mode::from_octal(mode));
    } else if let Some(name) = after("rename from ") {
        file.change = Change::Renamed { from: names::unquote(name).into_owned() };
    } else if let Some(name) = after("copy from ") {
        file.change = Change::Copied { from: names::unquote(name).into_owned() };
    } else if let Some(name) = after("rename to ").or(after("copy to ")) {
        file.path = names::unquote(name).into_owned();
    } else if let Some(ids) = after("index ") {
        file.ids = object_ids(ids);
        if let Some(mode) = ids.split_once(' ').and_then(|(_, mode)| Mode::from_octal(mode)) {
            (file.old_mode, file.new_mode) = (Some(mode), Some(mode));
        }
    } else {
        return after("similarity index ").or(after("dissimilarity index ")).is_some();
    }
    true
}

/// Reads `0123abc..4567def 100644`. Zeros on both sides stand for ids that are not known.
fn object_ids(text: &str) -> Option<[String; 2]> {
    let ids: [&str; 2] = text.split(' ').next()?.split_once("..")?.into();
    let is_id = |id: &&str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_known = |id: &&str| id.bytes().any(|byte| byte != b'0');
    (ids.iter().all(is_id) && ids.iter().any(is_known)).then(|| ids.map(str::to_owned))
}

/// Moves past a binary notice or binary data, and says whether there was any.
fn skip_binary(cursor: &mut Cursor) -> bool {
    if cursor.take("GIT binary patch").is_none() {
        return cursor.take("Binary files ").or_else(|| cursor.take("Binary file ")).is_some();
    }
    while cursor.take("literal ").or_else(|| cursor.take("delta ")).is_some() {
        // Base 85 has no space, so this cannot run over the next file's header.
        cursor.skip_while(|line| line.starts_with(char::is_alphabetic) && !line.contains(' '));
        cursor.skip_while(str::is_empty);
    }
    true
}

/// The path of a file that was neither renamed nor copied.
fn path_of(both_names: &str, sides: Option<&(Side, Side)>) -> Option<String> {
    let splits = || names::splits(both_names, " ");
    splits()
        .find_map(|(old, new)| names::shared_path(&old, &new).map(str::to_owned))
        // `git diff --no-index` compares files of different names.
        .or_else(|| sides.map(|(old, new)| names::label(&old.name, &new.name).to_owned()))
        .or_else(|| splits().find_map(|(_, new)| new.strip_prefix("b/").map(str::to_owned)))
        .filter(|path| !path.is_empty())
}

/// Tools that move a patch into a folder rewrite the `diff --git` line but not the `rename` lines.
fn restore_folder(both_names: &str, file: &mut FileDiff) {
    let (Change::Renamed { from } | Change::Copied { from }) = &mut file.change else { return };
    let folder = names::splits(both_names, " ").find_map(|(old, new)| {
        let folder = old.strip_prefix("a/")?.strip_suffix(from.as_str())?;
        let agrees = new.strip_prefix("b/")?.strip_suffix(&file.path)? == folder;
        (agrees && folder.ends_with('/')).then(|| folder.to_owned())
    });
    if let Some(folder) = folder {
        from.insert_str(0, &folder);
        file.path.insert_str(0, &folder);
    }
}

/// Git writes a change of type, such as file to symlink, as a deletion and then an addition.
pub(crate) fn is_type_change(first: &FileDiff, second: &FileDiff) -> bool {
    (&first.change, &second.change) == (&Change::Deleted, &Change::Added)
        && first.path == second.path
        && first.old_mode.zip(second.new_mode).is_some_and(|(old, new)| old != new)
}

/// Makes one entry of the two halves of a change of type.
pub(crate) fn join_type_change(deleted: &mut FileDiff, added: FileDiff) {
    deleted.change = Change::Modified;
    deleted.new_mode = added.new_mode;
    deleted.binary = added.binary;
    let Some(hunk) = deleted.hunks.last_mut() else {
        deleted.hunks = added.hunks;
        return;
    };
    let last_removed = hunk.lines.iter().rfind(|line| line.kind == LineKind::Removed);
    let next_old = last_removed.map_or(1, |line| line.old + 1);
    for mut line in added.hunks.into_iter().flat_map(|hunk| hunk.lines) {
        line.old = next_old;
        hunk.lines.push(line);
    }
}
