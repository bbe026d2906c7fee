//! Resolving refs, and keeping mirrors.

use std::fs;

use fleet_git::{CacheLimits, GitError, MAX_FILE_BYTES, RepositoryCache};

use crate::fixture::{Fixture, contents};
use crate::worker::{Worker, shell, tree};

#[test]
fn every_kind_of_ref_resolves_and_follows_the_remote() {
    let repo = Fixture::with(&[("a", "1")]);
    repo.git(&["tag", "-am", "One", "v1"]);
    repo.commit();
    let loose = ["pull", "bare"].map(|message| {
        repo.git(&["commit-tree", "-m", message, "-p", "HEAD", "HEAD^{tree}"]).trim().to_owned()
    });
    repo.git(&["update-ref", "refs/pull/1/head", &loose[0]]);
    repo.git(&["update-ref", "refs/pull/2/head", &loose[1]]);
    let (worker, main) = (Worker::new(&repo), repo.id("main"));
    let resolve = |name| worker.cache.resolve(repo.url(), name);

    assert_eq!(resolve(None).unwrap(), repo.id("topic"));
    for name in ["main", "v1", "refs/tags/v1", "refs/heads/main", &main, &main[..10]] {
        assert_eq!(resolve(Some(name)).unwrap(), main, "{name}");
    }
    assert_eq!(resolve(Some("refs/pull/1/head")).unwrap(), loose[0]);
    assert_eq!(resolve(Some(&loose[1])).unwrap(), loose[1]);

    repo.git(&["branch", "-m", "main", "main/old"]);
    repo.git(&["commit", "--amend", "--allow-empty", "-m", "Rewritten"]);
    assert_eq!(resolve(Some("topic")).unwrap(), repo.id("topic"));
    assert_eq!(resolve(Some("main/old")).unwrap(), main);
    let absent = "1".repeat(40);
    for name in ["main", "refs/heads/main", &absent] {
        assert!(matches!(resolve(Some(name)), Err(GitError::NotInRemote { .. })), "{name}");
    }
    assert!(matches!(resolve(Some("--all")), Err(GitError::BadRef { .. })));
}

#[test]
fn a_cached_commit_needs_no_remote_even_after_a_restart() {
    let repo = Fixture::with(&[("a", "1")]);
    let Worker { cache, dir } = Worker::new(&repo);
    let commit = cache.resolve(repo.url(), None).unwrap();
    let second = RepositoryCache::open(&dir.path().join("cache"), repo.variables.clone());
    assert!(matches!(second, Err(GitError::CacheInUse { .. })));
    drop(cache);
    fs::remove_dir_all(&repo.root).unwrap();

    let worker = Worker::in_folder(&repo, dir, CacheLimits::default());
    let copy = worker.copy(Some((repo.url(), &commit)));
    assert_eq!(fs::read(copy.folder().join("a")).unwrap(), b"1");
    assert!(matches!(worker.cache.resolve(repo.url(), None), Err(GitError::Fetch { .. })));
}

#[test]
fn what_a_killed_fetch_leaves_does_not_spoil_the_mirror() {
    let repo = Fixture::with(&[("a", "1")]);
    let Worker { cache, dir } = Worker::new(&repo);
    cache.resolve(repo.url(), Some("topic")).unwrap();
    drop(cache);
    repo.write("a", "2");
    repo.commit();
    // The commit arrived without its tree.
    let script = format!(
        "cd cache/mirrors/*; touch refs/heads/topic.lock packed-refs.lock objects/pack/tmp_pack_a
         git -C '{}' cat-file commit HEAD | git hash-object -w -t commit --stdin; mkdir ../half-made",
        repo.url()
    );
    shell(dir.path(), &script);

    let worker = Worker::in_folder(&repo, dir, CacheLimits::default());
    assert_eq!(tree(worker.copy_of(&repo).folder()), tree(&repo.root));
    assert_eq!(worker.cache.resolve(repo.url(), Some("topic")).unwrap(), repo.id("topic"));
    let [mirror] = &worker.inside("mirrors")[..] else { panic!("one mirror is left") };
    assert!(!mirror.join("objects/pack/tmp_pack_a").exists());
}

#[test]
fn the_least_recently_used_mirror_that_is_free_is_dropped() {
    let repos = ["held", "recent", "stale", "new"].map(|name| Fixture::with(&[(name, "")]));
    let limits = CacheLimits { mirrors: 3, ..CacheLimits::default() };
    let worker = Worker::in_folder(&repos[0], tempfile::tempdir().unwrap(), limits);
    let held = worker.copy_of(&repos[0]);
    for at in [1, 2, 1, 3] {
        worker.cache.resolve(repos[at].url(), None).unwrap();
    }
    let is_cached = repos.each_ref().map(|repo| {
        let commit = repo.id("HEAD");
        fs::remove_dir_all(&repo.root).unwrap();
        worker.cache.resolve(repo.url(), Some(&commit)).is_ok()
    });
    assert_eq!(is_cached, [true, true, false, true]);
    assert_eq!(worker.inside("mirrors").len(), 3);
    assert_eq!(shell(held.folder(), "git log --format=%s"), "Change\n");
}

#[test]
fn joining_packs_keeps_a_commit_that_the_remote_dropped() {
    let repo = Fixture::with(&[("a", "")]);
    repo.commit();
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    for round in 0..52 {
        repo.git(&["commit", "--amend", "--allow-empty", "-m", &round.to_string()]);
        worker.cache.resolve(repo.url(), Some("topic")).unwrap();
    }
    assert!(contents(&worker.inside("mirrors")[0].join("objects/pack")).len() < 20);
    assert_eq!(shell(copy.folder(), "git log --format=%s"), "Change\nChange\n");
}

#[test]
fn a_working_copy_is_whole_apart_from_the_cache_and_gone_when_dropped() {
    let origin = Fixture::with(&[(".gitattributes", "* text eol=crlf ident"), ("a", "$Id$\n")]);
    origin.write("large", vec![0; MAX_FILE_BYTES as usize + 1]);
    origin.write_script("run", "true");
    origin.link("link", "a");
    origin.commit();
    let repo = Fixture::cloned_from(&origin, &["--depth=1"]);
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    assert!(tree(copy.folder()) == tree(&origin.root));
    assert_eq!(shell(copy.folder(), "git status --short; git log --format=%s"), "Change\n");
    assert_eq!((copy.snapshot().unwrap(), copy.patch().unwrap()), (None, vec![]));

    let before = contents(&worker.inside("mirrors")[0]);
    shell(copy.folder(), "echo b >a; git commit -qam Mine; git gc -q");
    assert!(copy.snapshot().unwrap().is_some());
    shell(copy.folder(), "find .git -type f -exec sh -c 'chmod u+w $0; echo x >$0' {} ';'");
    assert!(contents(&worker.inside("mirrors")[0]) == before);

    let folder = copy.folder().to_owned();
    assert!(worker.cache.working_copy(None, &folder).is_err());
    assert!(folder.join("a").exists());
    drop(copy);
    assert!(!folder.exists());
    assert!(worker.inside("snapshots").is_empty() && worker.inside("scratch").is_empty());
}
