//! Snapshots of the work tree.

use std::os::unix::net::UnixListener;

use crate::fixture::{Fixture, checked_out, contents, summary};

#[test]
fn staged_unstaged_and_untracked_work_is_one_change() {
    let repo = Fixture::with(&[
        ("staged", "a\n"),
        ("undone", "b\n"),
        ("unstaged", "c\n"),
        ("was-file", "d\n"),
    ]);
    repo.write("staged", "A\n");
    repo.write("undone", "B\n");
    repo.write("promised", "e\n");
    repo.git(&["add", "staged", "undone"]);
    repo.git(&["add", "--intent-to-add", "promised"]);
    repo.write("undone", "b\n");
    repo.write("unstaged", "C\n");
    repo.remove("was-file");
    repo.write("was-file/inside", "f\n");
    assert_eq!(
        summary(&repo.uncommitted()),
        [
            "A promised +1 -0",
            "M staged +1 -1",
            "M unstaged +1 -1",
            "D was-file +0 -1",
            "A was-file/inside +1 -0"
        ]
    );
}

#[test]
fn a_base_brings_in_the_commits_since() {
    let repo = Fixture::with(&[]);
    repo.write("committed", "a\n");
    repo.commit();
    repo.write("loose", "b\n");
    assert_eq!(summary(&repo.uncommitted()), ["A loose +1 -0"]);
    assert_eq!(
        summary(&repo.open().compare_uncommitted(Some("main")).unwrap()),
        ["A committed +1 -0", "A loose +1 -0"]
    );
}

#[test]
fn before_the_first_commit_everything_is_new() {
    let repo = Fixture::unborn();
    repo.write("x", "x\n");
    let comparison = repo.uncommitted();
    assert_eq!(summary(&comparison), ["A x +1 -0"]);
    assert!(comparison.base_paths().unwrap().is_empty());
}

#[test]
fn the_base_and_the_user_may_ignore_files() {
    let rules = "\u{feff}# note\r\n*.tmp\r\n!keep.tmp\r\n/top\r\nbuild/\r\ndocs/out\r\n";
    let repo = Fixture::with(&[(".gitignore", "*.log\n"), ("a[1]/.gitignore", rules)]);
    repo.write(".git/info/exclude", "mine\n");
    repo.write("../.config/git/ignore", "*.swp\n");
    let ignored =
        ["x.log", "mine", "x.swp", "a[1]/b/x.tmp", "a[1]/top", "a[1]/b/build/x", "a[1]/docs/out"];
    let kept = ["a[1]/b/docs/out", "a[1]/b/top", "a[1]/keep.tmp", "x.tmp"];
    ignored.iter().chain(&kept).for_each(|path| repo.write(path, "x\n"));
    assert_eq!(summary(&repo.uncommitted()), kept.map(|path| format!("A {path} +1 -0")));

    // With everything newly ignored, only the base's rules tell the files apart.
    repo.write("a[1]/.gitignore", "*\n");
    repo.write("../elsewhere", "*.swp\n/x.tmp\n");
    repo.git(&["config", "core.excludesFile", "~/elsewhere"]);
    assert_eq!(summary(&repo.uncommitted())[1..], kept.map(|path| format!("skipped {path}"))[..3]);
}

#[test]
fn a_file_that_the_change_stops_ignoring_is_included() {
    let repo = Fixture::with(&[(".gitignore", "x\n")]);
    repo.write(".gitignore", "");
    repo.write("x", "x\n");
    assert_eq!(summary(&repo.uncommitted()), ["M .gitignore +0 -1", "A x +1 -0"]);
}

#[test]
fn untracked_credentials_are_never_read() {
    let repo = Fixture::with(&[("untracked-now.key", "old\n")]);
    repo.git(&["rm", "--cached", "untracked-now.key"]);
    for path in [".env", ".env.example", "deploy/id_rsa", "secrets.rs", "untracked-now.key"] {
        repo.write(path, path);
    }
    let comparison = repo.uncommitted();
    assert_eq!(
        summary(&comparison),
        [
            "A .env.example +1 -0",
            "A secrets.rs +1 -0",
            "skipped .env",
            "skipped deploy/id_rsa",
            "skipped untracked-now.key"
        ]
    );
    assert!(!checked_out(&comparison).path().join(".env").exists());
}

#[test]
fn what_git_cannot_store_is_named() {
    let repo = Fixture::with(&[("socket", "x\n")]);
    repo.remove("socket");
    let _listener = UnixListener::bind(repo.root.join("socket")).unwrap();
    repo.write(".GIT/x", "x\n");
    repo.git(&["init", "nested"]);
    assert_eq!(summary(&repo.uncommitted()), ["missed .GIT/x", "skipped nested/", "missed socket"]);
}

#[test]
fn line_endings_that_git_wrote_are_not_a_change() {
    let repo = Fixture::with(&[
        (".gitattributes", "ruled eol=crlf\n"),
        ("ruled", "a\nb\n"),
        ("plain", "a\nb\n"),
        ("dos", "a\r\n"),
    ]);
    repo.git(&["config", "core.autocrlf", "true"]);
    repo.write("ruled", "a\r\nB\r\n");
    repo.write("plain", "a\r\nB\r\n");
    repo.write("dos", "a\r\nb\r\n");
    repo.write("new", "c\r\n");
    let comparison = repo.uncommitted();
    assert_eq!(
        summary(&comparison),
        ["M dos +1 -0", "A new +1 -0", "M plain +1 -1", "M ruled +1 -1"]
    );
    assert!(comparison.files[1].hunks[0].lines[0].crlf);
}

#[test]
fn a_conflict_is_shown_with_its_markers() {
    let repo = Fixture::with(&[("x", "base\n")]);
    for branch in ["main", "topic"] {
        repo.git(&["switch", branch]);
        repo.write("x", format!("{branch}\n"));
        repo.commit();
    }
    assert!(!repo.command(&["merge", "main"]).output().unwrap().status.success());
    assert_eq!(summary(&repo.uncommitted()), ["M x +4 -0"]);
}

#[test]
fn sparse_and_split_indexes_are_read() {
    for setup in [
        ["sparse-checkout", "set", "--sparse-index", "in"].as_slice(),
        &["update-index", "--split-index"],
    ] {
        let repo = Fixture::with(&[("in/x", "x\n"), ("out/y", "y\n")]);
        repo.git(setup);
        repo.write("in/x", "changed\n");
        let comparison = repo.uncommitted();
        assert_eq!(summary(&comparison), ["M in/x +1 -1"]);
        assert_eq!(contents(checked_out(&comparison).path()).len(), 2);
    }
}

#[test]
fn an_executable_bit_that_git_distrusts_is_no_change() {
    let repo = Fixture::with(&[("run", "#!/bin/sh\ntrue\n")]);
    repo.git(&["config", "core.fileMode", "false"]);
    repo.write_script("run", "true");
    assert!(summary(&repo.uncommitted()).is_empty());
}
