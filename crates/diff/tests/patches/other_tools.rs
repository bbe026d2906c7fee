//! The forms that `diff`, Mercurial, Subversion and Bazaar write.

use fleet_diff::{Mode, parse_patch};

use crate::{EDIT, summary};

const FILL: &str = "@@ -0,0 +1 @@\n+warm\n";
const EMPTY: &str = "@@ -1 +0,0 @@\n-cold\n";

#[test]
fn names_and_stamps_give_the_path_and_the_change() {
    let cases = [
        ("v1/src/x\t2024-05-01 10:00:00", "v2/src/x\t2024-05-02 10:00:00", EDIT, "M src/x +1 -1"),
        ("/tmp/v1/src/x", "/tmp/v2/src/x", EDIT, "M src/x +1 -1"),
        ("src/x.orig", "src/x", EDIT, "M src/x +1 -1"),
        ("/tmp/x", "src/deep/er/x", EDIT, "M src/deep/er/x +1 -1"),
        ("my x    2024-05-01 10:00:00", "my x    2024-05-02 10:00:00", EDIT, "M my x +1 -1"),
        (
            "\"v1/my x\"\t2024-05-01 10:00:00",
            "\"v2/my x\"\t2024-05-02 10:00:00",
            EDIT,
            "M my x +1 -1",
        ),
        ("/dev/null", "b/x", FILL, "A x +1 -0"),
        ("a/x", "/dev/null\tThu Jan 01 00:00:00 1970 +0000", EMPTY, "D x +0 -1"),
        ("v1/x\t1969-12-31 19:00:00 -0500", "v2/x\t2024-05-02 10:00:00", FILL, "A x +1 -0"),
        ("x\t2024-05-01 10:00:00", "x\t1970-01-01 00:00:00 +0000", EMPTY, "D x +0 -1"),
        ("x\t2024-05-01 10:00:00", "x\t2024-05-02 10:00:00", FILL, "M x +1 -0"),
        ("x\t1970-01-01 00:00:01", "x\t1970-01-01 00:00:01", EDIT, "M x +1 -1"),
        ("x\t(revision 0)", "x\t(revision 0)", FILL, "A x +1 -0"),
        ("x\t(revision 7)", "x\t(working copy)", EMPTY, "D x +0 -1"),
    ];
    for (old, new, hunk, expected) in cases {
        assert_eq!(summary(&format!("--- {old}\n+++ {new}\n{hunk}")), [expected], "{old} {new}");
    }
}

#[test]
fn recursive_diffs_keep_their_binary_files() {
    let patch = format!(
        "Tidy up:\n- warm it\n\nBinary files v1/this and that.png and v22/this and that.png differ\n\
         diff -ruN v1/x v2/x\n--- v1/x\n+++ v2/x\n{EDIT}\
         Binary files Binary files /w/v1/z.gif and /w/v2/z.gif differ"
    );
    assert_eq!(summary(&patch), ["M this and that.png binary", "M x +1 -1", "M z.gif binary"]);
}

#[test]
fn mercurial() {
    let patch = format!(
        "# HG changeset patch\n- warm it\n\ndiff -r 0123456789ab -r ba9876543210 my x\n--- a/my x\n+++ b/my x\n{EDIT}\
         diff -r 0123456789ab logo.png\nBinary file logo.png has changed\ndiff -r 0123456789ab empty\n"
    );
    assert_eq!(summary(&patch), ["M my x +1 -1", "M logo.png binary", "M empty +0 -0"]);
}

#[test]
fn subversion() {
    let index = |name| format!("Index: {name}\n==========\n");
    let sides = |name| format!("--- {name}\t(revision 4)\n+++ {name}\t(working copy)\n");
    let property = |name, key| {
        format!(
            "\nProperty changes on: {name}\n______\nAdded: {key}\n## -0,0 +1 ##\n+*\n\\ No newline\n"
        )
    };
    let patch = [
        index("run") + &sides("run") + EDIT + &property("run", "svn:executable"),
        index("empty"),
        index("logo.png")
            + "Cannot display: file marked as a binary type.\nsvn:mime-type = image/png\n",
        index("logo.png") + &sides("logo.png") + &property("logo.png", "svn:mime-type"),
        index("gone (deleted)"),
    ]
    .concat();
    assert_eq!(
        summary(&patch),
        ["M run +1 -1", "M empty +0 -0", "M logo.png binary", "D gone +0 -0"]
    );
    assert_eq!(parse_patch(patch.as_bytes()).unwrap()[0].new_mode, Some(Mode::Executable));
}

#[test]
fn bazaar() {
    let patch = format!(
        "=== added directory 'lib'\n=== added file 'lib/empty'\n\
         === renamed file 'src/x' => 'lib/x'\n--- src/x\t2024-05-01 10:00:00\n+++ lib/x\t2024-05-02 10:00:00\n{EDIT}\n\
         === added file 'logo.png'\nBinary files logo.png\t1970-01-01 00:00:00 and logo.png\t2024-05-02 10:00:00 differ\n\
         === modified file 'run' (properties changed: -x to +x)\n"
    );
    assert_eq!(
        summary(&patch),
        ["A lib/empty +0 -0", "R src/x > lib/x +1 -1", "A logo.png binary", "M run +0 -0"]
    );
    assert_eq!(parse_patch(patch.as_bytes()).unwrap()[3].new_mode, Some(Mode::Executable));
}
