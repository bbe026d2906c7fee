//! Write, and what every writing tool keeps and refuses.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use bstr::ByteSlice;
use fleet_protocol::ToolStatus;
use fleet_tools::limits::MAX_EDITED_FILE_BYTES;
use serde_json::{Value, json};

use crate::fixture::Fixture;

fn write(path: &str, content: &str) -> Value {
    json!({"file_path": path, "content": content})
}

#[tokio::test]
async fn a_file_is_created_with_its_folders_and_then_updated() {
    let fixture = Fixture::new(&[("usual", "")]);
    let created = fixture.run("Write", write("a/b/f", "one\r\ntwo")).await;
    assert_eq!(created.text, "Created a/b/f (2 lines).");
    assert_eq!(created.data, json!({"type": "create", "filePath": "a/b/f"}));
    assert_eq!(fixture.bytes("a/b/f"), b"one\r\ntwo");
    let mode = |path| fixture.root.join(path).metadata().unwrap().mode();
    assert_eq!(mode("a/b/f"), mode("usual"));

    assert_eq!(fixture.run("Write", write("./a/b/f", "")).await.data["type"], "update");
    assert_eq!(fixture.bytes("a/b/f"), b"");
    assert_eq!(fixture.names("a/b"), ["f"]);
}

#[tokio::test]
async fn overwriting_keeps_what_read_does_not_show() {
    let fixture = Fixture::new(&[]);
    let cases: [(&[u8], &str, &[u8]); 7] = [
        (b"a\r\nb\r\n", "x\ny\r\nz\n", b"x\r\ny\r\nz\r\n"),
        (b"\xef\xbb\xbfa\n", "x\n", b"\xef\xbb\xbfx\n"),
        (b"\xef\xbb\xbfa\n", "\u{feff}x", b"\xef\xbb\xbfx"),
        (b"a\nb\r\nc\n", "new\na\nb\nc\n", b"new\na\nb\r\nc\n"),
        (b"caf\xe9\nb\n", "a\ncaf\u{fffd}\nc\n", b"a\ncaf\xe9\nc\n"),
        (b"\xff\xfea\0\r\0\n\0", "é\n", b"\xff\xfe\xe9\0\r\0\n\0"),
        (b"\xfe\xff\0a", "b", b"\xfe\xff\0b"),
    ];
    for (before, content, after) in cases {
        fixture.seen("f", before).await;
        fixture.text("Write", write("f", content)).await;
        assert_eq!(fixture.bytes("f").as_bstr(), after.as_bstr());
    }
}

#[tokio::test]
async fn mode_owner_and_links_are_kept() {
    let fixture = Fixture::new(&[]);
    fixture.seen("d/script", "old").await;
    fixture.link("link", "d/script");
    let path = fixture.root.join("d/script");
    if path.metadata().unwrap().uid() == 0 {
        std::os::unix::fs::chown(&path, Some(1234), Some(5678)).unwrap();
    }
    fs::set_permissions(&path, Permissions::from_mode(0o4751)).unwrap();
    let facts = || path.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let (before, reader) = (facts(), fs::File::open(&path).unwrap());

    assert_eq!(fixture.text("Write", write("link", "new")).await, "Updated d/script (1 line).");
    assert_eq!((fixture.bytes("d/script"), facts()), (b"new".to_vec(), before));
    assert!(fixture.root.join("link").is_symlink());
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
}

#[tokio::test]
async fn only_the_version_last_seen_can_be_changed() {
    let fixture = Fixture::new(&[]);
    // The change is far past the one line that is read, and leaves the size as it was.
    let version =
        |last: &str| format!("{{\"cells\": [{{}}],{}\"v\": \"{last}\"}}", "\n".repeat(200_000));
    let calls = [
        ("Write", write("f", "")),
        ("Edit", json!({"file_path": "f", "old_string": "cells", "new_string": "rows"})),
        ("NotebookEdit", json!({"notebook_path": "f", "cell_id": "cell-0", "new_source": ""})),
    ];
    fixture.write("f", version("a"));
    for (tool, input) in calls.clone() {
        assert!(fixture.failure(tool, input).await.contains("has not been read"));
    }
    for (tool, input) in calls {
        fixture.write("f", version("a"));
        fixture.text("Read", json!({"file_path": "f", "limit": 1})).await;
        fixture.write("f", version("b"));
        assert!(fixture.failure(tool, input.clone()).await.contains("has changed"));
        fs::remove_file(fixture.root.join("f")).unwrap();
        fixture.write("f", version("a"));
        fixture.text(tool, input).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_rival_writes_to_one_version_only_one_succeeds() {
    let fixture = Fixture::new(&[]);
    fixture.seen("old", "text").await;
    for path in ["old", "new"] {
        let mut rivals = tokio::task::JoinSet::new();
        for content in (0..16).map(|n| n.to_string()) {
            let context = fixture.context();
            rivals.spawn(async move {
                let toolbox = fleet_tools::Toolbox::default().with_editing();
                (toolbox.run("Write", write(path, &content), &context).await.status, content)
            });
        }
        let mut results = rivals.join_all().await;
        results.retain(|(status, _)| *status == ToolStatus::Ok);
        assert_eq!(results, [(ToolStatus::Ok, String::from_utf8(fixture.bytes(path)).unwrap())]);
    }
    assert_eq!(fixture.names(""), ["new", "old"]);
}

#[tokio::test]
async fn a_refused_write_names_its_cause_and_leaves_nothing() {
    let fixture = Fixture::new(&[("d/f", "")]);
    fixture.seen("locked", "old").await;
    fs::set_permissions(fixture.root.join("locked"), Permissions::from_mode(0o444)).unwrap();
    fixture.seen("utf16", b"\xff\xfea\0\0\xd8").await;
    fixture.write("binary", [0; 100]);
    fs::File::create(fixture.root.join("huge"))
        .unwrap()
        .set_len(MAX_EDITED_FILE_BYTES + 1)
        .unwrap();
    let before = fixture.names("");
    for (path, cause) in [
        ("locked", "read-only"),
        ("utf16", "UTF-16"),
        ("binary", "binary"),
        ("huge", "larger than"),
        ("d", "is a folder"),
        ("", "is a folder"),
        ("new/", "names a folder"),
        ("d/f/g", "was not written"),
        (&format!("new/deep/{}", "n".repeat(300)), "was not written"),
    ] {
        let message = fixture.failure("Write", write(path, "new")).await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!((fixture.names(""), fixture.bytes("locked")), (before, b"old".to_vec()));
}
