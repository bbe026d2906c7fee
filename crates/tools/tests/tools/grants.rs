//! Widening a workspace, hiding parts of it, and resolving paths as the tools do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_protocol::ToolStatus;
use fleet_tools::resolve_path;
use serde_json::json;

use crate::fixture::Fixture;

fn project() -> Fixture {
    let mut fixture = Fixture::new(&[
        ("src/a", "word inside\n"),
        (".git/config", "word config\n"),
        (".git/HEAD", "word head\n"),
        ("../.gitignore", "*.rs\n"),
        ("../lib[2]/.gitignore", "skipped\n"),
        ("../lib[2]/d/b.rs", "word added\n"),
        ("../lib[2]/d/skipped", "word ignored\n"),
        ("../lib[2]/.git/config", "word secret\n"),
        ("../other/c", "word approved\n"),
        ("../other/c2", "word secret\n"),
    ]);
    fixture.link("to-lib", "../lib[2]");
    fixture.link("../lib[2]/to-other", "../other");
    fixture.reaches_outside = true;
    fixture
}

fn approve(fixture: &mut Fixture, path: &str) {
    fixture.workspace = fixture.workspace.with_access_to(&resolve_path(&fixture.root.join(path)));
}

#[tokio::test]
async fn an_added_folder_works_like_the_root_and_is_shown_absolute() {
    let mut fixture = project();
    let (lib, file) = (fixture.beside("lib[2]"), fixture.beside("lib[2]/d/b.rs"));
    fixture.workspace = fixture.workspace.with_directories(&[PathBuf::from(&lib)]);
    for path in [&file, "../lib[2]/d/b.rs", "to-lib/d/b.rs"] {
        let output = fixture.run("Read", json!({"file_path": path})).await;
        assert_eq!(output.data["file"]["filePath"], file.as_str());
    }
    for input in [
        json!({"pattern": "*.rs", "path": lib}),
        json!({"pattern": format!("{lib}/**/*.rs")}),
        json!({"pattern": "to-lib/d/*.rs"}),
    ] {
        assert_eq!(fixture.text("Glob", input).await, file);
    }
    for (path, glob) in [("to-lib", String::new()), ("to-lib/d", format!("{lib}/d/*"))] {
        let search =
            json!({"pattern": "word", "path": path, "glob": glob, "output_mode": "content"});
        assert_eq!(fixture.text("Grep", search).await, format!("{file}:1:word added"));
    }
    fixture.text("Write", json!({"file_path": file, "content": "new"})).await;
    assert_eq!(fixture.bytes(&file), b"new");

    for path in ["to-lib/.git/config", "to-lib/to-other/c", "to-lib/../other/c", "..", ".git/HEAD"]
    {
        fixture.denial("Read", json!({"file_path": path})).await;
    }
    fixture.denial("Glob", json!({"pattern": fixture.beside("other/*")})).await;
}

#[tokio::test]
async fn an_approval_opens_that_path_and_no_other() {
    let mut fixture = project();
    for path in ["../other/c", ".git/config", "../new/deep/file", "."] {
        approve(&mut fixture, path);
    }
    assert_eq!(fixture.text("Read", json!({"file_path": "../other/c"})).await, "1\tword approved");
    assert_eq!(fixture.text("Read", json!({"file_path": ".git/config"})).await, "1\tword config");
    for path in ["../other/c", ".git/config", "../new/deep/file"] {
        fixture.text("Write", json!({"file_path": path, "content": "new"})).await;
        assert_eq!(fixture.bytes(path), b"new");
    }
    for path in ["../other/c2", "../other", ".git/HEAD", ".git", "../new/deep/sibling"] {
        fixture.denial("Read", json!({"file_path": path})).await;
        fixture.denial("Write", json!({"file_path": path, "content": ""})).await;
    }
    assert_eq!(fixture.text("Grep", json!({"pattern": "."})).await, "Found 1 file\nsrc/a");

    approve(&mut fixture, ".git");
    assert_eq!(fixture.text("Glob", json!({"pattern": "H*", "path": ".git"})).await, ".git/HEAD");
}

#[tokio::test]
async fn a_link_put_at_an_approved_path_leads_nowhere_new() {
    let mut fixture = project();
    approve(&mut fixture, "../later");
    fixture.link("../later", "other");
    fixture.denial("Read", json!({"file_path": "../later/c2"})).await;
    fixture.denial("Write", json!({"file_path": "../later/new", "content": ""})).await;
}

#[tokio::test]
async fn tools_open_the_path_that_was_judged() {
    let mut fixture = project();
    fixture.link("dangling", "made/by-link");
    fixture.link("deep", "../lib[2]/d");
    fixture.link("../alias", &fixture.absolute("src"));
    let plain = fixture.workspace.clone();
    for (path, expected) in [
        ("dangling", "work[1]/made/by-link"),
        ("deep/../one", "lib[2]/one"),
        ("gone/../deep/two", "lib[2]/d/two"),
        ("../alias/./x/three", "work[1]/src/x/three"),
        ("../work[1]/four", "work[1]/four"),
    ] {
        let resolved = resolve_path(&fixture.root.join(path));
        assert_eq!(resolved, Path::new(&fixture.beside(expected)));
        fixture.workspace = plain.with_access_to(&resolved);
        fixture.text("Write", json!({"file_path": path, "content": path})).await;
        assert_eq!(std::fs::read_to_string(resolved).unwrap(), path);
    }
    assert_eq!(resolve_path(Path::new("/../..")), Path::new("/"));

    fixture.link("../loop", "loop");
    approve(&mut fixture, "../loop");
    assert!(fixture.failure("Read", json!({"file_path": "../loop"})).await.contains("links"));
}

#[tokio::test]
async fn a_link_too_deep_to_judge_is_not_followed() {
    let fixture = Fixture::new(&[("private", "word\n")]);
    let half = vec!["d".repeat(200); 11].join("/");
    fixture.write(&format!("{half}/f"), "");
    fixture.link("one", &half);
    fixture.write(&format!("one/{half}/f"), "");
    fixture.link("one/two", &half);
    fixture.link("one/two/link", &fixture.absolute("private"));
    let output = fixture.run("Read", json!({"file_path": "one/two/link"})).await;
    assert_eq!(output.status, ToolStatus::Failed, "{}", output.text);
}

#[tokio::test]
async fn walks_leave_out_what_is_hidden() {
    let mut fixture = Fixture::new(&[("a", "word"), (".env", "word"), ("keys/d/k", "word")]);
    fixture.link("to-env", ".env");
    fixture.link("to-key", "keys/d/k");
    for hidden in [".env", "keys"].map(|path| fixture.workspace.root().join(path)) {
        fixture.workspace = fixture.workspace.hiding(Arc::new(move |path| path == hidden));
    }
    assert_eq!(fixture.text("Glob", json!({"pattern": "**"})).await, "a");
    assert_eq!(fixture.text("Glob", json!({"pattern": "keys/d/*"})).await, "No files found");
    assert_eq!(fixture.text("Grep", json!({"pattern": "word"})).await, "Found 1 file\na");
    assert_eq!(
        fixture.text("Grep", json!({"pattern": "word", "path": "keys/d"})).await,
        "No files found"
    );
}
