//! A workspace or a snapshot that was made to do harm.

use bstr::ByteSlice;
use fleet_git::GitError;
use sha2::{Digest, Sha256};

use crate::fixture::{Fixture, contents};
use crate::worker::{Worker, moved, shell, tree};

#[test]
fn nothing_in_the_workspace_runs_or_converts() {
    let repo = Fixture::with(&[("a", "1\n")]);
    let (trap, sprung) = (repo.home.path().join("trap"), repo.home.path().join("sprung"));
    repo.write_script(&trap, &format!("touch '{}'", sprung.display()));
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    let script = format!(
        "git commit -q --allow-empty -m Mine; printf '2\\r\\n' >a; rm .git/info/attributes
         echo '* text filter=t diff=t' >.gitattributes; mkdir .git/hooks
         for hook in post-index-change post-checkout reference-transaction; do cp {0} .git/hooks/$hook; done
         for key in core.fsmonitor filter.t.clean filter.t.smudge diff.t.textconv diff.external; do
           git config $key {0}
         done",
        trap.display()
    );
    shell(copy.folder(), &script);
    let snapshot = copy.snapshot().unwrap().unwrap();
    assert!(copy.patch().unwrap().ends_with(b"-1\n+2\r\n"));
    copy.restore(&snapshot).unwrap();
    assert_eq!(shell(copy.folder(), "git status -s; cat a"), " M a\n?? .gitattributes\n2\r\n");
    assert!(!sprung.exists());
}

#[test]
fn a_ruined_git_folder_costs_no_file_and_leads_nowhere() {
    let (repo, private) = (Fixture::with(&[("a", "1")]), Fixture::with(&[("secret", "hush")]));
    let (theirs, their_commit) = (private.root.join(".git"), private.id("HEAD"));
    let (theirs, before) = (theirs.display(), contents(&private.root));
    let point = format!("echo {their_commit} >.git/refs/heads/fleet");
    let worker = Worker::new(&repo);
    for ruin in [
        "rm -rf .git".to_owned(),
        "rm .git/HEAD; mkfifo .git/HEAD .gitignore".to_owned(),
        format!("rm -rf .git; ln -s '{theirs}' .git"),
        format!("rm -rf .git; echo 'gitdir: {theirs}' >.git"),
        format!("echo '{theirs}/objects' >>.git/objects/info/alternates; {point}"),
        format!("rm -rf .git/objects; ln -s '{theirs}/objects' .git/objects; {point}"),
    ] {
        let copy = worker.copy_of(&repo);
        shell(copy.folder(), &format!("echo 2 >a; {ruin}"));
        let snapshot = copy.snapshot().unwrap().unwrap();
        assert!(!snapshot.contains_str(&their_commit), "{ruin}");
        copy.restore(&snapshot).unwrap();
        let seen = shell(copy.folder(), "cat a; git rev-parse HEAD");
        assert_eq!(seen, format!("2\n{}\n", repo.id("HEAD")), "{ruin}");
    }
    assert_eq!(contents(&private.root), before);
}

#[test]
fn no_link_is_read_or_written_through() {
    let repo = Fixture::with(&[("dir/a", "1"), ("b", "1"), ("c", "1")]);
    let outside = tempfile::tempdir().unwrap();
    shell(outside.path(), "echo hush >a");
    let (before, out) = (tree(outside.path()), outside.path().display());
    let worker = Worker::new(&repo);
    let copy = worker.copy_of(&repo);
    shell(copy.folder(), "echo 2 | tee dir/a b c");
    let (edited, snapshot) = (tree(copy.folder()), copy.snapshot().unwrap().unwrap());

    shell(copy.folder(), &format!("rm -r dir b; ln -s {out} dir; ln -s {out}/a b"));
    copy.keep("dir/a".as_ref());
    let (other, _worker) = moved(&repo, &copy);
    assert_eq!(tree(other.folder()), tree(copy.folder()));
    assert!(!other.patch().unwrap().contains_str("hush"));
    shell(copy.folder(), &format!("ln -f {out}/a c"));
    copy.restore(&snapshot).unwrap();
    assert_eq!(tree(copy.folder()), edited);

    let swap = format!("cd ..; rm -rf work; ln -s {out} work");
    shell(copy.folder(), &swap);
    assert!(copy.snapshot().is_err());
    copy.restore(&snapshot).unwrap();
    assert_eq!(tree(copy.folder()), edited);
    shell(copy.folder(), &swap);
    drop(copy);
    assert_eq!(tree(outside.path()), before);
}

fn forged(fields: &[&str]) -> Vec<u8> {
    let mut bytes = b"fleet-snapshot 1\n".to_vec();
    for field in fields {
        bytes.extend((field.len() as u32).to_be_bytes().into_iter().chain(field.bytes()));
    }
    [&bytes[..], &Sha256::digest(&bytes)].concat()
}

#[test]
fn a_bad_snapshot_is_refused_and_changes_nothing() {
    let repo = Fixture::with(&[("dir/a", "1")]);
    let (worker, base) = (Worker::new(&repo), repo.id("HEAD"));
    let copy = worker.copy_of(&repo);
    shell(copy.folder(), "echo one >b");
    let good = copy.snapshot().unwrap().unwrap();
    let with = |changes: &[&str]| forged(&[&[&base, "", "", ""], changes].concat());
    let before = (contents(copy.folder()), copy.patch().unwrap());
    for (snapshot, cause) in [
        (vec![], "not a Fleet snapshot"),
        (vec![0; fleet_git::MAX_SNAPSHOT_BYTES as usize + 1], "larger than 64 MiB"),
        (good.replacen("snapshot 1", "snapshot 2", 1), "version 2"),
        (good.replace("one", "two"), "checksum"),
        (good[..good.len() - 1].to_vec(), "checksum"),
        (forged(&["", "", "", ""]), "another base"),
        (forged(&[&base, &base, "", "not a pack at all"]), "its commits"),
        (with(&["f", "a"]), "malformed"),
        (with(&["f", "../a", ""]), "unsafe path"),
        (with(&["f", ".git/config", ""]), "unsafe path"),
        (with(&["l", "up", "..", "f", "up/a", ""]), "up/a lies below"),
        (with(&["l", "dir", ".."]), "dir/a lies below"),
    ] {
        let error = copy.restore(&snapshot).unwrap_err();
        assert!(matches!(error, GitError::BadSnapshot { .. }), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!((contents(copy.folder()), copy.patch().unwrap()), before);
    }
    copy.restore(&with(&["x", "new", "text"])).unwrap();
    assert_eq!(shell(copy.folder(), "ls; cat new"), "dir\nnew\ntext");
}
