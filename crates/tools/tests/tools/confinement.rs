//! Nothing outside the workspace, or under `.git`, can be read, written or detected.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use fleet_tools::Workspace;
use serde_json::json;

use crate::fixture::Fixture;

fn project() -> Fixture {
    let fixture = Fixture::new(&[
        ("src/a", "word inside\n"),
        (".git/config", "word secret\n"),
        ("vendor/.git/config", "word secret\n"),
        ("../outside/a", "word secret\n"),
        ("../work[1]-twin/a", "word secret\n"),
    ]);
    fixture.link("file-out", "../outside/a");
    fixture.link("folder-out", "../outside");
    fixture.link("absolute-out", &fixture.beside("outside"));
    fixture.link("dangling-out", "../gone");
    fixture.link("src/chain", "../folder-out");
    fixture.link("to-git", ".git");
    fixture.link("file-in", "src/a");
    fixture.link("folder-in", "src");
    fixture.link("vendor/absolute-in", &fixture.absolute("src"));
    fixture.link("loop", "loop");
    fixture.link("src/up", "..");
    fixture
}

#[tokio::test]
async fn every_way_out_gets_the_same_denial() {
    let fixture = project();
    let mut messages = BTreeSet::new();
    for path in [
        "..",
        "../outside/a",
        "../gone",
        "src/../../outside/a",
        "gone/../../outside/a",
        "src/a/../../../outside/a",
        "../work[1]/src/a",
        "file-out",
        "folder-out/a",
        "folder-out/gone",
        "absolute-out/a",
        "dangling-out",
        "src/chain/a",
        "src/up/../outside/a",
        &fixture.beside("outside/a"),
        &fixture.beside("gone"),
        &fixture.beside("work[1]-twin/a"),
        &fixture.absolute("../outside/a"),
    ] {
        messages.insert(fixture.denial("Read", json!({"file_path": path})).await);
        messages.insert(fixture.denial("Write", json!({"file_path": path, "content": ""})).await);
        messages.insert(fixture.denial("Grep", json!({"pattern": "word", "path": path})).await);
        messages.insert(fixture.denial("Glob", json!({"pattern": "*", "path": path})).await);
    }
    for pattern in
        ["../*", "**/../../*", "{..,src}/*", "{src/*,/gone/*}", &fixture.beside("outside/*")]
    {
        messages.insert(fixture.denial("Glob", json!({"pattern": pattern})).await);
        messages.insert(fixture.denial("Grep", json!({"pattern": "word", "glob": pattern})).await);
    }
    messages.insert(fixture.denial("Glob", json!({"pattern": "folder-out/*"})).await);
    assert_eq!(messages.len(), 1, "{messages:?}");
}

#[tokio::test]
async fn git_folders_are_denied() {
    let fixture = project();
    for path in [
        ".git/config",
        ".git/gone",
        ".GIT/config",
        "src/../.git/config",
        "vendor/.git/config",
        "to-git/config",
    ] {
        assert!(fixture.denial("Read", json!({"file_path": path})).await.contains(".git"));
        let write = json!({"file_path": path, "content": ""});
        assert!(fixture.denial("Write", write).await.contains(".git"));
        assert!(
            fixture.denial("Grep", json!({"pattern": "word", "path": path})).await.contains(".git")
        );
    }
    assert!(fixture.denial("Glob", json!({"pattern": ".git/*"})).await.contains(".git"));
}

#[tokio::test]
async fn walks_stay_inside() {
    let fixture = project();
    assert_eq!(fixture.text("Glob", json!({"pattern": "**"})).await, "file-in\nsrc/a");
    let lines = fixture.text("Grep", json!({"pattern": "word", "output_mode": "content"})).await;
    assert_eq!(lines, "src/a:1:word inside");
}

#[tokio::test]
async fn paths_and_links_that_stay_inside_work() {
    let mut fixture = project();
    fixture.link("../alias", "work[1]");
    fixture.workspace = Workspace::open(fixture.beside("alias").as_ref(), true).unwrap();
    let canonical = fixture.root.canonicalize().unwrap().join("src/a").display().to_string();
    let as_given = fixture.beside("alias/src/a");
    for path in [
        "vendor/../src/a",
        "file-in",
        "folder-in/a",
        "vendor/absolute-in/a",
        "src/up/src/a",
        &canonical,
        &as_given,
    ] {
        assert_eq!(fixture.text("Read", json!({"file_path": path})).await, "1\tword inside");
    }
    assert_eq!(
        fixture.text("Grep", json!({"pattern": "word", "path": "folder-in"})).await,
        "Found 1 file\nsrc/a"
    );
    assert_eq!(fixture.text("Glob", json!({"pattern": "vendor/absolute-in/*"})).await, "src/a");
    assert!(fixture.failure("Read", json!({"file_path": "loop"})).await.contains("symbolic links"));
}

#[tokio::test]
async fn fifos_and_sockets_are_refused_without_blocking() {
    let fixture = Fixture::new(&[("a", "word\n")]);
    assert!(
        Command::new("mkfifo")
            .args(["pipe", ".gitignore"])
            .current_dir(&fixture.root)
            .status()
            .unwrap()
            .success()
    );
    let _socket = UnixListener::bind(fixture.root.join("socket")).unwrap();
    for path in ["pipe", "socket"] {
        let expected = format!("{path} is not a regular file.");
        assert_eq!(fixture.failure("Read", json!({"file_path": path})).await, expected);
        assert_eq!(
            fixture.failure("Grep", json!({"pattern": "word", "path": path})).await,
            expected
        );
    }
    assert_eq!(fixture.text("Grep", json!({"pattern": "word"})).await, "Found 1 file\na");
    assert_eq!(fixture.text("Glob", json!({"pattern": "*"})).await, "a");
}

#[test]
fn swapping_in_links_during_calls_leaks_nothing() {
    let fixture = Fixture::new(&[
        ("d/a", "word inside\n"),
        ("f", "word inside\n"),
        ("../outside/a", "word secret\n"),
    ]);
    fixture.link("d-link", "../outside");
    fixture.link("f-link", "../outside/a");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let done = AtomicBool::new(false);
    let mut seen = String::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                for (real, link) in [("d", "d-link"), ("f", "f-link")] {
                    for (from, to) in [(real, "spare"), (link, real), (real, link), ("spare", real)]
                    {
                        fs::rename(fixture.root.join(from), fixture.root.join(to)).unwrap();
                    }
                }
            }
        });
        let toolbox = fleet_tools::Toolbox::built_in();
        let context = fixture.context();
        for _ in 0..500 {
            seen.extend(
                ["d/a", "f"].map(|path| fixture.workspace.read_text(path).unwrap_or_default()),
            );
            let search =
                toolbox.run("Grep", json!({"pattern": "word", "output_mode": "content"}), &context);
            seen.push_str(&runtime.block_on(search).text);
        }
        done.store(true, Ordering::Relaxed);
    });
    assert!(seen.contains("inside") && !seen.contains("secret"));
}
