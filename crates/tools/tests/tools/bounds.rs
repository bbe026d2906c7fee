//! Huge and hostile input gives bounded, repeatable output. The fixture checks the size of every output.

use std::fs::File;

use fleet_tools::limits::{MAX_FOLDER_DEPTH, MAX_SEARCH_BUFFER_BYTES, MAX_SEARCHED_LINE_BYTES};
use serde_json::json;

use crate::fixture::Fixture;

/// Text at the start, then one line of NULs that takes no disk and is far too long to get through.
fn write_endless(fixture: &Fixture, path: &str) {
    fixture.write(path, "line\n".repeat(5_000));
    File::options()
        .write(true)
        .open(fixture.root.join(path))
        .expect("the file")
        .set_len(1 << 40)
        .expect("a hole");
}

#[tokio::test]
async fn the_start_of_a_huge_file_is_read_without_the_rest() {
    let fixture = Fixture::new(&[]);
    write_endless(&fixture, "huge");
    let output = fixture.run("Read", json!({"file_path": "huge", "offset": 11})).await;
    assert!(
        output.text.ends_with(
            "[Showing lines 11-2010 of a very large file. Use offset=2011 to continue.]"
        )
    );
    assert!(output.data["file"]["totalLines"].is_null());
    assert_eq!(fixture.text("Grep", json!({"pattern": "line"})).await, "Found 1 file\nhuge");
}

#[cfg(target_os = "linux")]
#[test]
fn dropping_a_call_frees_its_thread() {
    let fixture = Fixture::new(&[("small", "a")]);
    write_endless(&fixture, "huge");
    let huge = fixture.root.join("huge").canonicalize().unwrap();
    let is_open = || {
        let mut descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
        descriptors
            .any(|descriptor| descriptor.path().read_link().is_ok_and(|target| target == huge))
    };
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    for (tool, input) in
        [("Read", json!({"file_path": "huge", "offset": 9_000})), ("Grep", json!({"pattern": "z"}))]
    {
        runtime.block_on(async {
            tokio::select! {
                output = fixture.run(tool, input) => panic!("ended by itself: {output:?}"),
                () = async { while !is_open() { tokio::task::yield_now().await } } => {}
            }
            // This needs the only blocking thread.
            assert_eq!(fixture.text("Read", json!({"file_path": "small"})).await, "1\ta");
            assert!(!is_open());
        });
    }
}

#[tokio::test]
async fn read_pages_by_size_without_losing_a_line() {
    let line = "é".repeat(2_500);
    let fixture = Fixture::new(&[("wide", &format!("{line}\n").repeat(20))]);
    let first = fixture.text("Read", json!({"file_path": "wide", "limit": 20})).await;
    assert!(first.ends_with(&format!(
        "15\t{line}\n\n[Showing lines 1-15 of 20. Use offset=16 to continue.]"
    )));
    assert_eq!(
        fixture.text("Read", json!({"file_path": "wide", "offset": 16})).await.lines().count(),
        5
    );
}

#[tokio::test]
async fn long_lines_are_clipped_with_a_note() {
    let padding = "€".repeat(20_000);
    let fixture = Fixture::new(&[("f", &format!("{padding}needle{padding}\nnext\n"))]);
    let read = fixture.text("Read", json!({"file_path": "f"})).await;
    assert!(read.ends_with(
        "€ [line clipped after 15999 bytes; use Grep with -o to see other parts]\n2\tnext"
    ));
    let found = fixture.text("Grep", json!({"pattern": "needle", "output_mode": "content"})).await;
    assert!(
        found.starts_with("f:1:€")
            && found.contains("€needle€")
            && found.contains("€ [line clipped to bytes")
    );
    let only = fixture
        .text("Grep", json!({"pattern": "needle.", "output_mode": "content", "-o": true}))
        .await;
    assert_eq!(only, "f:1:needle€");
}

