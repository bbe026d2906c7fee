//! What holds for any input.

use fleet_diff::{
    Change, FileDiff, Hunk, Line, LineKind, Mode, parse_git_output, parse_patch, render_patch,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// Openings of the lines that the parser knows, to be followed by anything.
const OPENINGS: [&str; 26] = [
    "diff --git ",
    "diff --git a/\u{e9} b/\u{e9}",
    "--- ",
    "+++ ",
    "--- x\n+++ ",
    "@@ -1 +1 @@",
    "@@ -0,0 +1,2 @@",
    "@@ -",
    "+",
    "-",
    " ",
    "",
    "\\ ",
    "rename from ",
    "rename to ",
    "new file mode 120000",
    "deleted file mode 100644",
    "Binary files ",
    "GIT binary patch\nliteral ",
    "Index: x\n====",
    "=== renamed file '",
    "Property changes on: ",
    "Submodule ",
    "From ",
    "-- ",
    "diff -r 0123456789ab ",
];

fn any_line(kind: LineKind) -> impl Strategy<Value = Line> {
    ("([-+ @\\\\a\u{e9}\r\x0c]{0,5}[a ])?", any::<bool>(), any::<bool>()).prop_map(
        move |(text, crlf, no_newline)| Line { kind, old: 0, new: 0, text, crlf, no_newline },
    )
}

fn any_hunk() -> impl Strategy<Value = Hunk> {
    let line =
        select(&[LineKind::Context, LineKind::Added, LineKind::Removed]).prop_flat_map(any_line);
    ("[a@(]{0,4}", 1..900u32, 1..900u32, vec(line, 1..6)).prop_map(
        |(heading, mut old, mut new, mut lines)| {
            for line in &mut lines {
                (line.old, line.new) = (old, new);
                old += u32::from(line.kind != LineKind::Added);
                new += u32::from(line.kind != LineKind::Removed);
            }
            Hunk { heading, lines }
        },
    )
}

fn any_file() -> impl Strategy<Value = FileDiff> {
    let path = || "([ab ]{1,2}/){0,2}[ab \"\\\\\t\n\u{e9}]{1,4}";
    let mode = || select(&[Mode::File, Mode::Executable, Mode::Symlink, Mode::Submodule]);
    let change = prop_oneof![
        select(vec![Change::Added, Change::Deleted, Change::Modified]),
        path().prop_map(|from| Change::Renamed { from }),
        path().prop_map(|from| Change::Copied { from }),
    ];
    (path(), change, mode(), mode(), vec(any_hunk(), 0..3)).prop_map(
        |(path, change, old, new, hunks)| FileDiff {
            old_mode: (change != Change::Added).then_some(old),
            new_mode: (change != Change::Deleted).then_some(new),
            binary: hunks.is_empty(),
            hunks,
            ..FileDiff::new(path, change)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_rendered_is_read_back(files in vec(any_file(), 0..4)) {
        let patch = render_patch(&files);
        prop_assert_eq!(&parse_git_output(patch.as_bytes())?, &files);
        prop_assert_eq!(&parse_patch(patch.as_bytes())?, &files);
        prop_assert_eq!(&parse_patch(patch.replace('\n', "\r\n").as_bytes())?, &files);
    }

    #[test]
    fn a_jumble_of_headers_is_read_or_refused_in_one_line(
        lines in vec((select(&OPENINGS), "[ab/ \"\\\\'\t\r\u{e9}017.,]{0,8}( and b differ)?"), 0..8),
    ) {
        let patch: String = lines.iter().map(|(opening, rest)| format!("{opening}{rest}\n")).collect();
        match parse_patch(patch.as_bytes()) {
            Ok(files) => prop_assert_eq!(files.is_empty(), patch.trim().is_empty()),
            Err(error) => prop_assert!(!error.to_string().contains('\n')),
        }
    }

    #[test]
    fn a_damaged_patch_is_read_or_refused_in_one_line(
        files in vec(any_file(), 1..3),
        damage in vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut patch = render_patch(&files).into_bytes();
        for (at, byte) in damage {
            *at.get_mut(&mut patch) = byte;
        }
        match parse_patch(&patch) {
            Ok(read) => prop_assert!(!read.is_empty()),
            Err(error) => prop_assert!(!error.to_string().contains('\n')),
        }
    }
}
