use std::{fs, os::unix::fs::symlink, path::Path};

use fleet_guest::tree::{Change, Selection, Tree};
use tempfile::TempDir;

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

/// Copies the changes, and lists them.
pub(crate) fn carry(from: &mut Tree, to: &mut Tree, selection: &Selection) -> String {
    let mut stream = Vec::new();
    from.send_changes(selection, &mut stream).unwrap();
    to.take_changes(&mut &stream[..]).unwrap();
    let mut input = &stream[..];
    let name = |change| match change {
        Change::Set(path, Some(_)) => path.display().to_string(),
        Change::Set(path, None) => format!("-{}", path.display()),
        Change::LeftOut(path) => format!("!{}", path.display()),
    };
    let mut names =
        Vec::from_iter(std::iter::from_fn(|| Change::read(&mut input, 99).unwrap()).map(name));
    names.sort();
    names.join(" ")
}

#[test]
fn only_what_has_changed_and_is_not_ignored_is_sent() {
    let [here, there] = [(); 2].map(|()| TempDir::new().unwrap());
    let (root, [mut from, mut to]) =
        (here.path(), [&here, &there].map(|it| Tree::open(it.path()).unwrap()));
    write(root, ".gitignore", "*.log\n/build/\n");
    write(root, "src/.gitignore", "!keep.log\n");
    for path in
        ["a.log", "src/keep.log", "build/out", "build/tracked", "mine", ".git/config", "src/.GIT"]
    {
        write(root, path, "one");
    }
    write(root, "large", &"x".repeat(100));
    let selection =
        Selection::default().wanting(["build/tracked".into()]).without(["mine".into()]).up_to(99);
    let mut carry = || carry(&mut from, &mut to, &selection);
    assert_eq!(carry(), "!large .gitignore build build/tracked src src/.gitignore src/keep.log");
    assert_eq!(carry(), "");

    // The same size, within the same tick of the clock.
    write(root, "build/tracked", "two");
    write(root, ".gitignore", "*.log\n/build/\n");
    assert_eq!(carry(), "build/tracked");

    fs::remove_dir_all(root.join("src")).unwrap();
    symlink("build", root.join("src")).unwrap();
    assert_eq!(carry(), "-src -src/.gitignore -src/keep.log src");
    assert_eq!(fs::read_to_string(there.path().join("src/tracked")).unwrap(), "two");
}

#[test]
fn no_path_leads_out_of_the_folder() {
    for path in ["", "/etc/x", "../x", "a/../../x", "./a", "a//b", "a/", "a/./b"] {
        let mut stream = Vec::new();
        Change::Set(path.into(), None).write(&mut stream).unwrap();
        assert!(Change::read(&mut &stream[..], 0).is_err(), "{path:?}");
    }
    let [inside, outside] = [(); 2].map(|()| TempDir::new().unwrap());
    write(outside.path(), "secret", "kept");
    symlink(outside.path(), inside.path().join("link")).unwrap();
    let mut tree = Tree::open(inside.path()).unwrap();
    assert!(!matches!(tree.read("link/secret".as_ref()), Ok(Some(_))));
    assert!(tree.set("link/secret".as_ref(), None).is_err());
    assert!(outside.path().join("secret").exists());
}
