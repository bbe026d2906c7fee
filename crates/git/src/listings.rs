//! Reads what git prints, other than diffs.

use std::io::{self, BufRead, Read};

use bstr::ByteSlice;
use fleet_diff::{Change, FileDiff, Mode, path_label};

/// Reads `diff-tree`'s `:100644 100755 <id> <id> R90` and the one or two paths after it. The ids are the old and the new.
pub(crate) fn change<'a>(
    facts: &'a [u8],
    paths: &mut impl Iterator<Item = &'a [u8]>,
) -> Option<(FileDiff, [&'a str; 2])> {
    let facts: Vec<_> = facts.to_str().ok()?.strip_prefix(':')?.split(' ').collect();
    let [old_mode, new_mode, old_id, new_id, status] = facts[..] else { return None };
    let change = match status.chars().next()? {
        'A' => Change::Added,
        'D' => Change::Deleted,
        'M' | 'T' => Change::Modified,
        'R' => Change::Renamed { from: path_label(paths.next()?) },
        _ => return None,
    };
    let (old_mode, new_mode) = (Mode::from_octal(old_mode), Mode::from_octal(new_mode));
    let file = FileDiff { old_mode, new_mode, ..FileDiff::new(path_label(paths.next()?), change) };
    Some((file, [old_id, new_id]))
}

/// Reads the mode, id and path of one of `ls-tree`'s records.
pub(crate) fn tree_entry(record: &[u8]) -> Option<(Mode, &str, &[u8])> {
    let (facts, path) = record.split_once_str("\t")?;
    let mut facts = facts.to_str().ok()?.split_ascii_whitespace();
    Some((Mode::from_octal(facts.next()?)?, facts.nth(1)?, path))
}

/// Reads one of `cat-file`'s replies into `content`, and says whether it was a blob.
pub(crate) fn read_blob(
    stdout: &mut dyn BufRead,
    max_bytes: u64,
    content: &mut Vec<u8>,
) -> io::Result<bool> {
    let mut header = String::new();
    if stdout.read_line(&mut header)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // A reply with a body, be it an object or a broken link, ends its header with the body's size.
    let mut words = header.trim_end().rsplit(' ');
    let Some(size) = words.next().and_then(|size| size.parse::<u64>().ok()) else {
        return Ok(false);
    };
    let mut body = stdout.take(size.saturating_add(1));
    content.clear();
    body.by_ref().take(size.min(max_bytes)).read_to_end(content)?;
    io::copy(&mut body, &mut io::sink())?;
    if body.limit() > 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(words.next() == Some("blob"))
}
