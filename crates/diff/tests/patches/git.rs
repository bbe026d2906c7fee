//! The forms that git writes.

use fleet_diff::{Mode, parse_git_output};

use crate::{EDIT, describe, git_edit, summary};

#[test]
fn prefixes_and_quotes_are_removed() {
    let cases = [
        ("a/src/x.rs", "b/src/x.rs", "src/x.rs"),
        ("src/x.rs", "src/x.rs", "src/x.rs"),
        ("a/x.rs", "a/x.rs", "a/x.rs"),
        ("i/x.rs", "w/x.rs", "x.rs"),
        ("c/b/x.rs", "i/b/x.rs", "b/x.rs"),
        ("before://my docs/x", "now://my docs/x", "my docs/x"),
        ("a/x b/y", "b/x b/y", "x b/y"),
        (r#""a/na\303\257ve \"x\"""#, r#""b/na\303\257ve \"x\"""#, "na\u{ef}ve \"x\""),
        ("a/one.txt", "b/other.txt", "other.txt"),
    ];
    for (old, new, path) in cases {
        let header = format!("diff --git {old} {new}\n");
        assert_eq!(
            summary(&format!("{header}--- {old}\n+++ {new}\n{EDIT}")),
            [format!("M {path} +1 -1")]
        );
        assert_eq!(
            summary(&format!("{header}new file mode 100644\n")),
            [format!("A {path} +0 -0")]
        );
    }
}

#[test]
fn entries_without_hunks_are_kept() {
    let patch = "\
diff --git a/run b/run
old mode 100644
new mode 100755
diff --git a/gone b/gone
deleted file mode 100644
index e69de29..0000000
diff --git a/old name \"b/new\\tname\"
similarity index 100%
rename from old name
rename to \"new\\tname\"
diff --git a/x b/y
copy from x
copy to y
diff --git a/lib/p b/lib/q
rename from p
rename to q
";
    let expected = [
        "M run +0 -0",
        "D gone +0 -0",
        "R old name > new\tname +0 -0",
        "C x > y +0 -0",
        "R lib/p > lib/q +0 -0",
    ];
    assert_eq!(summary(patch), expected);
    let files = parse_git_output(patch.as_bytes()).unwrap();
    assert_eq!((files[0].old_mode, files[0].new_mode), (Some(Mode::File), Some(Mode::Executable)));
}

#[test]
fn binary_notices_and_data_are_passed_over() {
    let patch = "\
diff --git a/logo.png b/logo.png
new file mode 100644
Binary files /dev/null and b/logo.png differ
diff --git a/font.ttf b/font.ttf
index 12ab..34cd 100644
GIT binary patch
literal 3
KcmZQzWC8#H2LJ>B

delta 4
LcmZQzWMT#Y01f~L

"
    .to_owned();
    assert_eq!(
        summary(&(patch + &git_edit("x"))),
        ["A logo.png binary", "M font.ttf binary", "M x +1 -1"]
    );
}

#[test]
fn a_change_of_type_is_one_entry() {
    let patch = "\
diff --git a/x b/x
deleted file mode 100644
--- a/x
+++ /dev/null
@@ -1,2 +0,0 @@
-one
-two
diff --git a/x b/x
new file mode 120000
--- /dev/null
+++ b/x
@@ -0,0 +1 @@
+target
\\ No newline at end of file
";
    let files = parse_git_output(patch.as_bytes()).unwrap();
    assert_eq!(files.iter().map(describe).collect::<Vec<_>>(), ["M x +1 -2"]);
    assert_eq!((files[0].old_mode, files[0].new_mode), (Some(Mode::File), Some(Mode::Symlink)));
    let target = &files[0].hunks[0].lines[2];
    assert_eq!((target.old, target.new), (3, 1));
}

#[test]
fn a_series_of_mails_is_read_past_messages_and_signatures() {
    let mail = |path| {
        format!(
            "From 12ab Mon Sep 17 00:00:00 2001\nFrom: A <a@example.com>\nSubject: [PATCH] Warm it\n\n\
             - a bullet\n+ another\n--force is gone\nOnly in tests: a helper\n---\n {path} | 2 +-\n\n\
             {}-- \n2.40.0\n\n",
            git_edit(path)
        )
    };
    let series = mail("x") + &mail("y") + &mail("x");
    let expected = ["M x +1 -1", "M y +1 -1", "M x +1 -1"];
    assert_eq!(summary(&series), expected);
    assert_eq!(summary(&series.replace("-- \n", "--\n").replace('\n', "\r\n")), expected);
}

#[test]
fn logs_are_read_past_their_messages() {
    let entry = |path| format!("commit 12ab\nAuthor: A\n\n    - warm it\n\n{}\n", git_edit(path));
    assert_eq!(summary(&(entry("x") + &entry("y"))), ["M x +1 -1", "M y +1 -1"]);
    let oneline = format!("12ab One\n{}34cd Two\n y | 2 +-\n\n{}", git_edit("x"), git_edit("y"));
    assert_eq!(summary(&oneline), ["M x +1 -1", "M y +1 -1"]);
}

#[test]
fn a_submodule_summary_is_an_entry() {
    let patch = git_edit("x")
        + "Submodule vendor/lib 12ab..34cd:\n  > Fix it\nSubmodule ui 0000...56ef (new submodule)\n";
    assert_eq!(summary(&patch), ["M x +1 -1", "M vendor/lib +0 -0", "A ui +0 -0"]);
}
