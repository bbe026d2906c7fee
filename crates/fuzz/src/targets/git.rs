//! Snapshots of a workspace, and git's listings.

use std::{env, fs};

use fleet_git::{GitError, RepositoryCache};
use ring::digest::{SHA256, digest};
use tempfile::TempDir;

use crate::{Target, listings};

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

pub(super) const LISTINGS: Target = Target {
    name: "git_listings",
    run: git_listings,
    seeds: &[
        b":100644 100755 1a 2b R90\0a\0b\0:000000 120000 00 3c A\0c\xe9\0",
        b"100644 blob 1a\ta\tb\x00160000 commit 2b\tc\0",
        b"1a blob 2\nhi\nb missing\nsymlink 1\n/\n2b blob 9\n123456789\n",
    ],
};

thread_local! {
    static CACHE: (RepositoryCache, TempDir) = {
        let folder = TempDir::new().unwrap();
        let path = env::vars_os().filter(|(name, _)| name == "PATH");
        (RepositoryCache::open(folder.path(), path).unwrap(), folder)
    };
}

/// Nothing is written beside the folder, and a snapshot that is refused changes nothing in it. The input is the fields.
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

/// A path is all that follows its facts, and no more of a blob is kept than was asked for.
fn git_listings(mut input: &[u8]) {
    const MAX_BYTES: usize = 8;
    let mut fields = input.split(|byte| *byte == 0);
    while let Some(field) = fields.next() {
        if let Some((.., path)) = listings::tree_entry(field) {
            assert_eq!(field.splitn(2, |byte| *byte == b'\t').nth(1), Some(path));
        }
        listings::change(field, &mut fields);
    }
    let mut content = Vec::new();
    while listings::read_blob(&mut input, MAX_BYTES as u64, &mut content).is_ok() {
        assert!(content.len() <= MAX_BYTES);
    }
}
