//! Finding tools, describing them and checking their input.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use fleet_tools::{Tool, ToolContext, Toolbox};
use serde_json::{Value, json};

use crate::fixture::Fixture;

struct Echo(&'static str);

#[async_trait]
impl Tool for Echo {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.0.into(),
            description: "Echoes".into(),
            input_schema: json!({}),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, _: &ToolContext) -> ToolOutput {
        ToolOutput::ok(input.to_string())
    }
}

#[test]
fn built_in_specs_are_read_only_and_compact() {
    let specs = Toolbox::built_in().specs();
    assert!(specs.iter().all(|spec| spec.read_only));
    let size = serde_json::to_string(&specs).unwrap().len();
    assert!(size < 2_300, "{size} bytes");
}

#[test]
fn editing_specs_are_not_read_only_and_compact() {
    let specs = Toolbox::built_in().with_editing().retain(|spec| !spec.read_only).specs();
    let names: Vec<_> = specs.iter().map(|spec| spec.name.as_str()).collect();
    assert_eq!(names, ["Write", "Edit", "NotebookEdit", "TodoWrite"]);
    let size = serde_json::to_string(&specs).unwrap().len();
    assert!(size < 2_200, "{size} bytes");
}

#[tokio::test]
async fn added_tools_join_or_replace_without_changing_clones() {
    let original = Toolbox::built_in();
    let extended = original.clone().with(Arc::new(Echo("Echo"))).with(Arc::new(Echo("Glob")));
    let names: Vec<_> = extended.specs().into_iter().map(|spec| spec.name).collect();
    assert_eq!(names, ["Read", "Glob", "Grep", "Echo"]);
    assert_eq!(extended.run("Glob", json!(7), &Fixture::new(&[]).context()).await.text, "7");
    assert_eq!(original.spec("Echo"), None);
    assert!(original.spec("Glob").unwrap().read_only);
}

#[tokio::test]
async fn every_advertised_parameter_is_accepted() {
    let fixture = Fixture::new(&[("src/a.rs", "a\n")]);
    for spec in Toolbox::built_in().specs() {
        let mut input = json!({});
        for (name, schema) in spec.input_schema["properties"].as_object().unwrap() {
            input[name] = match (name.as_str(), schema["type"].as_str().unwrap()) {
                ("file_path", _) => json!("src/a.rs"),
                ("pages", _) => json!(""),
                ("path", _) => json!("src"),
                ("output_mode", _) => json!("content"),
                (_, "integer") => json!(1),
                (_, "boolean") => json!(true),
                _ => json!("rust"),
            };
        }
        assert!(!fixture.text(&spec.name, input).await.is_empty());
    }
}

#[tokio::test]
async fn bad_input_names_what_is_wrong() {
    let fixture = Fixture::new(&[]);
    for (tool, input, named) in [
        ("Read", json!({}), "`file_path`"),
        ("Read", json!({"file_path": "a", "pages": 1}), "`pages`"),
        ("Read", json!({"file_path": "a", "offset": "two"}), "`offset`"),
        ("Read", json!({"file_path": "a", "limit": 0}), "`limit`"),
        ("Read", json!(["a", 1, 1]), "object"),
        ("Grep", json!({"pattern": "a", "-A": -1}), "`-A`"),
        ("Grep", json!({"pattern": "a", "output_mode": "lines"}), "`output_mode`"),
        ("Grep", json!({"pattern": "a", "-i": "y".repeat(200_000)}), "`-i`"),
        ("Write", json!({"file_path": "a"}), "`content`"),
        ("Edit", json!({"file_path": "a", "text": ""}), "`text`"),
        ("Rewrite", json!({}), "`Rewrite`"),
    ] {
        let message = fixture.failure(tool, input).await;
        assert!(message.contains(named), "{message}");
    }
}
