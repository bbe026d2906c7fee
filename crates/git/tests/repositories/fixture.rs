//! A repository with a home of its own, so that no real settings reach it.
#![expect(clippy::unwrap_used, reason = "a fixture that cannot be made fails its test")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use fleet_diff::{Change, FileDiff, LineKind};
use fleet_git::{Comparison, GitError, Repository};
use tempfile::TempDir;

pub(crate) const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x02";

pub(crate) struct Fixture {
    pub(crate) home: TempDir,
    pub(crate) root: PathBuf,
    pub(crate) variables: BTreeMap<OsString, OsString>,
}

impl Fixture {
    /// A repository with no commits, on `main`.
    pub(crate) fn unborn() -> Self {
        Self::made_by(&["init", "-b", "main"])
    }

    /// A repository with these files committed on `main`, now on a new branch.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let fixture = Self::unborn();
        files.iter().for_each(|(path, content)| fixture.write(path, content));
        fixture.fork();
        fixture
    }

    pub(crate) fn cloned_from(origin: &Self, options: &[&str]) -> Self {
        let url = format!("file://{}", origin.root.display());
        Self::made_by(&[&["clone", &url, "."], options].concat())
    }

    pub(crate) fn made_by(command: &[&str]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("work tree");
        fs::create_dir(&root).unwrap();
        let config = "[user]\nname = A\nemail = a@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        fs::write(home.path().join(".gitconfig"), config).unwrap();
        let variables = BTreeMap::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), home.path().into()),
            ("GIT_CEILING_DIRECTORIES".into(), home.path().into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        let fixture = Self { home, root, variables };
        fixture.git(command);
        fixture
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    pub(crate) fn git(&self, args: &[&str]) -> String {
        self.git_with_input(args, b"")
    }

    pub(crate) fn git_with_input(&self, args: &[&str], input: &[u8]) -> String {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
        let output = self.command(args).stdin(stdin).output().unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(args).current_dir(&self.root).env_clear().envs(&self.variables);
        command
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }

    pub(crate) fn write_script(&self, path: impl AsRef<Path>, body: &str) {
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(crate) fn link(&self, path: &str, target: &str) {
        symlink(target, self.root.join(path)).unwrap();
    }

    pub(crate) fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    pub(crate) fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", "Change"]);
    }

    /// Commits, and starts the branch under review.
    pub(crate) fn fork(&self) {
        self.commit();
        self.git(&["switch", "-c", "topic"]);
    }

    pub(crate) fn discover(&self, dir: &Path) -> Result<Repository, GitError> {
        Repository::discover_with_env(dir, self.variables.clone())
    }

    pub(crate) fn open(&self) -> Repository {
        self.discover(&self.root).unwrap()
    }

    pub(crate) fn range(&self) -> Comparison {
        self.open().compare_range("main", "HEAD").unwrap()
    }

    pub(crate) fn uncommitted(&self) -> Comparison {
        self.open().compare_uncommitted(None).unwrap()
    }

    /// Compares the work tree, commits it and compares the branch. The two must agree.
    pub(crate) fn both_ways(&self) -> Comparison {
        let before = self.uncommitted();
        self.commit();
        let after = self.range();
        assert_eq!((&before.files, &before.left_out), (&after.files, &after.left_out));
        after
    }
}

/// One line for each file, then one for each path that is left out.
pub(crate) fn summary(comparison: &Comparison) -> Vec<String> {
    let left_out = comparison.left_out.iter();
    let left_out = left_out
        .map(|out| format!("{} {}", if out.by_choice { "skipped" } else { "missed" }, out.path));
    comparison.files.iter().map(describe).chain(left_out).collect()
}

fn describe(file: &FileDiff) -> String {
    let change = match &file.change {
        Change::Added => "A".to_owned(),
        Change::Deleted => "D".to_owned(),
        Change::Modified => "M".to_owned(),
        Change::Renamed { from } | Change::Copied { from } => format!("R {from} >"),
    };
    let count = |kind| {
        file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind == kind).count()
    };
    if file.binary {
        return format!("{change} {} binary", file.path);
    }
    format!("{change} {} +{} -{}", file.path, count(LineKind::Added), count(LineKind::Removed))
}

/// The lines `1` to `count`.
pub(crate) fn numbered(count: u32) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

pub(crate) fn checked_out(comparison: &Comparison) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    comparison.check_out(dir.path(), || false).unwrap();
    dir
}

/// Every regular file below a folder, by its relative path.
pub(crate) fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (name, kind) = (PathBuf::from(entry.file_name()), entry.file_type().unwrap());
        if kind.is_dir() {
            files.extend(
                contents(&entry.path())
                    .into_iter()
                    .map(|(path, content)| (name.join(path), content)),
            );
        } else if kind.is_file() {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}
