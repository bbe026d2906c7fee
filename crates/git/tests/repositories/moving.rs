//! Random edits survive a move to another worker, and a patch.
#![expect(clippy::unwrap_used, reason = "an edit that cannot be made fails its test")]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::fixture::{Fixture, PICTURE};
use crate::worker::{Worker, shell, tree};

const NAMES: &[&[u8]] = &[b"a", b"b", b"a.b", b"caf\xe9", b"-x \"y\"\n"];
const CONTENTS: &[&[u8]] = &[b"", b"1\n", b"2\n", b"1\r\n$Id$", PICTURE];

#[derive(Clone, Debug)]
enum Edit {
    Write(&'static [u8], u32),
    Link(&'static str),
    Folder,
    Remove,
}

fn edits() -> impl Strategy<Value = Vec<(PathBuf, Edit)>> {
    let path = vec(select(NAMES).prop_map(OsStr::from_bytes), 1..4).prop_map(PathBuf::from_iter);
    let edit = prop_oneof![
        4 => (select(CONTENTS), select(&[0o644, 0o755][..])).prop_map(|(bytes, mode)| Edit::Write(bytes, mode)),
        1 => select(&["a", "../b", "nowhere"][..]).prop_map(Edit::Link),
        1 => Just(Edit::Folder),
        2 => Just(Edit::Remove),
    ];
    vec((path, edit), 0..10)
}

fn play(root: &Path, edits: &[(PathBuf, Edit)]) {
    for (path, edit) in edits {
        let mut at = root.to_owned();
        for name in path {
            if !at.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
                fs::remove_file(&at).ok();
                fs::create_dir(&at).unwrap();
            }
            at.push(name);
        }
        fs::remove_file(&at).or_else(|_| fs::remove_dir_all(&at)).ok();
        match edit {
            Edit::Write(bytes, mode) => fs::write(&at, bytes)
                .and_then(|()| fs::set_permissions(&at, fs::Permissions::from_mode(*mode))),
            Edit::Link(target) => symlink(target, &at),
            Edit::Folder => fs::create_dir(&at),
            Edit::Remove => Ok(()),
        }
        .unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        max_shrink_iters: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_restored_folder_equals_the_original(base in edits(), rounds in vec(edits(), 1..4), stray in edits()) {
        let repo = Fixture::unborn();
        play(&repo.root, &base);
        repo.commit();
        let workers = [Worker::new(&repo), Worker::new(&repo)];
        let [here, there] = workers.each_ref().map(|worker| worker.copy_of(&repo));
        let mut taken = Vec::new();
        for round in &rounds {
            play(here.folder(), round);
            if let Some(snapshot) = here.snapshot().unwrap() {
                play(there.folder(), &stray);
                there.restore(&snapshot).unwrap();
                taken.push((snapshot, tree(here.folder())));
            }
            prop_assert_eq!(tree(there.folder()), tree(here.folder()));
            prop_assert_eq!(there.snapshot().unwrap(), None);
        }

        let patched = workers[0].copy_of(&repo);
        fs::write(patched.folder().join("../patch"), there.patch().unwrap()).unwrap();
        shell(patched.folder(), "git apply --allow-empty --cached ../patch");
        let staged = shell(here.folder(), "git add --all; git write-tree");
        prop_assert_eq!(shell(patched.folder(), "git write-tree"), staged);

        for (snapshot, expected) in taken {
            here.restore(&snapshot).unwrap();
            prop_assert_eq!(tree(here.folder()), expected);
        }
    }
}
