//! Turns text as the model writes it into a file's bytes.
//!
//! Read shows CRLF as LF, and U+FFFD for bytes that are not UTF-8. What the model copies back unchanged must get
//! its old bytes again, so the old and new text are compared line by line.

use std::borrow::Cow;

use bstr::ByteSlice;
use fleet_protocol::ToolOutput;
use imara_diff::{Algorithm, Diff, InternedInput};

use crate::tool::failure;

const LF: &[u8] = b"\n";
const CRLF: &[u8] = b"\r\n";

/// The ending that most of these lines have.
pub(super) fn usual_ending(text: &[u8]) -> &'static [u8] {
    if 2 * text.find_iter(CRLF).count() > text.find_iter(LF).count() { CRLF } else { LF }
}

/// The text as Read shows it.
pub(super) fn as_shown(text: &[u8]) -> Cow<'_, str> {
    let shown = text.to_str_lossy();
    if shown.contains("\r\n") { shown.replace("\r\n", "\n").into() } else { shown }
}

/// Finds places of the shown text in the stored one, going forwards.
pub(super) struct Offsets<'a> {
    text: &'a [u8],
    stored: usize,
    shown: usize,
}

impl<'a> Offsets<'a> {
    /// Starts at the top of the stored text.
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, stored: 0, shown: 0 }
    }

    /// Where the character at this offset of [`as_shown`] is stored.
    pub(super) fn stored(&mut self, shown: usize) -> usize {
        while self.shown < shown {
            let rest = &self.text[self.stored..];
            let (character, length) =
                if rest.starts_with(CRLF) { (Some('\n'), 2) } else { bstr::decode_utf8(rest) };
            self.shown += character.unwrap_or(char::REPLACEMENT_CHARACTER).len_utf8();
            self.stored += length;
        }
        self.stored
    }
}

/// The bytes that take the place of `old` to show as `new`. An added line ends with `ending`.
pub(super) fn rewrite(old: &[u8], new: &str, ending: &[u8]) -> Result<Vec<u8>, ToolOutput> {
    let is_utf8 = old.is_utf8();
    if is_utf8 && ending == LF && old.find(CRLF).is_none() {
        return Ok(new.into());
    }
    let (old, new) = (split(old), split(new.as_bytes()));
    let mut bytes = Vec::new();
    for (line, former) in new.iter().zip(pair_up(&old, &new)) {
        let (head, middle, tail) = former
            .map_or((&[][..], line.body, &[][..]), |former| keep_ends(former.body, line.body));
        if !is_utf8 && middle.contains_str("\u{fffd}") {
            return Err(failure(
                "The file has bytes that are not UTF-8, shown as \u{fffd}, and this change would lose some. \
                 Use Edit on the text between them.",
            ));
        }
        let ending = match former {
            _ if line.ending != LF => line.ending,
            Some(former) if !former.ending.is_empty() => former.ending,
            _ => ending,
        };
        [head, middle, tail, ending].iter().for_each(|part| bytes.extend_from_slice(part));
    }
    Ok(bytes)
}

#[derive(Clone, Copy)]
struct Line<'a> {
    body: &'a [u8],
    ending: &'a [u8],
}

fn split(text: &[u8]) -> Vec<Line<'_>> {
    let lines = text.lines_with_terminator().zip(text.lines());
    lines.map(|(whole, body)| Line { body, ending: &whole[body.len()..] }).collect()
}

/// For each new line, the old one that it repeats or stands in for.
fn pair_up<'a>(old: &[Line<'a>], new: &[Line<'_>]) -> Vec<Option<Line<'a>>> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().map(|line| line.body.to_str_lossy()));
    input.update_after(new.iter().map(|line| line.body.to_str_lossy()));
    let diff = Diff::compute(Algorithm::Myers, &input);
    let mut rest = old.iter().zip(0..).map(|(line, at)| (*line, diff.is_removed(at))).peekable();
    (0..new.len() as u32)
        .map(|at| match diff.is_added(at) {
            true => rest.next_if(|(_, is_removed)| *is_removed),
            false => rest.find(|(_, is_removed)| !is_removed),
        })
        .map(|former| former.map(|(line, _)| line))
        .collect()
}

/// Splits `new` into a head and a tail that it shares with `old`, as `old` stores them, and its own middle.
fn keep_ends<'a>(old: &'a [u8], new: &'a [u8]) -> (&'a [u8], &'a [u8], &'a [u8]) {
    type Character = (usize, usize, char);
    let same = |(old, new): &(Character, Character)| old.2 == new.2;
    let shared = old.char_indices().zip(new.char_indices()).take_while(same).last();
    let (old_start, new_start) = shared.map_or((0, 0), |(old, new)| (old.1, new.1));
    let ((head, old), new) = (old.split_at(old_start), &new[new_start..]);
    let shared = old.char_indices().rev().zip(new.char_indices().rev()).take_while(same).last();
    let (old_end, new_end) = shared.map_or((old.len(), new.len()), |(old, new)| (old.0, new.0));
    (head, &new[..new_end], &old[old_end..])
}
