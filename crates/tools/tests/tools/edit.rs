//! Edit.

use bstr::ByteSlice;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::fixture::Fixture;

fn edit(old: &str, new: &str) -> Value {
    json!({"file_path": "f", "old_string": old, "new_string": new})
}

fn edit_all(old: &str, new: &str) -> Value {
    json!({"file_path": "f", "old_string": old, "new_string": new, "replace_all": true})
}

#[tokio::test]
async fn only_what_was_changed_changes() {
    let fixture = Fixture::new(&[]);
    let cases: [(&[u8], &str, &str, &[u8]); 15] = [
        (b"a b c\n", "b", "$0", b"a $0 c\n"),
        (b"a\r\nb\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "a\r\nx\r\nb", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n"),
        (b"a\nb\r\nc\nd\n", "a\nb\nc\nd", "x\na\nb\nc\ny", b"x\na\nb\r\nc\ny\n"),
        (b"a\nb\r\nc\n", "a\nb\n", "a\nx\n", b"a\nx\r\nc\n"),
        (b"\xef\xbb\xbfa\r\nb", "a", "x", b"\xef\xbb\xbfx\r\nb"),
        (b"a\r\nb", "b\n", "b\nc\n", b"a\r\nb\r\nc"),
        (b"a\r\nb", "b\n", "", b"a"),
        (b"a\rb\n", "b", "c", b"a\rc\n"),
        (b"\xe9\xff a \xf0\x9f\n", "a", "é", b"\xe9\xff \xc3\xa9 \xf0\x9f\n"),
        (
            b"caf\xe9 = 1 \xe8\n",
            "caf\u{fffd} = 1 \u{fffd}",
            "caf\u{fffd} = 2 \u{fffd}",
            b"caf\xe9 = 2 \xe8\n",
        ),
        (b"\xff\xfea\0\r\0\n\0b\0", "a\nb", "a\n\né", b"\xff\xfea\0\r\0\n\0\r\0\n\0\xe9\0"),
        (b"", "", "x", b"x"),
    ];
    for (before, old, new, after) in cases {
        fixture.seen("f", before).await;
        fixture.text("Edit", edit(old, new)).await;
        assert_eq!(fixture.bytes("f").as_bstr(), after.as_bstr(), "{old:?} to {new:?}");
    }
}

#[tokio::test]
async fn edits_follow_one_another_without_a_read() {
    let fixture = Fixture::new(&[]);
    assert!(fixture.failure("Edit", edit("a", "b")).await.contains("does not exist"));
    assert_eq!(fixture.text("Edit", edit("", "a a\n")).await, "Created f.");
    let output = fixture.run("Edit", edit_all("a", "aa")).await;
    assert_eq!(output.text, "Replaced 2 occurrences in f.");
    assert_eq!(output.data, json!({"filePath": "f", "replaceAll": true}));
    fixture.text("Edit", edit(" aa", "")).await;
    assert_eq!(fixture.bytes("f"), b"aa\n");
}

#[tokio::test]
async fn an_edit_that_is_unclear_changes_nothing() {
    let fixture = Fixture::new(&[]);
    let before = [b"aaa b b b 1\xe92\n".as_slice(), &[b'.'; 100]].concat();
    fixture.seen("f", &before).await;
    for (input, cause) in [
        (edit("z", "y"), "not found"),
        (edit("b", "y"), "matches 3 places"),
        (edit("aa", "y"), "matches 2 places"),
        (edit("b", "b"), "the same"),
        (edit("", "y"), "already has content"),
        (edit("1\u{fffd}2", "3\u{fffd}4"), "not UTF-8"),
        (edit_all(".", &"y".repeat(1 << 20)), "would be larger"),
    ] {
        let message = fixture.failure("Edit", input).await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(fixture.bytes("f"), before);
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn quoting_a_whole_file_to_change_a_word_keeps_every_other_byte(
        sides in prop::array::uniform2(prop::collection::vec(
            select(vec![b"a".as_slice(), b"b", b"\n", b"\r\n", b"\xe9", b"\xf0\x9f", "é".as_bytes()]),
            0..20,
        )),
    ) {
        let file = |word: &[u8]| [&sides[0].concat(), word, &sides[1].concat()].concat();
        let fixture = Fixture::new(&[]);
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            fixture.seen("f", file(b"old")).await;
            let shown = fixture.workspace.read_text("f").unwrap();
            fixture.text("Edit", edit(&shown, &shown.replace("old", "newer"))).await;
        });
        prop_assert_eq!(fixture.bytes("f"), file(b"newer"));
    }
}
