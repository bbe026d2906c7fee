//! Line numbers, line endings and encodings.

use fleet_diff::LineKind::{Added, Context, Removed};
use fleet_diff::{Line, parse_git_output, parse_patch};

use crate::{git_edit, summary};

fn lines(hunks: &[u8]) -> Vec<Line> {
    let mut files =
        parse_patch(&[b"--- a/x\n+++ b/x\n", hunks].concat()).expect("the patch is valid");
    files.remove(0).hunks.into_iter().flat_map(|hunk| hunk.lines).collect()
}

#[test]
fn a_missing_side_has_the_number_of_its_next_line() {
    let lines =
        lines(b"@@ -3,3 +3,3 @@\n a\n-b\n+c\n d\n@@ -9,0 +10 @@\n+e\n\n@@ -20 +20,0 @@\n-f\n");
    let numbers: Vec<_> = lines.iter().map(|line| (line.kind, line.old, line.new)).collect();
    assert_eq!(
        numbers,
        [
            (Context, 3, 3),
            (Removed, 4, 4),
            (Added, 5, 4),
            (Context, 5, 5),
            (Added, 10, 10),
            (Removed, 20, 21)
        ]
    );
}

#[test]
fn the_heading_follows_the_second_marker() {
    let files = parse_patch(b"--- x\n+++ x\n@@ -1 +1 @@ fn a() { @@ }\n-a\n+b\n").unwrap();
    assert_eq!(files[0].hunks[0].heading, "fn a() { @@ }");
}

#[test]
fn only_a_line_feed_ends_a_line() {
    let lines = lines("@@ -0,0 +1,2 @@\n+a\rb\x0cc\u{2028}d\r\n+e\r\r\n".as_bytes());
    let texts: Vec<_> = lines.iter().map(|line| (line.text.as_str(), line.crlf)).collect();
    assert_eq!(texts, [("a\rb\x0cc\u{2028}d", true), ("e\r", true)]);
}

#[test]
fn a_missing_newline_is_marked_in_any_language() {
    let lines =
        lines(b"@@ -1 +1,2 @@\n-a\n\\ Kein Zeilenumbruch am Dateiende.\n+a\n+b\n\\ No newline");
    assert_eq!(lines.iter().map(|line| line.no_newline).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn blank_context_may_have_lost_its_space() {
    let lines = lines(b"@@ -1,3 +1,3 @@\n\n-a\n+b\n\r\n");
    assert_eq!((lines[0].kind, lines[0].text.as_str(), lines[0].crlf), (Context, "", false));
    assert_eq!((lines[3].kind, lines[3].text.as_str(), lines[3].crlf), (Context, "", true));
}

#[test]
fn content_may_look_like_headers() {
    let patch =
        "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n--- a/y\n+++ b/y\n diff --git a/z b/z\n @@ -1 +1 @@\n";
    assert_eq!(summary(patch), ["M x +1 -1"]);
}

#[test]
fn how_a_patch_was_saved_does_not_matter() {
    let patch = git_edit("caf\u{e9}.txt") + &git_edit("tea.txt");
    let expected = parse_patch(patch.as_bytes()).unwrap();
    let marked = format!("\u{feff}{patch}");
    let forms = [
        patch.replace('\n', "\r\n").into_bytes(),
        patch.trim_end().into(),
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        assert_eq!(parse_patch(&form).unwrap(), expected);
    }
}

#[test]
fn bytes_that_are_not_utf8_keep_their_line() {
    let lines = lines(b"@@ -0,0 +1,2 @@\n+caf\xe9\n+\xef\xbb\xbfnext\n");
    assert_eq!([&lines[0].text, &lines[1].text], ["caf\u{fffd}", "\u{feff}next"]);
}

#[test]
fn blank_input_is_an_empty_change() {
    for blank in ["", "\n", " \t\r\n\n", "\u{feff}"] {
        assert_eq!(parse_patch(blank.as_bytes()), Ok(vec![]));
    }
    assert_eq!(parse_git_output(b""), Ok(vec![]));
}
