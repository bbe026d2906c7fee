//! JSON, TOML and YAML as one tree that knows its lines, so that every mistake is reported alike.

mod field;
mod json;
mod toml;
mod yaml;

pub(crate) use field::{Field, nearest};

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
