//! Grep's modes, filters and paging.

use serde_json::{Value, json};

use crate::fixture::Fixture;

fn project() -> Fixture {
    Fixture::new(&[
        ("src/b.rs", "one\ncat cat\nthree\nfour\nfive\nCat\ncat\n"),
        ("src/gen/c.py", "cat\n"),
        (".a.md", "a cat\n"),
        (".git/config", "cat\n"),
    ])
}

async fn content(fixture: &Fixture, mut input: Value) -> String {
    input["output_mode"] = json!("content");
    fixture.text("Grep", input).await
}

#[tokio::test]
async fn each_mode_has_its_form_and_facts() {
    let fixture = project();
    let files = fixture.run("Grep", json!({"pattern": "cat"})).await;
    assert_eq!(files.text, "Found 3 files\n.a.md\nsrc/b.rs\nsrc/gen/c.py");
    assert_eq!(
        files.data,
        json!({"mode": "files_with_matches", "numFiles": 3, "truncated": false})
    );

    let count = fixture.run("Grep", json!({"pattern": "cat", "output_mode": "count"})).await;
    assert_eq!(
        count.text,
        ".a.md:1\nsrc/b.rs:2\nsrc/gen/c.py:1\n\nFound 4 total occurrences across 3 files."
    );
    assert_eq!(count.data["numMatches"], 4);

    let lines = fixture.run("Grep", json!({"pattern": "cat", "output_mode": "content"})).await;
    assert_eq!(lines.text, ".a.md:1:a cat\nsrc/b.rs:2:cat cat\nsrc/b.rs:7:cat\nsrc/gen/c.py:1:cat");
    assert_eq!(lines.data["numLines"], 4);

    assert_eq!(fixture.text("Grep", json!({"pattern": "dog"})).await, "No files found");
    assert_eq!(content(&fixture, json!({"pattern": "dog"})).await, "No matches found");
}

#[tokio::test]
async fn flags_shape_the_lines() {
    let fixture = Fixture::new(&[("f", "one\ncat cat\nthree\nfour\nfive\nCat\n"), ("g", "five\n")]);
    for (input, expected) in [
        (json!({"pattern": "CAT", "-i": true, "-n": false}), "f:cat cat\nf:Cat"),
        (json!({"pattern": "c.t|x*", "-o": true}), "f:2:cat\nf:2:cat"),
        (
            json!({"pattern": "one|five", "-A": 1}),
            "f:1:one\nf-2-cat cat\n--\nf:5:five\nf-6-Cat\n--\ng:1:five",
        ),
        (json!({"pattern": "four", "-B": 1}), "f-3-three\nf:4:four"),
        (json!({"pattern": "four", "-C": 1}), "f-3-three\nf:4:four\nf-5-five"),
        (json!({"pattern": "four", "context": 1, "-B": 0}), "f:4:four\nf-5-five"),
        (json!({"pattern": "ee.fo", "multiline": true}), "f:3:three\nf:4:four"),
        (
            json!({"pattern": r"ee\nfo|ive\nC", "multiline": true, "-o": true}),
            "f:3:ee\nf:4:fo\nf:5:ive\nf:6:C",
        ),
        (json!({"pattern": r"three\sfour"}), "No matches found"),
    ] {
        assert_eq!(content(&fixture, input.clone()).await, expected, "{input}");
    }
    let spanning = json!({"pattern": r"ee\nfo|ive\nC", "multiline": true, "output_mode": "count"});
    assert!(fixture.text("Grep", spanning).await.starts_with("f:2\n"));
}

