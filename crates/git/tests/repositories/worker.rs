//! A worker's cache and folders, with the home and variables of a [`Fixture`].
#![expect(clippy::unwrap_used, reason = "a fixture that cannot be made fails its test")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use fleet_git::{CacheLimits, RepositoryCache, WorkingCopy};
use tempfile::TempDir;

use crate::fixture::Fixture;

pub(crate) struct Worker {
    pub(crate) cache: RepositoryCache,
    pub(crate) dir: TempDir,
}

impl Worker {
    pub(crate) fn new(operator: &Fixture) -> Self {
        Self::in_folder(operator, tempfile::tempdir().unwrap(), CacheLimits::default())
    }

    pub(crate) fn in_folder(operator: &Fixture, dir: TempDir, limits: CacheLimits) -> Self {
        let (folder, variables) = (dir.path().join("cache"), operator.variables.clone());
        Self { cache: RepositoryCache::open_with_limits(&folder, variables, limits).unwrap(), dir }
    }

    /// A working copy of the repository's `HEAD`.
    pub(crate) fn copy_of(&self, repo: &Fixture) -> WorkingCopy {
        self.copy(Some((repo.url(), &repo.id("HEAD"))))
    }

    pub(crate) fn copy(&self, origin: Option<(&str, &str)>) -> WorkingCopy {
        let folder = tempfile::tempdir_in(self.dir.path()).unwrap().keep().join("work");
        self.cache.working_copy(origin, &folder).unwrap()
    }

    pub(crate) fn inside(&self, name: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.dir.path().join("cache").join(name)).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

impl Fixture {
    pub(crate) fn url(&self) -> &str {
        self.root.to_str().unwrap()
    }

    pub(crate) fn id(&self, name: &str) -> String {
        self.git(&["rev-parse", name]).trim().to_owned()
    }

    /// Adds to the operator's own git settings.
    pub(crate) fn configure(&self, name: &str, value: &str) {
        self.git(&["config", "--global", name, value]);
    }
}

/// Runs a script as the agent would, with no settings from outside the folder.
pub(crate) fn shell(folder: &Path, script: &str) -> String {
    let mut command = std::process::Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The kind and content of everything below a folder, less any `.git`.
pub(crate) fn tree(dir: &Path) -> BTreeMap<PathBuf, (&'static str, BString)> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (name, path) = (PathBuf::from(entry.file_name()), entry.path());
        let facts = entry.metadata().unwrap();
        let (kind, content) = if name == Path::new(".git") {
            continue;
        } else if facts.is_dir() {
            found.extend(tree(&path).into_iter().map(|(below, item)| (name.join(below), item)));
            ("folder", Vec::new())
        } else if facts.is_symlink() {
            ("symlink", fs::read_link(path).unwrap().into_os_string().into_vec())
        } else if facts.permissions().mode() & 0o100 == 0 {
            ("file", fs::read(path).unwrap())
        } else {
            ("executable", fs::read(path).unwrap())
        };
        found.insert(name, (kind, content.into()));
    }
    found
}

/// Snapshots `copy`, and restores that on a new worker.
pub(crate) fn moved(repo: &Fixture, copy: &WorkingCopy) -> (WorkingCopy, Worker) {
    let worker = Worker::new(repo);
    let other = worker.copy_of(repo);
    other.restore(&copy.snapshot().unwrap().unwrap()).unwrap();
    assert_eq!(other.snapshot().unwrap(), None);
    (other, worker)
}
