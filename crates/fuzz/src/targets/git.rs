//! Snapshots of a workspace. The input is the fields, and gets its first line and checksum here.

use std::{env, fs};

use fleet_git::{GitError, RepositoryCache};
use ring::digest::{SHA256, digest};
use tempfile::TempDir;

use crate::Target;

pub(super) const SNAPSHOT: Target = Target {
    name: "snapshot",
    run: snapshot,
    seeds: &[
        b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\
          \0\0\0\x02fk\0\0\0\x03a/b\0\0\0\x02hi\
          \0\0\0\x01l\0\0\0\x01c\0\0\0\x02..\
          \0\0\0\x01d\0\0\0\x03d/e\0\0\0\0\
          \0\0\0\x01-\0\0\0\x01f\0\0\0\0",
        b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01x\0\0\0\x04../a\0\0\0\0",
        b"\0\0\0\0\0\0\0\x11ref: refs/heads/a\0\0\0\0\0\0\0\0",
    ],
};

thread_local! {
    static CACHE: (RepositoryCache, TempDir) = {
        let folder = TempDir::new().unwrap();
        let path = env::vars_os().filter(|(name, _)| name == "PATH");
        (RepositoryCache::open(folder.path(), path).unwrap(), folder)
    };
}

/// Nothing is written beside the folder, and a snapshot that is refused changes nothing in it.
fn snapshot(input: &[u8]) {
    let mut bytes = [b"fleet-snapshot 1\n", input].concat();
    bytes.extend_from_slice(digest(&SHA256, &bytes).as_ref());
    let outer = TempDir::new().unwrap();
    let folder = outer.path().join("copy");
    let copy = CACHE.with(|(cache, _)| cache.working_copy(None, &folder)).unwrap();
    assert!(matches!(copy.restore(input), Err(GitError::BadSnapshot { .. })));
    match copy.restore(&bytes) {
        Ok(()) => copy.restore(&bytes).unwrap(),
        Err(error) => assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "{error}"),
    }
    assert_eq!(fs::read_dir(outer.path()).unwrap().count(), 1);
}
