//! JSON, TOML and YAML as one tree that knows its lines, so that every mistake is reported alike.

mod field;
mod json;
mod toml;
mod yaml;

pub(crate) use field::{Field, nearest};

use crate::SettingsError;

/// A parsed file, flag or option.
pub(crate) struct Document {
    name: String,
    root: Node,
}

struct Node {
    line: Option<usize>,
    value: Value,
}

enum Value {
    Null,
    Flag(bool),
    /// Its digits, so that dollars never pass through a float.
    Number(String),
    Text(String),
    List(Vec<Node>),
    /// In the order written, with any repeated keys.
    Table(Vec<(String, Node)>),
}

impl Document {
    pub(crate) fn root(&self) -> Field<'_> {
        Field::root(&self.name, &self.root)
    }

    fn empty(name: &str) -> Self {
        Self { name: name.to_owned(), root: Node { line: None, value: Value::Table(Vec::new()) } }
    }
}

/// Where a text's lines end.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}

/// Names a character that only looks like a space, as text pasted from a page holds.
pub(crate) fn false_space(text: &str) -> Option<String> {
    let space =
        text.chars().find(|c| ['\u{a0}', '\u{200b}', '\u{202f}', '\u{feff}'].contains(c))?;
    Some(format!("it holds the invisible U+{:04X}; type it again", u32::from(space)))
}

/// A parser's complaint, with the likely cause if the line at fault shows one.
fn bad_syntax(name: &str, text: &str, line: Option<usize>, problem: String) -> SettingsError {
    let written = line.and_then(|line| text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
    let cause = match false_space(written) {
        Some(cause) => format!("; {cause}"),
        None if written.trim_start().starts_with("//") => {
            "; `//` starts no comment here".to_owned()
        }
        None => String::new(),
    };
    SettingsError::new(name, line, problem + &cause)
}
