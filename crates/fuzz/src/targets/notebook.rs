//! Jupyter notebooks.

#[path = "../../../tools/src/notebook/document.rs"]
mod document;
#[path = "../../../tools/src/notebook/json.rs"]
mod json;

use serde_json::Value;

use self::document::{CellType, Notebook};
use super::text;
use crate::Target;

pub(super) const NOTEBOOK: Target = Target {
    name: "notebook",
    run: notebook,
    seeds: &[
        b"{\r\n \"cells\": [\r\n  {\"cell_type\": \"code\", \"id\": \"a\", \"outputs\": [1], \"source\": [\"b\"]},\r\n  \
          {\"cell_type\": \"raw\", \"source\": \"c\"}\r\n ],\r\n \"nbformat_minor\": 5\r\n}",
        br#"{"metadata":{"a":"{"},"cells":[]}"#,
    ],
};

/// An edit gives JSON in which only its own cell differs.
fn notebook(input: &[u8]) {
    let input = text(input);
    let (Ok(notebook), Ok(before)) = (Notebook::parse(&input), input.parse::<Value>()) else {
        return;
    };
    let without = |mut all: Value, at: usize| {
        all["cells"].as_array_mut().unwrap().remove(at);
        all
    };
    let (count, source) = (notebook.cell_count(), "one\n\"two\"");
    for at in [0, count / 2, count] {
        let (inserted, id) = notebook.insert(at, source, CellType::Code);
        assert_eq!(without(inserted.parse().unwrap(), at), before);
        assert!(Notebook::parse(&inserted).unwrap().find(&id).is_some());
        if at < count {
            let others = without(before.clone(), at);
            assert_eq!(notebook.delete(at).parse::<Value>().unwrap(), others);
            let replaced = notebook.replace(at, source, Some(CellType::Markdown));
            assert_eq!(without(replaced.parse().unwrap(), at), others);
        }
    }
}
