//! NotebookEdit.

use serde_json::{Value, json};

use crate::fixture::Fixture;

const CODE: &str = r#"{
   "cell_type": "code",
   "execution_count": 7,
   "id": "sum",
   "metadata": {"z": 1.50, "a": 1E3, "name": "\u00e9"},
   "outputs": [{"output_type": "stream", "name": "stdout", "text": "2"}],
   "source": [
    "1 + 1"
   ]
  }"#;
const NOTE: &str = r#"{"source": "Hi", "id": "note", "cell_type": "markdown", "metadata": {}}"#;

fn notebook(cells: &[&str]) -> String {
    let cells = cells.join(",\n  ");
    format!("{{\n \"cells\": [\n  {cells}\n ],\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}}\n")
}

async fn edited(before: &str, mut input: Value) -> (String, Value) {
    let fixture = Fixture::new(&[]);
    fixture.seen("n.ipynb", before).await;
    input["notebook_path"] = json!("n.ipynb");
    let output = fixture.run("NotebookEdit", input).await;
    assert_eq!(output.status, fleet_protocol::ToolStatus::Ok, "{}", output.text);
    (String::from_utf8(fixture.bytes("n.ipynb")).expect("text"), output.data)
}

#[tokio::test]
async fn replacing_clears_outputs_and_keeps_the_rest_however_it_was_saved() {
    let cell = CODE
        .replace(": 7", ": null")
        .replace(r#"{"output_type": "stream", "name": "stdout", "text": "2"}"#, "")
        .replace("\"1 + 1\"", "\"x = \\\"é\\\"\\n\",\n    \"x\"");
    let styles: [fn(String) -> String; 3] = [
        |text| text,
        |text| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")),
        |text| {
            text.replace("\n    ", "\n\t\t\t\t")
                .replace("\n   ", "\n\t\t\t")
                .replace("\n  ", "\n\t\t")
                .replace("\n ", "\n\t")
        },
    ];
    for style in styles {
        let input = json!({"cell_id": "sum", "new_source": "x = \"é\"\nx"});
        let (after, _) = edited(&style(notebook(&[CODE, NOTE])), input).await;
        assert_eq!(after, style(notebook(&[&cell, NOTE])));
    }
}

#[tokio::test]
async fn a_change_of_type_gives_the_keys_of_that_type() {
    let code = r#"{"cells":[{"cell_type":"code","execution_count":null,"metadata":{},"outputs":[],"source":"a"}]}"#;
    let note = r#"{"cells":[{"cell_type":"markdown","metadata":{},"source":"a"}]}"#;
    for (before, kind, after) in [(code, "markdown", note), (note, "code", code)] {
        let input = json!({"cell_id": "cell-0", "cell_type": kind, "new_source": "a"});
        assert_eq!(edited(before, input).await.0, after);
    }
}

#[tokio::test]
async fn a_cell_can_be_inserted_and_deleted_anywhere() {
    let before = notebook(&[CODE, NOTE]);
    for (at, follows) in [None, Some("sum"), Some("cell-1")].into_iter().enumerate() {
        let input = json!({"edit_mode": "insert", "cell_id": follows, "cell_type": "markdown", "new_source": ""});
        let (after, facts) = edited(&before, input).await;
        let id = &facts["cell_id"];
        let cell = format!(
            "{{\n   \"cell_type\": \"markdown\",\n   \"id\": {id},\n   \"metadata\": {{}},\n   \"source\": []\n  }}"
        );
        let mut cells = vec![CODE, NOTE];
        cells.insert(at, &cell);
        assert_eq!(after, notebook(&cells));
        assert_eq!(edited(&after, json!({"edit_mode": "delete", "cell_id": id})).await.0, before);
    }
}

#[tokio::test]
async fn an_empty_notebook_of_an_old_format_gets_a_cell_without_an_id() {
    let before = r#"{"nbformat_minor": 2, "cells": []}"#;
    let input = json!({"edit_mode": "insert", "cell_type": "markdown", "new_source": "a"});
    let (after, facts) = edited(before, input).await;
    assert_eq!(
        after,
        before.replace("[]", r#"[{"cell_type": "markdown", "metadata": {}, "source": ["a"]}]"#)
    );
    assert_eq!(
        edited(&after, json!({"edit_mode": "delete", "cell_id": facts["cell_id"]})).await.0,
        before
    );
}

#[tokio::test]
async fn mistakes_are_named() {
    let (fixture, sound) = (Fixture::new(&[]), notebook(&[CODE]));
    for (text, mut input, cause) in [
        (sound.as_str(), json!({"new_source": ""}), "`cell_id`"),
        (&sound, json!({"cell_id": "sum"}), "`new_source`"),
        (
            &sound,
            json!({"cell_id": "cell-1", "new_source": ""}),
            "has 1 cell, and none is `cell-1`",
        ),
        (&sound, json!({"edit_mode": "insert", "new_source": ""}), "`cell_type`"),
        ("{}", json!({}), "missing field `cells`"),
        (r#"{"cells": [1]}"#, json!({}), "not a valid notebook"),
        ("<<<<<<< ours", json!({}), "line 1"),
    ] {
        fixture.seen("n.ipynb", text).await;
        input["notebook_path"] = json!("n.ipynb");
        let message = fixture.failure("NotebookEdit", input).await;
        assert!(message.contains(cause), "{message}");
        assert_eq!(fixture.bytes("n.ipynb"), text.as_bytes());
    }
}
