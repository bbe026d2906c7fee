//! Placing a patch in a repository.

use std::fs;

use fleet_diff::parse_patch;
use fleet_git::Comparison;

use crate::fixture::{Fixture, PICTURE, checked_out, summary};

const BEFORE: &str = "one\ntwo\nthree\n";
const AFTER: &str = "one\n2\nthree\n";
const PATCH: &str = "--- a/src/x\n+++ b/src/x\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n";

fn place(repo: &Fixture, patch: &str) -> Option<Comparison> {
    let parsed = parse_patch(patch.as_bytes()).expect("the patch is valid");
    repo.open().compare_patch(patch.as_bytes(), &parsed).expect("git works")
}

#[track_caller]
fn assert_placed(repo: &Fixture, patch: &str) {
    let comparison = place(repo, patch).expect("the patch has a place");
    assert_eq!(summary(&comparison), ["M src/x +1 -1"]);
    assert_eq!(comparison.base_files(&["src/x"], 99).ok(), Some(vec![Some(BEFORE.into())]));
    assert_eq!(
        fs::read_to_string(checked_out(&comparison).path().join("src/x")).ok().as_deref(),
        Some(AFTER)
    );
}

#[test]
fn a_patch_may_be_pending_committed_or_in_the_work_tree() {
    assert_placed(&Fixture::with(&[("src/x", BEFORE)]), PATCH);
    assert_placed(&Fixture::with(&[("src/x", AFTER)]), PATCH);
    let repo = Fixture::with(&[("src/x", "older\n")]);
    repo.write("src/x", AFTER);
    repo.write("unrelated", "y\n");
    assert_placed(&repo, PATCH);
}

#[test]
fn forms_that_git_would_misread_are_placed_too() {
    let repo = Fixture::with(&[("src/x", BEFORE), ("x", BEFORE)]);
    assert_placed(&repo, &PATCH.replace(" a/", " ").replace(" b/", " "));
    assert_placed(&repo, &format!("\u{feff}{}", PATCH.replace('\n', "\r\n")));
}

#[test]
fn renames_and_binary_data_apply() {
    let repo = Fixture::with(&[("old name", BEFORE)]);
    repo.git(&["mv", "old name", "new name"]);
    repo.write("logo.png", PICTURE);
    repo.commit();
    let patch = repo.git(&["format-patch", "--stdout", "main"]);
    repo.git(&["switch", "main"]);
    let comparison = place(&repo, &patch).unwrap();
    assert_eq!(summary(&comparison), ["A logo.png binary", "R old name > new name +0 -0"]);
    assert_eq!(fs::read(checked_out(&comparison).path().join("logo.png")).unwrap(), PICTURE);
}

#[test]
fn a_patch_from_elsewhere_has_no_place() {
    let repo = Fixture::with(&[("src/x", "other\nlines\n"), ("x", BEFORE)]);
    repo.write("../outside", BEFORE);
    let without_context = "--- a/src/x\n+++ b/src/x\n@@ -1,0 +2 @@\n+between\n";
    let without_prefixes = PATCH.replace(" a/", " ").replace(" b/", " ");
    for patch in
        [PATCH, &PATCH.replace("src/x", "../outside"), without_context, &without_prefixes, ""]
    {
        assert!(place(&repo, patch).is_none(), "{patch}");
    }
}
