//! Writing the head tree.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::fixture::{Fixture, checked_out, contents, summary};

#[test]
fn files_are_written_as_they_are_stored() {
    let repo = Fixture::with(&[
        (".gitattributes", "* export-ignore ident eol=crlf\n"),
        ("deep/er/x", "$Id$\n"),
    ]);
    repo.write_script("run", "true");
    repo.link("link", "deep/er/x");
    let out = checked_out(&repo.both_ways());
    assert_eq!(fs::read(out.path().join("deep/er/x")).unwrap(), b"$Id$\n");
    assert_eq!(fs::read_link(out.path().join("link")).unwrap(), Path::new("deep/er/x"));
    assert_ne!(out.path().join("run").metadata().unwrap().permissions().mode() & 0o100, 0);
    assert!(!out.path().join(".git").exists());
}

#[test]
fn a_snapshot_outlives_later_edits() {
    let repo = Fixture::with(&[]);
    repo.write("x", "then\n");
    let comparison = repo.uncommitted();
    repo.write("x", "now\n");
    assert_eq!(
        contents(checked_out(&comparison).path()),
        BTreeMap::from([("x".into(), b"then\n".to_vec())])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_keeps_its_bytes() {
    use std::os::unix::ffi::OsStrExt;
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9");
    let repo = Fixture::with(&[]);
    repo.write(name, "x\n");
    repo.write(std::ffi::OsStr::from_bytes(b"caf\xe8"), "y\n");
    let comparison = repo.both_ways();
    assert_eq!(summary(&comparison), [r"A caf\xE8 +1 -0", r"A caf\xE9 +1 -0"]);
    assert!(checked_out(&comparison).path().join(name).exists());
}

#[test]
fn a_malformed_tree_stays_inside_the_folder() {
    let repo = Fixture::with(&[]);
    let store = |kind, content: &[u8]| {
        let id = repo
            .git_with_input(&["hash-object", "--literally", "-w", "--stdin", "-t", kind], content);
        hex::decode(id.trim()).unwrap()
    };
    let entry = |mode, name: &str, id: &[u8]| [format!("{mode} {name}\0").as_bytes(), id].concat();
    let (text, way_out) = (store("blob", b"x\n"), store("blob", b".."));
    let folder = store("tree", &entry("100644", "planted", &text));
    let entries = [
        entry("40000", "..", &folder),
        entry("40000", ".Git", &folder),
        entry("120000", "door", &way_out),
        entry("40000", "door", &folder),
        entry("40000", &"long".repeat(100), &folder),
        entry("100644", "twice", &text),
        entry("100644", "twice", &way_out),
    ];
    let tree = hex::encode(store("tree", &entries.concat()));
    let commit = repo.git(&["commit-tree", "-p", "main", "-m", "Odd", &tree]);
    let comparison = repo.open().compare_range("main", commit.trim()).unwrap();
    assert_eq!(summary(&comparison).len(), entries.len());

    let outer = tempfile::tempdir().unwrap();
    fs::create_dir(outer.path().join("in")).unwrap();
    comparison.check_out(&outer.path().join("in"), || false).unwrap();
    assert_eq!(
        contents(outer.path()).keys().collect::<Vec<_>>(),
        [Path::new("in/door/planted"), Path::new("in/twice")]
    );
}

#[test]
fn a_folder_in_use_is_refused() {
    let repo = Fixture::with(&[("x", "x\n")]);
    let error = repo.range().check_out(repo.home.path(), || false).unwrap_err();
    assert!(error.to_string().contains("not empty"), "{error}");
}

#[test]
fn a_large_checkout_is_whole_unless_it_is_stopped() {
    let repo = Fixture::with(&[]);
    (0..1_001).for_each(|number| repo.write(format!("{}/{number}", number % 7), "x\n"));
    let comparison = repo.uncommitted();
    assert_eq!(contents(checked_out(&comparison).path()).len(), 1_001);

    let dir = tempfile::tempdir().unwrap();
    let stopped = comparison.check_out(dir.path(), || true);
    assert!(matches!(stopped, Err(fleet_git::GitError::Stopped)), "{stopped:?}");
    assert!(contents(dir.path()).is_empty());
}
