//! Read, and `Workspace::read_text`.

use fleet_tools::FileError;
use fleet_tools::limits::MAX_WHOLE_FILE_BYTES;
use serde_json::json;

use crate::fixture::Fixture;

#[tokio::test]
async fn bytes_become_numbered_lines() {
    let fixture = Fixture::new(&[]);
    let cases: [(&[u8], &str); 10] = [
        (b"a\nb\n", "1\ta\n2\tb"),
        (b"a\n\nb", "1\ta\n2\t\n3\tb"),
        (b"\n", "1\t"),
        (b"", "[The file is empty.]"),
        (b"a\r\nb\r", "1\ta\n2\tb"),
        (b"a\rb\x0cc\n", "1\ta\rb\x0cc"),
        (b"\xef\xbb\xbfa\n", "1\ta"),
        (b"\xff\xfea\0\r\0\n\0\xe9\0", "1\ta\n2\té"),
        (b"caf\xe9\n", "1\tcaf\u{fffd}"),
        (b"a\0b\n", "1\ta\0b"),
    ];
    for (bytes, expected) in cases {
        fixture.write("f", bytes);
        assert_eq!(fixture.text("Read", json!({"file_path": "f"})).await, expected);
    }
}

#[tokio::test]
async fn offset_and_limit_select_lines() {
    let fixture = Fixture::new(&[("d/f", "a\nb\nc\nd\n")]);
    let output = fixture.run("Read", json!({"file_path": "./d/f", "offset": 2, "limit": 2})).await;
    assert_eq!(output.text, "2\tb\n3\tc");
    let facts = json!({"filePath": "d/f", "numLines": 2, "startLine": 2, "totalLines": 4});
    assert_eq!(output.data, json!({"type": "text", "file": facts}));
    assert_eq!(
        fixture.text("Read", json!({"file_path": "d/f", "offset": 0, "limit": 1})).await,
        "1\ta"
    );
    for offset in [5, u64::MAX] {
        let past_the_end =
            fixture.text("Read", json!({"file_path": "d/f", "offset": offset})).await;
        assert_eq!(past_the_end, "[The file has only 4 lines.]");
    }
}

#[tokio::test]
async fn a_long_file_stops_at_the_default_and_says_how_to_go_on() {
    let fixture = Fixture::new(&[("long", &"x\n".repeat(2_500)), ("exact", &"x\n".repeat(2_000))]);
    let text = fixture.text("Read", json!({"file_path": "long"})).await;
    assert!(
        text.ends_with("2000\tx\n\n[Showing lines 1-2000 of 2500. Use offset=2001 to continue.]")
    );
    assert!(
        fixture
            .text("Read", json!({"file_path": "long", "limit": 9_000}))
            .await
            .ends_with("2500\tx")
    );
    assert!(fixture.text("Read", json!({"file_path": "exact"})).await.ends_with("2000\tx"));
}

#[tokio::test]
async fn what_is_not_text_gets_a_clear_message() {
    let fixture = Fixture::new(&[("d/f", "")]);
    fixture.write("logo.bin", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01");
    for (path, expected) in [
        ("logo.bin", "logo.bin is a binary file"),
        ("d", "d is a folder"),
        ("", ". is a folder"),
        ("d/f/g", "d/f/g does not exist"),
        (&fixture.absolute("d/gone"), "d/gone does not exist"),
    ] {
        let message = fixture.failure("Read", json!({"file_path": path})).await;
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn read_text_gives_the_whole_file_within_its_limit() {
    let fixture = Fixture::new(&[("f", "\u{feff}a\r\nb\n"), ("../out", "x")]);
    fixture.write("big", vec![b'x'; MAX_WHOLE_FILE_BYTES as usize + 1]);
    assert_eq!(fixture.workspace.read_text("f").unwrap(), "a\nb\n");
    assert_eq!(fixture.workspace.read_text("../out"), Err(FileError::Outside));
    assert_eq!(fixture.workspace.read_text("gone"), Err(FileError::NotFound("gone".into())));
    assert!(matches!(fixture.workspace.read_text("big"), Err(FileError::TooLarge { .. })));
}

#[test]
fn characters_and_line_ends_survive_chunk_boundaries() {
    let fixture = Fixture::new(&[]);
    // Seven bytes a line, so that successive boundaries fall at every place in one.
    fixture.write("f", "\r🦀\r\n".repeat(70_000));
    assert!(fixture.workspace.read_text("f").unwrap() == "\r🦀\n".repeat(70_000));
}
