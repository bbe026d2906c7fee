//! Mistakes and notes, each in one line.

use std::{fmt, path::Path};

/// The most notes of one load.
const MAX_NOTES: usize = 50;
/// The most characters shown of a file's name, a key or a problem.
const MAX_SHOWN_CHARS: usize = 600;

/// A mistake that stops the run. It prints as `file:line: key: problem`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct SettingsError {
    /// The file, or the flag or option that held the text.
    pub file: String,
    /// The line, if the mistake has one.
    pub line: Option<usize>,
    /// The key, such as `permissions.deny[2]`. Empty if the mistake has none.
    pub key: String,
    /// What is wrong.
    pub problem: String,
}

impl SettingsError {
    pub(crate) fn new(file: &str, line: Option<usize>, problem: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, key: String::new(), problem: problem.to_string() }
    }

    pub(crate) fn in_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::new(&path.to_string_lossy(), None, problem)
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&one_line(&self.file))?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        if !self.key.is_empty() {
            write!(out, ": {}", one_line(&self.key))?;
        }
        write!(out, ": {}", one_line(&self.problem))
    }
}

/// A repository chooses these words, and they go to a terminal.
fn one_line(text: &str) -> String {
    let mut shown = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = shown.by_ref().take(MAX_SHOWN_CHARS).collect();
    line.extend(shown.next().map(|_| '…'));
    line
}

/// What the user is told without the run being stopped.
#[derive(Default)]
pub(crate) struct Notes {
    lines: Vec<String>,
    left_out: usize,
}

impl Notes {
    pub(crate) fn add(&mut self, note: SettingsError) {
        let line = note.to_string();
        if self.is_full() {
            self.left_out += 1;
        } else if !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }

    /// Whether further notes are only counted.
    pub(crate) fn is_full(&self) -> bool {
        self.lines.len() == MAX_NOTES
    }

    pub(crate) fn skipped(&mut self, mut cause: SettingsError) {
        cause.problem = format!("skipped: {}", cause.problem);
        self.add(cause);
    }

    pub(crate) fn into_lines(mut self) -> Vec<String> {
        if self.left_out > 0 {
            self.lines.push(format!("{} more notes on settings are not shown", self.left_out));
        }
        self.lines
    }
}
