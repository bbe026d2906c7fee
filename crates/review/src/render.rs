//! A file's diff as rows for the model. Every row has a margin, so no content can pass for a heading.

use std::fmt;

use fleet_diff::{Change, FileDiff, Line, LineKind, Mode};

/// A longer line goes on in further rows, so that any line fits in some part.
const MAX_ROW_BYTES: usize = 2_000;

/// What a margin is assumed to take. Sizes must not depend on line numbers, or a rebase would split parts afresh.
const MARGIN_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Margin {
    Line(LineKind, u32),
    Continuation,
    HunkStart,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Row<'a> {
    pub(crate) margin: Margin,
    pub(crate) text: &'a str,
}

impl Row<'_> {
    pub(crate) fn size(&self) -> usize {
        self.text.len() + MARGIN_BYTES
    }

    /// The margin without its line number.
    pub(crate) fn sign(&self) -> &'static str {
        match self.margin {
            Margin::Line(LineKind::Added, _) => "+",
            Margin::Line(LineKind::Removed, _) => "-",
            Margin::Line(LineKind::Context, _) => " ",
            Margin::Continuation => ">|",
            Margin::HunkStart => "@@ ",
            Margin::Note => "\\ ",
        }
    }

    pub(crate) fn is_change(&self) -> bool {
        matches!(self.margin, Margin::Line(LineKind::Added | LineKind::Removed, _))
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.margin {
            Margin::Line(_, number) => writeln!(out, "{}{number}|{}", self.sign(), self.text),
            _ => writeln!(out, "{}{}", self.sign(), self.text),
        }
    }
}

fn lines(file: &FileDiff) -> impl Iterator<Item = &Line> {
    file.hunks.iter().flat_map(|hunk| &hunk.lines)
}

/// A name stays on one line, whatever it holds.
pub(crate) fn one_line(name: &str) -> String {
    if name.contains(char::is_control) { format!("{name:?}") } else { name.to_owned() }
}

/// The path, and whatever about the file changed besides its lines.
pub(crate) fn heading(file: &FileDiff) -> String {
    let mut facts = match &file.change {
        Change::Added => vec!["new".to_owned()],
        Change::Deleted => vec!["deleted".to_owned()],
        Change::Modified => Vec::new(),
        Change::Renamed { from } => vec![format!("renamed from {}", one_line(from))],
        Change::Copied { from } => vec![format!("copied from {}", one_line(from))],
    };
    let kind = |mode: &Mode| match mode {
        Mode::File => "plain file",
        Mode::Executable => "executable",
        Mode::Symlink => "symbolic link",
        Mode::Submodule => "submodule",
    };
    match (&file.old_mode, &file.new_mode) {
        (Some(old), Some(new)) if old != new => {
            facts.push(format!("was {}, now {}", kind(old), kind(new)))
        }
        (_, Some(mode)) | (Some(mode), None) if *mode != Mode::File => {
            facts.push(kind(mode).to_owned())
        }
        _ => {}
    }
    let crlf_share = |other_side| {
        let (all, crlf) = (lines(file).filter(|line| line.kind != other_side && !line.no_newline))
            .fold((0, 0), |(all, crlf), line| (all + 1, crlf + usize::from(line.crlf)));
        (all > 0).then_some(if crlf == 0 {
            "LF"
        } else if crlf == all {
            "CRLF"
        } else {
            "mixed"
        })
    };
    match (crlf_share(LineKind::Added), crlf_share(LineKind::Removed)) {
        (Some(old), Some(new)) if old != new => {
            facts.push(format!("line endings were {old}, now {new}"))
        }
        (None, Some(new @ ("CRLF" | "mixed"))) => facts.push(format!("{new} line endings")),
        _ => {}
    }
    let path = one_line(&file.path);
    if facts.is_empty() {
        format!("=== {path}")
    } else {
        format!("=== {path} ({})", facts.join("; "))
    }
}

pub(crate) fn rows(file: &FileDiff) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for hunk in &file.hunks {
        rows.push(Row {
            margin: Margin::HunkStart,
            text: &hunk.heading[..hunk.heading.floor_char_boundary(200)],
        });
        for line in &hunk.lines {
            let number = if line.kind == LineKind::Removed { line.old } else { line.new };
            let (mut margin, mut rest) = (Margin::Line(line.kind, number), line.text.as_str());
            loop {
                let (text, more) = rest.split_at(rest.floor_char_boundary(MAX_ROW_BYTES));
                rows.push(Row { margin, text });
                (margin, rest) = (Margin::Continuation, more);
                if rest.is_empty() {
                    break;
                }
            }
            if line.no_newline {
                rows.push(Row { margin: Margin::Note, text: "no line break follows" });
            }
        }
    }
    rows
}
