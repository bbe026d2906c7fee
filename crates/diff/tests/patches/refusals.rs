//! Patches that cannot be read whole.

use fleet_diff::{Flaw, MAX_LINES, MAX_PATCH_BYTES, PatchError, parse_patch};

use crate::{EDIT, git_edit};

#[track_caller]
fn assert_refused(patch: &str, line: usize, flaw: Flaw) {
    let error = parse_patch(patch.as_bytes()).expect_err(patch);
    assert_eq!(error, PatchError::Malformed { line, flaw }, "{patch}");
    let message = error.to_string();
    assert!(message.starts_with(&format!("line {line} ")) && !message.contains('\n'), "{message}");
}

#[test]
fn hunks_must_match_their_counts() {
    let miscounted = Flaw::WrongCounts { header: 3 };
    assert_refused("--- x\n+++ x\n@@ -1,3 +1,3 @@\n a\n-b\n", 5, miscounted);
    assert_refused(&format!("--- x\n+++ x\n@@ -1,2 +1,2 @@\n a\n{EDIT}"), 5, miscounted);
    assert_refused("--- x\n+++ x\n@@ -1 +1,2 @@\n a\n b\n", 5, miscounted);
    assert_refused("--- x\n+++ x\n@@ -1,2 +1,2 @@\n a\nwrapped\n b\n", 5, miscounted);
}

#[test]
fn a_miscounted_hunk_cannot_swallow_the_next_file() {
    let patch = format!("--- x\n+++ x\n@@ -1,2 +1,2 @@\n-a\n+b\n--- y\n+++ y\n{EDIT}");
    assert_refused(&patch, 1, Flaw::MiscountedFile);
}

#[test]
fn hunk_headers_must_hold_real_ranges() {
    for header in
        ["@@ @@", "@@ -a +1 @@", "@@ -0,1 +1 @@", "@@ -4294967295,2 +1 @@", "@@ -0,0 +0,0 @@"]
    {
        assert_refused(&format!("--- x\n+++ x\n{header}\n-a\n+b\n"), 3, Flaw::BadHunkHeader);
    }
}

#[test]
fn lines_outside_a_hunk_are_not_dropped() {
    for (tail, line) in [
        ("+more\n", 8),
        ("- more\n", 8),
        (" more\n", 8),
        ("\n\n+more\n", 10),
        ("words\n+more\n", 9),
    ] {
        assert_refused(&(git_edit("x") + tail), line, Flaw::Stranded);
    }
    assert_refused(&(git_edit("x") + "-- \n+more\n"), 8, Flaw::Stranded);
    assert_refused(&format!("+cut off\n{}", git_edit("x")), 1, Flaw::Stranded);
    assert_refused(EDIT, 1, Flaw::HunkWithoutFile);
    assert_refused(&format!("diff --git a/x b/x\n{EDIT}"), 2, Flaw::HunkWithoutFile);
}

#[test]
fn headers_must_lead_somewhere() {
    for cut in [
        "--- y\n+++ y\n",
        "diff --git a/y b/y\n--- a/y\n+++ b/y\n",
        "diff --git a/y b/y\n",
        "diff -u y y\n",
    ] {
        assert_refused(&(git_edit("x") + cut), 8, Flaw::FileWithoutHunk);
    }
    assert_refused(&format!("diff --git a/x b/x\n--- a/y\n+++ b/y\n{EDIT}"), 1, Flaw::BadName);
    assert_refused("diff --git nonsense\nnew file mode 100644\n", 1, Flaw::BadName);
}

#[test]
fn changes_that_are_named_but_not_shown() {
    assert_refused(&format!("--- v1/x\n+++ v2/x\n{EDIT}Only in v2: y\n"), 6, Flaw::OnlyIn);
    assert_refused("Files v1/x and v2/x differ\n", 1, Flaw::ChangeNotShown);
    assert_refused(
        "File v1/x is a directory while file v2/x is a regular file\n",
        1,
        Flaw::ChangeNotShown,
    );
}

#[test]
fn other_formats_are_named() {
    assert_refused(
        "commit 12ab\n\ndiff --cc x\n--- a/x\n+++ b/x\n@@@ -1 -1 +1 @@@\n",
        3,
        Flaw::Combined,
    );
    assert_refused("*** x\n--- x\n***************\n*** 1 ****\n! a\n", 1, Flaw::NotUnified);
    assert_refused("1,2c1\n< a\n< b\n---\n> c\n", 1, Flaw::NotUnified);
    assert_refused("\x1b[1mdiff --git a/x b/x\x1b[m\n", 1, Flaw::Coloured);
}

#[test]
fn text_with_no_diff_is_an_error() {
    assert_eq!(parse_patch(b"<html>Not Found</html>\n"), Err(PatchError::NoDiff));
}

#[test]
fn size_is_limited() {
    assert_eq!(parse_patch(&vec![0; MAX_PATCH_BYTES + 1]), Err(PatchError::TooLarge));
    assert_eq!(parse_patch(&b"+\n".repeat(MAX_LINES + 1)), Err(PatchError::TooLarge));
}
