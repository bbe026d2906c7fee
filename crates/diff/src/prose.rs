//! Tells the text that may surround a diff from lines that have fallen out of a hunk.

use crate::cursor::Cursor;

/// Lines that open a mail, a log entry or a patch's description.
const MESSAGE_OPENINGS: [&str; 8] = [
    "From ",
    "From: ",
    "Subject: ",
    "Description: ",
    "Author: ",
    "commit ",
    "changeset: ",
    "# HG changeset patch",
];

/// Where a line outside any file's section lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// Before the first file, with nothing to say what the text is.
    Preamble,
    /// In a commit message, where a line may start with anything.
    Message,
    /// After a file, with at most blank lines between.
    AfterFile,
    /// After a file and some other text.
    Between,
}

impl Place {
    /// The place after the line at the cursor, or `None` if that line belongs in a hunk.
    pub(crate) fn after(self, cursor: &Cursor) -> Option<Self> {
        let line = cursor.line();
        if self == Self::Message || MESSAGE_OPENINGS.iter().any(|opening| line.starts_with(opening))
        {
            return Some(Self::Message);
        }
        if line.trim().is_empty() {
            return Some(self);
        }
        let marked = line.starts_with(['+', '-']);
        let is_rule = line.starts_with("--------") || (line == "---" && self != Self::AfterFile);
        let stranded = match self {
            Self::Preamble => marked && !is_bullet(line),
            Self::AfterFile => marked || line.starts_with(' '),
            Self::Message | Self::Between => marked,
        };
        if stranded && !is_rule && !is_signature(cursor) {
            return None;
        }
        Some(if self == Self::Preamble { self } else { Self::Between })
    }
}

fn is_bullet(line: &str) -> bool {
    line.strip_prefix("- ").is_some_and(|rest| !rest.starts_with(char::is_whitespace))
}

/// A mail's `-- ` line, which may have lost its space.
fn is_signature(cursor: &Cursor) -> bool {
    cursor.line().trim_end() == "--" && !cursor.following().line().starts_with([' ', '+', '-'])
}