#[tokio::test]
async fn grep_carries_on_past_an_enormous_line_and_says_so() {
    let fixture = Fixture::new(&[(
        "f",
        &format!("{}needle\nneedle\n", "x".repeat(MAX_SEARCHED_LINE_BYTES + 100_000)),
    )]);
    let text = fixture.text("Grep", json!({"pattern": "needle", "output_mode": "content"})).await;
    assert!(text.starts_with("f:2:needle\n\n[Not fully searched: f (only the first"), "{text}");
}

#[tokio::test]
async fn multiline_names_a_file_that_is_too_large_for_it() {
    let fixture = Fixture::new(&[(
        "f",
        &format!("{}\n", "x".repeat(1_023)).repeat(MAX_SEARCH_BUFFER_BYTES / 1_000),
    )]);
    let text = fixture.text("Grep", json!({"pattern": r"x\nx", "multiline": true})).await;
    assert!(text.starts_with("No files found\n\n[Not fully searched: f (needs over"), "{text}");
}

#[tokio::test]
async fn a_flood_of_matches_is_counted_and_cut() {
    let fixture = Fixture::new(&[("f", &"x\n".repeat(100_000))]);
    let text = fixture.text("Grep", json!({"pattern": "x", "output_mode": "content"})).await;
    assert!(
        text.contains(
            "f:250:x\n\n[Showing results 1-250 for 100000 total occurrences across 1 file."
        )
    );
    let unlimited = fixture
        .run("Grep", json!({"pattern": "x", "output_mode": "content", "head_limit": 0}))
        .await;
    assert!(
        unlimited.text.contains(&format!("Use offset={} to continue", unlimited.data["numLines"]))
    );
}

#[tokio::test]
async fn oversized_patterns_and_paths_are_refused() {
    let fixture = Fixture::new(&[]);
    for (tool, input, expected) in [
        ("Grep", json!({"pattern": "a".repeat(100_000)}), "at most"),
        ("Grep", json!({"pattern": "((a{1000}){1000}){1000}"}), "size limit"),
        ("Grep", json!({"pattern": "(".repeat(10_000)}), "Invalid pattern"),
        ("Grep", json!({"pattern": "a", "-C": u64::MAX}), "at most"),
        ("Grep", json!({"pattern": "a", "glob": "*a,".repeat(10_000)}), "at most"),
        ("Glob", json!({"pattern": "*a".repeat(10_000)}), "at most"),
        (
            "Glob",
            json!({"pattern": format!("{}{}", "{a,".repeat(1_000), "}".repeat(1_000))}),
            "Invalid glob",
        ),
        ("Read", json!({"file_path": "a/".repeat(100_000)}), "at most"),
    ] {
        let message = fixture.failure(tool, input).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_folder_too_deep_to_walk_is_named() {
    let fixture = Fixture::new(&[(&format!("{}f", "d/".repeat(MAX_FOLDER_DEPTH + 1)), "")]);
    assert!(
        fixture.text("Glob", json!({"pattern": "f"})).await.ends_with("d/d (nested too deeply).]")
    );
}

#[tokio::test]
async fn a_large_tree_gives_its_first_paths_in_order() {
    let mut paths: Vec<_> =
        (0..3_000).map(|n| format!("{}/{}/{n}", n % 3, n % 2 * (n % 97))).collect();
    let fixture =
        Fixture::new(&paths.iter().map(|path| (path.as_str(), "needle\n")).collect::<Vec<_>>());
    paths.sort();

    let listed = fixture.text("Glob", json!({"pattern": "*"})).await;
    let note =
        "[Showing the first 1000 of 3000 files. Narrow the pattern or the path to see others.]";
    assert_eq!(listed, format!("{}\n\n{note}", paths[..1_000].join("\n")));

    let found = fixture.text("Grep", json!({"pattern": "needle", "offset": 1_500})).await;
    assert!(
        found.starts_with(&format!("Found 3000 files\n{}\n\n[", paths[1_500..1_750].join("\n")))
    );
}
