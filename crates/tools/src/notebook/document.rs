//! Changes one cell of a notebook's text and copies the rest.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::json::{Layout, items, member, members, quoted, span};

/// How many levels in a cell is: in the list of cells, in the notebook.
const CELL_DEPTH: usize = 2;
/// Cells have ids from format 4.5 on, and may not have them before.
const FIRST_MINOR_WITH_IDS: u32 = 5;

/// What a cell holds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CellType {
    Code,
    Markdown,
    Raw,
}

/// A notebook, as slices of its text.
pub(super) struct Notebook<'a> {
    text: &'a str,
    list: &'a str,
    cells: Vec<Cell<'a>>,
    layout: Layout<'a>,
    has_ids: bool,
}

struct Cell<'a> {
    text: &'a str,
    id: Option<String>,
    members: Vec<(String, &'a str)>,
}

impl<'a> Notebook<'a> {
    /// Finds the cells, or says why it cannot.
    pub(super) fn parse(text: &'a str) -> serde_json::Result<Self> {
        let top = members(text)?;
        let list = member(&top, "cells").ok_or_else(|| serde::de::Error::missing_field("cells"))?;
        let cell = |text| {
            let members = members(text)?;
            let id = member(&members, "id").and_then(|id| serde_json::from_str(id).ok());
            Ok(Cell { text, id, members })
        };
        let minor = member(&top, "nbformat_minor").and_then(|minor| minor.parse::<u32>().ok());
        Ok(Self {
            text,
            list,
            cells: items(list)?.into_iter().map(cell).collect::<serde_json::Result<_>>()?,
            layout: Layout::of(text, top[0].1),
            has_ids: minor.is_some_and(|minor| minor >= FIRST_MINOR_WITH_IDS),
        })
    }

    /// How many cells it has.
    pub(super) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The position of the cell with this id, or else of `cell-N`.
    pub(super) fn find(&self, id: &str) -> Option<usize> {
        let by_number =
            || id.strip_prefix("cell-")?.parse().ok().filter(|at| *at < self.cells.len());
        self.cells.iter().position(|cell| cell.id.as_deref() == Some(id)).or_else(by_number)
    }

    /// The text with this cell's source, and perhaps its type, replaced.
    pub(super) fn replace(&self, at: usize, source: &str, kind: Option<CellType>) -> String {
        let cell = &self.cells[at];
        let draft = cell.members.iter().map(|(key, value)| (key.clone(), (*value).to_owned()));
        self.splice(
            span(self.text, cell.text),
            &self.write_cell(Draft(draft.collect()), source, kind),
        )
    }

    /// The text with a new cell at this position, and the name by which to find that cell.
    pub(super) fn insert(&self, at: usize, source: &str, kind: CellType) -> (String, String) {
        let mut draft = Draft(vec![("metadata".to_owned(), "{}".to_owned())]);
        let id = self.has_ids.then(|| self.unused_id(source));
        if let Some(id) = &id {
            draft.set("id", quoted(id));
        }
        let cell = self.write_cell(draft, source, Some(kind));
        let separator = self.layout.separator(CELL_DEPTH);
        let text = match (self.cells.get(at), self.cells.last()) {
            (Some(next), _) => {
                let start = span(self.text, next.text).start;
                self.splice(start..start, &(cell + &separator))
            }
            (None, Some(last)) => {
                let end = span(self.text, last.text).end;
                self.splice(end..end, &(separator + &cell))
            }
            (None, None) => {
                self.splice(span(self.text, self.list), &self.layout.array(&[cell], CELL_DEPTH - 1))
            }
        };
        (text, id.unwrap_or_else(|| format!("cell-{at}")))
    }

    /// The text without this cell.
    pub(super) fn delete(&self, at: usize) -> String {
        let cell = |at: usize| span(self.text, self.cells[at].text);
        if at + 1 < self.cells.len() {
            self.splice(cell(at).start..cell(at + 1).start, "")
        } else if at > 0 {
            self.splice(cell(at - 1).end..cell(at).end, "")
        } else {
            self.splice(span(self.text, self.list), "[]")
        }
    }

    fn write_cell(&self, mut draft: Draft, source: &str, kind: Option<CellType>) -> String {
        if let Some(kind) = kind {
            draft.set("cell_type", serde_json::json!(kind).to_string());
        }
        // Outputs of the old source would be false, and the format allows each key for some types only.
        if draft.get("cell_type") == Some("\"code\"") {
            draft.set("execution_count", "null".to_owned());
            draft.set("outputs", "[]".to_owned());
            draft.0.retain(|(key, _)| key != "attachments");
        } else {
            draft.0.retain(|(key, _)| key != "execution_count" && key != "outputs");
        }
        let source = if draft.get("source").is_some_and(|old| old.starts_with('"')) {
            quoted(source)
        } else {
            let lines: Vec<_> = source.split_inclusive('\n').map(quoted).collect();
            self.layout.array(&lines, CELL_DEPTH + 1)
        };
        draft.set("source", source);
        self.layout.object(&draft.0, CELL_DEPTH)
    }

    fn unused_id(&self, source: &str) -> String {
        (self.cells.len() as u64..)
            .map(|seed| format!("{:08x}", xxh3_64_with_seed(source.as_bytes(), seed) as u32))
            .find(|id| self.find(id).is_none())
            .unwrap_or_default()
    }

    fn splice(&self, range: Range<usize>, with: &str) -> String {
        [&self.text[..range.start], with, &self.text[range.end..]].concat()
    }
}

/// A cell's members, each value as JSON text.
struct Draft(Vec<(String, String)>);

impl Draft {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// A new key goes where Jupyter, which sorts them, would put it.
    fn set(&mut self, key: &str, value: String) {
        if let Some(member) = self.0.iter_mut().find(|(name, _)| name == key) {
            member.1 = value;
        } else {
            let at = self.0.iter().take_while(|(name, _)| name.as_str() < key).count();
            self.0.insert(at, (key.to_owned(), value));
        }
    }
}
