//! What a snapshot carries, and what it refuses.

use std::fs::{self, File};
use std::path::Path;

use fleet_git::{GitError, MAX_SNAPSHOT_BYTES};

use crate::fixture::Fixture;
use crate::worker::{Worker, moved, shell, tree};

#[test]
fn an_empty_copy_needs_no_git() {
    let mut operator = Fixture::unborn();
    operator.set_variable("PATH", operator.home.path().join("absent"));
    let worker = Worker::new(&operator);
    let (copy, other) = (worker.copy(None), worker.copy(None));
    assert_eq!((copy.snapshot().unwrap(), copy.patch().unwrap()), (None, vec![]));
    assert_eq!(fs::read_dir(copy.folder()).unwrap().count(), 0);

    shell(copy.folder(), "echo a >a");
    let snapshot = copy.snapshot().unwrap().unwrap();
    assert!(snapshot.starts_with(b"fleet-snapshot 1\n"));
    other.restore(&snapshot).unwrap();
    assert_eq!(tree(other.folder()), tree(copy.folder()));
    assert!(matches!(copy.patch(), Err(GitError::NotInstalled)));
}

#[test]
fn ignored_files_stay_out_unless_tracked_or_kept() {
    let repo = Fixture::with(&[("out/tracked", "1"), ("sub/.gitignore", "!b.log\n/c\n{d,e}\n")]);
    repo.write(".gitignore", "out/\n*.log\n");
    repo.commit();
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    shell(copy.folder(), "mkdir out/deep; touch a.log out/junk out/deep/kept sub/a.log sub/c");
    assert_eq!(copy.snapshot().unwrap(), None);

    shell(copy.folder(), "echo 2 >out/tracked; touch sub/b.log sub/d; ln -s out/deep link");
    copy.keep(&copy.folder().join("link/kept"));
    copy.keep(Path::new("a.log"));
    copy.keep(&repo.root.join("out/junk"));
    let (other, _worker) = moved(&repo, &copy);
    shell(copy.folder(), "rm out/junk sub/a.log sub/c");
    assert_eq!(tree(other.folder()), tree(copy.folder()));

    shell(other.folder(), "echo again >out/deep/kept");
    shell(copy.folder(), "touch out/junk");
    copy.restore(&other.snapshot().unwrap().unwrap()).unwrap();
    assert_eq!(tree(copy.folder()), tree(other.folder()));
}

#[test]
fn nested_repositories_and_submodules_move_as_files() {
    let repo = Fixture::with(&[("a", "1")]);
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},sub", "1".repeat(40))]);
    repo.git(&["commit", "-m", "Submodule"]);
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    assert_eq!(copy.snapshot().unwrap(), None);
    shell(copy.folder(), "git init -q nested; echo b >nested/b; echo c >sub/c");
    let (other, _worker) = moved(&repo, &copy);
    assert_eq!(shell(other.folder(), "cat nested/b sub/c; ls -A nested"), "b\nc\nb\n");
}

#[test]
fn an_edit_that_keeps_the_size_and_time_is_seen() {
    let repo = Fixture::with(&[("a", "1")]);
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    let path = copy.folder().join("a");
    let time = path.metadata().unwrap().modified().unwrap();
    for content in ["2", "1"].repeat(50) {
        fs::write(&path, content).and_then(|()| File::open(&path)?.set_modified(time)).unwrap();
        assert!(copy.snapshot().unwrap().is_some());
        assert_eq!(copy.snapshot().unwrap(), None);
    }
    assert_eq!(copy.patch().unwrap(), b"");
}

#[test]
fn commits_branches_tags_and_the_stash_move() {
    let repo = Fixture::with(&[("a", "1\n")]);
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    shell(copy.folder(), "git switch -qc fix/a; echo 2 >a; git commit -qam Two; git gc -q");
    copy.snapshot().unwrap().unwrap();
    shell(copy.folder(), "git tag -am T t; echo 3 >a; git stash -q; echo b >b");
    let (second, _worker) = moved(&repo, &copy);
    let view = "git log --all --format='%H %d' | sort; git status -sb; git fsck --no-dangling";
    assert_eq!(shell(second.folder(), view), shell(copy.folder(), view));

    shell(second.folder(), "git stash pop -q; git switch -q --detach; git commit -qam Three");
    let (third, _worker) = moved(&repo, &second);
    assert_eq!(shell(third.folder(), view), shell(second.folder(), view));
    assert_eq!(shell(third.folder(), "git show HEAD:a"), "3\n");
}

#[test]
fn a_repository_made_in_an_empty_copy_moves() {
    let operator = Fixture::unborn();
    let worker = Worker::new(&operator);
    let (copy, other) = (worker.copy(None), worker.copy(None));
    let commit = "echo a >a; git add a; git -c user.name=A -c user.email=a@a.test commit -qm A";
    for step in ["git init -qb trunk", commit] {
        shell(copy.folder(), step);
        other.restore(&copy.snapshot().unwrap().unwrap()).unwrap();
        let view = "git status -sb; git log --all";
        assert_eq!(shell(other.folder(), view), shell(copy.folder(), view));
    }
    assert!(String::from_utf8(other.patch().unwrap()).unwrap().ends_with("@@ -0,0 +1 @@\n+a\n"));
}

#[test]
fn too_much_is_refused_by_name_and_costs_nothing_after() {
    let worker = Worker::new(&Fixture::unborn());
    let copy = worker.copy(None);
    shell(copy.folder(), "mkdir data; echo a >a");
    // Reading this one would take hours.
    for (name, size) in [("data/huge", 1 << 40), ("large", MAX_SNAPSHOT_BYTES)] {
        File::create(copy.folder().join(name)).and_then(|file| file.set_len(size)).unwrap();
    }
    let error = copy.snapshot().unwrap_err().to_string();
    assert!(error.contains("data/huge (1048576.0 MiB), large (64.0 MiB)"), "{error}");
    shell(copy.folder(), "printf 'data\\nlarge\\n' >.gitignore");
    assert!(copy.snapshot().unwrap().unwrap().len() < 200);
}
