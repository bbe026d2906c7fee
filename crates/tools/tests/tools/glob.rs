//! Glob.

use serde_json::json;

use crate::fixture::Fixture;

fn project() -> Fixture {
    let paths = [
        "z.rs",
        "src/lib.rs",
        "src/deep/x.rs",
        "src/deep/y.ts",
        "a.md",
        ".hidden/h.rs",
        ".git/g.rs",
    ];
    Fixture::new(&paths.map(|path| (path, "")))
}

#[tokio::test]
async fn patterns_select_sorted_paths_from_the_root() {
    let fixture = project();
    for (input, expected) in [
        (json!({"pattern": "**/*.rs"}), ".hidden/h.rs\nsrc/deep/x.rs\nsrc/lib.rs\nz.rs"),
        (json!({"pattern": "*.rs"}), ".hidden/h.rs\nsrc/deep/x.rs\nsrc/lib.rs\nz.rs"),
        (json!({"pattern": "./*"}), "a.md\nz.rs"),
        (json!({"pattern": "src/*.rs"}), "src/lib.rs"),
        (json!({"pattern": "src/lib.rs"}), "src/lib.rs"),
        (json!({"pattern": "*/*/?.{rs,ts}"}), "src/deep/x.rs\nsrc/deep/y.ts"),
        (json!({"pattern": "{a.md,src/deep/*.ts}"}), "a.md\nsrc/deep/y.ts"),
        (json!({"pattern": "deep/**", "path": "src"}), "src/deep/x.rs\nsrc/deep/y.ts"),
        (json!({"pattern": "../*.md", "path": "src"}), "a.md"),
        (json!({"pattern": "*.ts", "path": fixture.absolute("src")}), "src/deep/y.ts"),
        (json!({"pattern": fixture.absolute("*.rs"), "path": "src"}), "z.rs"),
        (json!({"pattern": "gone/*.rs"}), "No files found"),
    ] {
        assert_eq!(fixture.text("Glob", input.clone()).await, expected, "{input}");
    }
    let output = fixture.run("Glob", json!({"pattern": "*.md"})).await;
    assert_eq!(output.data, json!({"numFiles": 1, "totalMatches": 1, "truncated": false}));
}

#[tokio::test]
async fn mistakes_are_explained() {
    let fixture = project();
    for (input, expected) in [
        (json!({"pattern": "*", "path": "gone"}), "gone does not exist"),
        (json!({"pattern": "*", "path": "a.md"}), "must be a folder"),
        (json!({"pattern": fixture.absolute("{a")}), "Invalid glob pattern"),
    ] {
        let message = fixture.failure("Glob", input).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_name_cannot_pass_for_two_results() {
    let fixture = Fixture::new(&[("a\nb.rs", "")]);
    assert_eq!(fixture.text("Glob", json!({"pattern": "*.rs"})).await, r"a\nb.rs");
}
