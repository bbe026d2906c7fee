//! Failures, and what they tell the user to do.

use std::fmt::Debug;

use fleet_git::GitError;

use crate::fixture::{Fixture, contents, summary};

#[track_caller]
fn assert_says(result: Result<impl Debug, GitError>, advice: &str) {
    let message = result.expect_err(advice).to_string();
    assert!(message.contains(advice) && !message.contains('\n'), "{message}");
}

#[test]
fn discovery_says_what_is_missing() {
    let mut repo = Fixture::unborn();
    repo.write("../plain/x", "");
    assert!(matches!(
        repo.discover(&repo.home.path().join("plain")),
        Err(GitError::NotARepository)
    ));
    assert_says(repo.discover(&repo.root.join("absent")), "check the path");
    repo.set_variable("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    assert_says(repo.discover(&repo.root), "safe.directory");
    repo.set_variable("PATH", repo.root.clone());
    assert_says(repo.discover(&repo.root), "install git");
}

#[test]
fn an_unknown_ref_suggests_the_remote_or_a_fetch() {
    let clone = Fixture::cloned_from(&Fixture::with(&[]), &[]);
    let before = contents(&clone.root);
    assert_says(clone.open().compare_range("main", "HEAD"), "try \"origin/main\"");
    for name in
        ["nope", "--output=x", "--all", "^HEAD", "HEAD..HEAD", "HEAD^{tree}", "two\nlines", ""]
    {
        assert_says(clone.open().compare_range(name, "HEAD"), "git fetch");
    }
    assert_eq!(contents(&clone.root), before);
}

#[test]
fn a_shallow_clone_works_if_it_holds_the_merge_base() {
    let origin = Fixture::unborn();
    (0..4).for_each(|_| origin.commit());
    origin.fork();
    for content in ["a\n", "b\n"] {
        origin.write("x", content);
        origin.commit();
    }
    let clone = Fixture::cloned_from(&origin, &["--depth=1", "--no-single-branch"]);
    assert_says(clone.open().compare_range("origin/main", "HEAD"), "git fetch --unshallow");
    clone.git(&["fetch", "--depth=3"]);
    assert_eq!(clone.git(&["rev-parse", "--is-shallow-repository"]), "true\n");
    assert_eq!(summary(&clone.open().compare_range("origin/main", "HEAD").unwrap()), ["A x +1 -0"]);
}

#[test]
fn histories_must_meet() {
    let repo = Fixture::with(&[]);
    repo.git(&["switch", "--orphan", "island"]);
    assert_says(repo.open().compare_uncommitted(Some("main")), "has no commits");
    repo.write("x", "x\n");
    repo.commit();
    assert_says(repo.open().compare_range("main", "HEAD"), "unrelated histories");
}

#[test]
fn a_bare_repository_has_ranges_but_no_uncommitted_work() {
    let origin = Fixture::with(&[]);
    origin.write("x", "x\n");
    origin.commit();
    let bare = Fixture::cloned_from(&origin, &["--bare"]);
    assert_eq!(summary(&bare.range()), ["A x +1 -0"]);
    assert_says(bare.open().compare_uncommitted(None), "name a base");
}

#[test]
fn a_lost_object_is_an_error_not_an_empty_file() {
    let repo = Fixture::with(&[("x", "old\n")]);
    repo.write("x", "new\n");
    repo.commit();
    let id = repo.git(&["rev-parse", "main:x"]);
    repo.remove(&format!(".git/objects/{}/{}", &id[..2], id[2..].trim()));
    assert_says(repo.open().compare_range("main", "HEAD"), "git fsck");
}
