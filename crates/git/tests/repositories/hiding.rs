//! A change cannot keep one of its files from review.

use fleet_diff::Mode;
use fleet_git::MAX_HIDDEN_FOLDER_FILES;

use crate::fixture::{Fixture, PICTURE, checked_out, contents, summary};

#[test]
fn attributes_do_not_make_a_file_binary_or_generated() {
    let repo = Fixture::with(&[("x.rs", "safe\n")]);
    repo.write(".gitattributes", "*.rs -diff binary linguist-generated\n*.png diff\n");
    repo.write("x.rs", "risky\n");
    repo.write("y.png", PICTURE);
    let comparison = repo.both_ways();
    assert_eq!(summary(&comparison), ["A .gitattributes +2 -0", "M x.rs +1 -1", "A y.png binary"]);
    assert_eq!(comparison.generated_at_base(&["x.rs"]).unwrap(), [false]);
}

#[test]
fn new_attributes_do_not_rewrite_uncommitted_files() {
    let repo = Fixture::with(&[(".gitattributes", "x text\n")]);
    repo.write(".gitattributes", "[attr]text ident\n* ident working-tree-encoding=UTF-16LE\n");
    repo.write("x", "$Id: risky() $\n");
    assert_eq!(repo.uncommitted().files[1].hunks[0].lines[0].text, "$Id: risky() $");
}

#[test]
fn content_decides_what_is_binary() {
    let repo = Fixture::unborn();
    repo.write("nul.sh", "echo safe\n");
    repo.write("to-binary", "text\n");
    repo.write("to-text", PICTURE);
    repo.write("picture", PICTURE);
    repo.fork();
    repo.write("nul.sh", "echo safe\n# \0\necho risky\n");
    repo.write("to-binary", PICTURE);
    repo.write("to-text", "one\ntwo\n");
    repo.write("picture", [PICTURE, PICTURE].concat());
    assert_eq!(
        summary(&repo.both_ways()),
        ["M nul.sh +2 -0", "M picture binary", "M to-text +2 -0", "missed to-binary"]
    );
}

#[test]
fn a_submodule_cannot_ask_to_be_ignored() {
    let repo = Fixture::unborn();
    let advance = || repo.git(&["-C", "lib", "commit", "--allow-empty", "-m", "Step"]);
    repo.git(&["init", "lib"]);
    advance();
    repo.fork();
    advance();
    repo.git(&["add", "lib"]);
    advance();
    repo.write(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ./lib\nignore = all\n");

    let tip = repo.git(&["-C", "lib", "rev-parse", "HEAD"]);
    assert_eq!(
        repo.uncommitted().files[1].hunks[0].lines[1].text,
        format!("Subproject commit {}", tip.trim())
    );
    repo.commit();
    let comparison = repo.range();
    assert_eq!(summary(&comparison), ["A .gitmodules +4 -0", "M lib +1 -1"]);
    assert_eq!(comparison.files[1].new_mode, Some(Mode::Submodule));
    assert_eq!(checked_out(&comparison).path().join("lib").read_dir().unwrap().count(), 0);
}

#[test]
fn new_ignore_rules_hide_nothing() {
    let repo = Fixture::with(&[(".gitignore", "*.log\n")]);
    repo.write(".gitignore", "*.log\nrisky.py\n");
    repo.write("risky.py", "x\n");
    repo.write("quiet/.gitignore", "*\n");
    repo.write("quiet/y.py", "y\n");
    repo.write("quiet/z.log", "z\n");
    assert_eq!(
        summary(&repo.uncommitted()),
        [
            "M .gitignore +1 -0",
            "A quiet/y.py +1 -0",
            "A risky.py +1 -0",
            "skipped quiet/.gitignore"
        ]
    );
}

#[test]
fn newly_ignored_secrets_and_bulk_are_named_but_not_read() {
    let repo = Fixture::with(&[("src/x.py", "x\n")]);
    repo.write(".gitignore", "*secret*\n__pycache__/\nout/\nsandbox/\n");
    for path in
        ["my-secrets.json", "src/__pycache__/x.pyc", "sandbox/pyvenv.cfg", "sandbox/lib/y.so"]
    {
        repo.write(path, "private\n");
    }
    (0..=MAX_HIDDEN_FOLDER_FILES)
        .for_each(|number| repo.write(format!("out/{}/{number}", number % 2), ""));

    let comparison = repo.uncommitted();
    assert_eq!(
        summary(&comparison),
        [
            "A .gitignore +4 -0",
            "skipped my-secrets.json",
            "skipped out/",
            "skipped sandbox/",
            "skipped src/__pycache__/"
        ]
    );
    assert_eq!(contents(checked_out(&comparison).path()).len(), 2);
}

#[test]
fn a_cache_tag_or_name_hides_no_small_folder_of_source() {
    let repo = Fixture::with(&[(".gitignore", "")]);
    repo.write(".gitignore", "lib\n.cache\n");
    for path in ["lib/CACHEDIR.TAG", "lib/risky.py", ".cache/risky.js"] {
        repo.write(path, "x\n");
    }
    assert_eq!(
        summary(&repo.uncommitted()),
        [
            "A .cache/risky.js +1 -0",
            "M .gitignore +2 -0",
            "A lib/risky.py +1 -0",
            "skipped lib/CACHEDIR.TAG"
        ]
    );
}

#[test]
fn source_code_is_never_binary() {
    let repo = Fixture::with(&[]);
    let wide: Vec<u8> = "\u{feff}rm x\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    repo.write("risky.js", b"/*\0\x01\x01\x01\x01*/\nlaunch()\n");
    repo.write("run", b"#!/bin/sh\nlaunch\n#\0\x01\x01\x01\n");
    repo.write("deploy.ps1", &wide);
    repo.write("wide.dat", &wide);
    assert_eq!(
        summary(&repo.both_ways()),
        ["A risky.js +2 -0", "A run +3 -0", "A wide.dat binary", "missed deploy.ps1"]
    );
}
