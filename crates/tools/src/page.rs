//! Puts a tool's text together within the output limit.

use std::path::Path;

use crate::limits::MAX_OUTPUT_BYTES;

/// Kept free for the heading and for the notes that say what was left out.
const NOTES_BYTES: usize = 3_000;

/// A run of consecutive lines out of a longer result.
pub(crate) struct Page {
    text: String,
    to_skip: usize,
    max_lines: usize,
    lines: usize,
    overflowed: bool,
}

impl Page {
    /// A page that passes over `to_skip` lines and then takes up to `max_lines`.
    pub(crate) fn new(to_skip: usize, max_lines: usize) -> Self {
        Self { text: String::new(), to_skip, max_lines, lines: 0, overflowed: false }
    }

    /// Offers the next line, which is only built if it may be shown. False once a line has not fitted.
    pub(crate) fn offer(&mut self, line: impl FnOnce() -> String) -> bool {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return true;
        }
        let has_room = !self.overflowed && self.lines < self.max_lines;
        match has_room
            .then(line)
            .filter(|line| self.text.len() + line.len() < MAX_OUTPUT_BYTES - NOTES_BYTES)
        {
            Some(line) => {
                self.text.extend((self.lines > 0).then_some('\n'));
                self.text.push_str(&line);
                self.lines += 1;
            }
            None => self.overflowed = true,
        }
        !self.overflowed
    }

    /// How many lines it holds.
    pub(crate) fn lines(&self) -> usize {
        self.lines
    }

    /// Whether a line was turned away.
    pub(crate) fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// The lines, with no final newline.
    pub(crate) fn into_text(self) -> String {
        self.text
    }
}

/// Sets notes apart from the content, in brackets after a blank line.
pub(crate) fn with_notes(mut text: String, notes: impl IntoIterator<Item = String>) -> String {
    for note in notes {
        let gap = if text.is_empty() { "" } else { "\n\n" };
        text.extend([gap, "[", &note, "]"]);
    }
    text
}

/// A path on one line. Control characters are escaped, so a file's name cannot pass for more results.
pub(crate) fn show_path(path: &Path) -> String {
    if path.as_os_str().is_empty() {
        return ".".to_owned();
    }
    let mut shown = String::new();
    for character in path.to_string_lossy().chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `text` in at most `max_bytes`. The middle goes, since a message's point is at one end or the other.
pub(crate) fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let half = max_bytes.saturating_sub('…'.len_utf8()) / 2;
    format!(
        "{}…{}",
        &text[..text.floor_char_boundary(half)],
        &text[text.ceil_char_boundary(text.len() - half)..]
    )
}

/// The nearest place at or before `index` that does not split a UTF-8 character.
pub(crate) fn char_start(text: &[u8], index: usize) -> usize {
    if index >= text.len() {
        return text.len();
    }
    let is_continuation = |byte: u8| byte & 0xC0 == 0x80;
    text[..=index].iter().rposition(|byte| !is_continuation(*byte)).unwrap_or(0)
}

/// "1 file", "2 files".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
