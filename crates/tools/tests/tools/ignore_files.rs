//! Which ignore files count, and for whom.

use fleet_tools::Workspace;
use serde_json::json;

use crate::fixture::Fixture;

fn project() -> Fixture {
    let fixture = Fixture::new(&[
        (".gitignore", "*.log\r\nbuild/\n/top\n{malformed\n"),
        (".ignore", "!wanted.log\nnotes\n"),
        ("src/.gitignore", "!kept.log\n/local\nwanted.log\n"),
    ]);
    for path in [
        "a.log",
        "build/out",
        "top",
        "notes",
        "src/top",
        "src/local",
        "src/b.log",
        "src/kept.log",
        "src/wanted.log",
    ] {
        fixture.write(path, "needle\n");
    }
    fixture
}

async fn searched(fixture: &Fixture, path: &str) -> Vec<String> {
    let text = fixture.text("Grep", json!({"pattern": "needle", "path": path})).await;
    text.lines().skip(1).map(str::to_owned).collect()
}

#[tokio::test]
async fn grep_obeys_them_wherever_it_starts() {
    let fixture = project();
    assert_eq!(searched(&fixture, ".").await, ["src/kept.log", "src/top", "src/wanted.log"]);
    assert_eq!(searched(&fixture, "src").await, ["src/kept.log", "src/top", "src/wanted.log"]);
}

#[tokio::test]
async fn what_is_named_is_searched_anyway() {
    let fixture = project();
    assert_eq!(searched(&fixture, "a.log").await, ["a.log"]);
    assert_eq!(searched(&fixture, "build").await, ["build/out"]);
}

#[tokio::test]
async fn glob_lists_ignored_files() {
    assert_eq!(project().text("Glob", json!({"pattern": "{out,a.log}"})).await, "a.log\nbuild/out");
}

#[tokio::test]
async fn they_have_no_effect_when_not_honoured() {
    let mut fixture = project();
    fixture.workspace = Workspace::open(&fixture.root, false).unwrap();
    assert_eq!(searched(&fixture, ".").await.len(), 9);
}

#[tokio::test]
async fn a_change_takes_effect_at_once() {
    let fixture = Fixture::new(&[(".gitignore", "a"), ("a", "needle"), ("b", "needle")]);
    assert_eq!(searched(&fixture, ".").await, ["b"]);
    fixture.write(".gitignore", "b");
    assert_eq!(searched(&fixture, ".").await, ["a"]);
}

#[tokio::test]
async fn none_is_read_through_a_link_or_from_above_the_root() {
    let fixture = Fixture::new(&[
        ("../.gitignore", "*"),
        ("../.ignore", "*"),
        ("rules", "*"),
        ("a", "needle"),
    ]);
    fixture.link(".gitignore", "../.gitignore");
    fixture.link(".ignore", "rules");
    assert_eq!(searched(&fixture, ".").await, ["a"]);
}