#[tokio::test]
async fn path_glob_and_type_select_files() {
    let fixture = project();
    for (mut input, expected) in [
        (json!({"path": "src/gen"}), vec!["src/gen/c.py"]),
        (json!({"path": "src/b.rs", "glob": "*.py"}), vec!["src/b.rs"]),
        (json!({"glob": "*.{md,py}"}), vec![".a.md", "src/gen/c.py"]),
        (json!({"glob": "*.md, *.rs"}), vec![".a.md", "src/b.rs"]),
        (json!({"glob": "!gen/"}), vec![".a.md", "src/b.rs"]),
        (json!({"glob": "src/**,!*.rs"}), vec!["src/gen/c.py"]),
        (json!({"path": "src", "glob": "gen/*"}), vec!["src/gen/c.py"]),
        (json!({"path": "src", "glob": "src/*"}), vec!["src/b.rs"]),
        (json!({"glob": fixture.absolute("src/*")}), vec!["src/b.rs"]),
        (json!({"type": "rust"}), vec!["src/b.rs"]),
        (json!({"type": "rust", "glob": "*.py"}), vec![]),
    ] {
        input["pattern"] = json!("cat");
        let text = fixture.text("Grep", input.clone()).await;
        assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), expected, "{input}");
    }
}

#[tokio::test]
async fn pages_join_up_to_the_whole_result() {
    let fixture = project();
    let whole = content(&fixture, json!({"pattern": "cat", "-C": 1, "head_limit": 0})).await;
    let total = whole.lines().count();
    for (offset, line) in whole.lines().enumerate() {
        let page = content(
            &fixture,
            json!({"pattern": "cat", "-C": 1, "head_limit": 1, "offset": offset}),
        )
        .await;
        assert_eq!(page.lines().next(), Some(line));
        assert_eq!(
            page.contains(&format!("Use offset={} to continue", offset + 1)),
            offset + 1 < total,
            "{page}"
        );
    }
    assert_eq!(
        fixture.text("Grep", json!({"pattern": "cat", "head_limit": 1, "offset": 1})).await,
        "Found 3 files\nsrc/b.rs\n\n[Showing results 2-2 for 3 files. Use offset=2 to continue, or narrow the search.]"
    );
    let past_the_end = fixture.text("Grep", json!({"pattern": "cat", "offset": u64::MAX})).await;
    assert!(
        past_the_end.starts_with("[Found 3 files, but there is nothing to show"),
        "{past_the_end}"
    );
}

#[tokio::test]
async fn it_searches_the_text_that_read_shows() {
    let fixture = Fixture::new(&[
        ("crlf", "a\r\nend\r\n"),
        ("feed", "a\x0cb\nend\n"),
        ("nul", "// \0\nend\n"),
    ]);
    fixture.write("bom", b"\xef\xbb\xbfend\n");
    fixture.write("latin", b"\xe9\nend\n");
    fixture.write("wide", b"\xfe\xff\0e\0n\0d\0\n");
    fixture.write("program", b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\nend\n");
    assert_eq!(
        content(&fixture, json!({"pattern": "^end$"})).await,
        "bom:1:end\ncrlf:2:end\nfeed:2:end\nlatin:2:end\nnul:2:end\nwide:1:end"
    );
    assert_eq!(content(&fixture, json!({"pattern": "end", "path": "nul"})).await, "nul:2:end");
    assert_eq!(
        content(&fixture, json!({"pattern": r"a\nend", "multiline": true})).await,
        "crlf:1:a\ncrlf:2:end"
    );
    assert!(
        fixture
            .failure("Grep", json!({"pattern": "end", "path": "program"}))
            .await
            .contains("binary file")
    );
}

#[tokio::test]
async fn mistakes_are_explained() {
    let fixture = project();
    for (input, expected) in [
        (json!({"pattern": "f("}), "unclosed group"),
        (json!({"pattern": r"a\nb"}), "Set multiline"),
        (json!({"pattern": "a", "type": "klingon"}), "`klingon`"),
        (json!({"pattern": "a", "glob": "[a"}), "Invalid glob"),
        (json!({"pattern": "a", "path": "gone"}), "gone does not exist"),
    ] {
        let message = fixture.failure("Grep", input).await;
        assert!(message.contains(expected), "{message}");
    }
}
