//! Hunks. The header's counts alone say where one ends, since content can look like anything.

use std::ops::Range;

use crate::cursor::{Cursor, Source};
use crate::{Flaw, Hunk, Line, LineKind, PatchError};

/// Reads the hunks at the cursor, if any.
pub(crate) fn read_all(cursor: &mut Cursor) -> Result<Vec<Hunk>, PatchError> {
    let mut hunks = Vec::new();
    loop {
        let mut ahead = *cursor;
        ahead.skip_while(str::is_empty);
        if !ahead.line().starts_with("@@ ") {
            return Ok(hunks);
        }
        *cursor = ahead;
        hunks.push(read(cursor)?);
    }
}

fn read(cursor: &mut Cursor) -> Result<Hunk, PatchError> {
    let header = cursor.number;
    let (mut old, mut new, heading) =
        parse_header(cursor.line()).ok_or(Flaw::BadHunkHeader.at(header))?;
    // No tool ends a header with a file's own CR, so this one was added to every line on saving.
    let saved_with_crlf = cursor.source == Source::User && cursor.raw() != Some(cursor.line());
    cursor.advance();

    let mut lines = Vec::new();
    while !old.is_empty() || !new.is_empty() {
        let miscounted = Flaw::WrongCounts { header };
        let raw = cursor.raw().ok_or(miscounted.at(cursor.number - 1))?;
        let (kind, content) = split_marker(if saved_with_crlf { cursor.line() } else { raw })
            .ok_or(miscounted.at(cursor.number))?;
        let (old_number, new_number) = (old.start, new.start);
        let fits = match kind {
            LineKind::Context => old.next().and(new.next()),
            LineKind::Added => new.next(),
            LineKind::Removed => old.next(),
        };
        fits.ok_or(miscounted.at(cursor.number))?;
        cursor.advance();

        let text = content.strip_suffix('\r').unwrap_or(content);
        lines.push(Line {
            kind,
            old: old_number,
            new: new_number,
            text: text.to_owned(),
            crlf: text.len() < content.len(),
            // The words after the backslash are in the author's language.
            no_newline: cursor.take("\\ ").is_some(),
        });
    }
    Ok(Hunk { heading: heading.to_owned(), lines })
}

fn split_marker(line: &str) -> Option<(LineKind, &str)> {
    match line.as_bytes() {
        // Editors and mailers strip the space from a blank context line.
        [] | [b'\r'] => Some((LineKind::Context, line)),
        [b' ', ..] => Some((LineKind::Context, &line[1..])),
        [b'+', ..] => Some((LineKind::Added, &line[1..])),
        [b'-', ..] => Some((LineKind::Removed, &line[1..])),
        _ => None,
    }
}

fn parse_header(line: &str) -> Option<(Range<u32>, Range<u32>, &str)> {
    let (ranges, heading) = line.strip_prefix("@@ -")?.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    let (old, new) = (parse_range(old)?, parse_range(new)?);
    (!old.is_empty() || !new.is_empty()).then_some((old, new, heading.trim_ascii()))
}

fn parse_range(text: &str) -> Option<Range<u32>> {
    let (start, count) = text.split_once(',').unwrap_or((text, "1"));
    let (start, count) = (start.parse::<u32>().ok()?, count.parse::<u32>().ok()?);
    // An empty range is written with the number of the line before it.
    let start = if count == 0 { start.checked_add(1)? } else { start };
    (start > 0).then_some(start..start.checked_add(count)?)
}
