//! Placing a patch in a repository.

use std::fs;

use fleet_diff::parse_patch;
use fleet_git::Comparison;

use crate::fixture::{Fixture, PICTURE, checked_out, contents, summary};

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

#[test]
fn of_untracked_files_only_the_patchs_own_can_be_read() {
    let repo = Fixture::with(&[("src/x", "older\n")]);
    repo.write("src/x", AFTER);
    repo.write("new", "y\n");
    repo.write("notes.txt", "private\n");
    let patch = format!("{PATCH}--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+y\n");
    let files = contents(checked_out(&place(&repo, &patch).unwrap()).path());
    assert_eq!(Vec::from_iter(files.keys().filter_map(|path| path.to_str())), ["new", "src/x"]);
}

#[test]
fn an_applied_patch_is_not_applied_again() {
    let block = "a\nb\nc\nd\ne\nf\n";
    let twins = format!("top\n{block}gap\n{block}end\n");
    let repeats = format!("top\n{}end\n", "same\n".repeat(3));
    let by_lines = (twins.replacen("c\n", "c\nadded\n", 1), twins, None);
    // This one fits at its stated lines in both directions.
    let hunk = "@@ -2,2 +2,3 @@\n same\n+same\n same\n";
    let by_ids = (repeats.replacen("same\n", "same\nsame\n", 1), repeats, Some(hunk));
    for (after, before, hunk) in [by_lines, by_ids] {
        let repo = Fixture::with(&[("x", &before)]);
        repo.write("x", &after);
        repo.commit();
        let patch = repo.git(&["diff", "main"]);
        let patch = match hunk {
            Some(hunk) => format!("{}{hunk}", patch.split_once("@@").unwrap().0),
            None => patch[patch.find("--- ").unwrap()..].to_owned(),
        };
        let out = checked_out(&place(&repo, &patch).unwrap());
        assert_eq!(fs::read_to_string(out.path().join("x")).unwrap(), after);
    }
}
