//! A temporary bare repository that borrows the user's objects and nothing else.
//!
//! It has no hooks, filters, diff drivers, replace refs or attributes, and new objects land in it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use crate::command::Git;
use crate::environment::Environment;
use crate::error::could_not;
use crate::temporary::TemporaryFolder;
use crate::{GitError, MAX_FILE_BYTES, Repository};

const EMPTY_TREE_SHA1: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_TREE_SHA256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

pub(crate) struct Scratch {
    dir: TemporaryFolder,
    environment: Environment,
    indexes_made: AtomicU64,
    /// The id of the tree with no files, which git knows without storing it.
    pub(crate) empty_tree: &'static str,
}

impl Scratch {
    pub(crate) fn new(repository: &Repository) -> Result<Self, GitError> {
        let Repository { environment, objects, object_format, .. } = repository;
        Self::borrowing(&std::env::temp_dir(), environment, Some(objects), object_format)
    }

    pub(crate) fn borrowing(
        parent: &Path,
        environment: &Environment,
        objects: Option<&Path>,
        format: &str,
    ) -> Result<Self, GitError> {
        let failed = could_not("make a temporary folder");
        let dir = TemporaryFolder::new_in(parent).map_err(&failed)?;
        let scratch = Self {
            environment: environment.clone().isolated().with("GIT_DIR", dir.path()),
            dir,
            indexes_made: AtomicU64::new(0),
            empty_tree: if format == "sha256" { EMPTY_TREE_SHA256 } else { EMPTY_TREE_SHA1 },
        };
        let config = format!(
            "[core]\nrepositoryFormatVersion = 1\nbare = true\nattributesFile = /dev/null\n\
             compression = 1\nfsync = none\nbigFileThreshold = {MAX_FILE_BYTES}\nsafecrlf = false\n\
             protectNTFS = false\nprotectHFS = false\n[extensions]\nobjectFormat = {format}\n"
        );
        lay_out(scratch.root(), &config).map_err(&failed)?;
        if let Some(objects) = objects {
            let objects = gix_quote::ansi_c::quote(objects.as_os_str().as_bytes().into());
            scratch.write("objects/info/alternates", &objects)?;
        }
        Ok(scratch)
    }

    pub(crate) fn root(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf, GitError> {
        let path = self.path(name);
        fs::write(&path, content).map_err(could_not("write a temporary file"))?;
        Ok(path)
    }

    pub(crate) fn git<'a>(&self, name: &'static str) -> Git<'a> {
        Git::new(&self.environment, self.root(), name)
    }

    /// A new, empty index. The default one is never written, as diffs would read attributes from it.
    pub(crate) fn new_index(&self) -> Index<'_> {
        let number = self.indexes_made.fetch_add(1, Ordering::Relaxed);
        Index { scratch: self, file: self.path(&format!("index-{number}")) }
    }
}

/// Makes an empty bare repository, with no process and no template.
pub(crate) fn lay_out(dir: &Path, config: &str) -> io::Result<()> {
    for folder in ["info", "objects/info", "objects/pack", "refs"] {
        fs::create_dir_all(dir.join(folder))?;
    }
    fs::write(dir.join("config"), config)?;
    fs::write(dir.join("HEAD"), "ref: refs/heads/unborn\n")
}

/// An index file in the scratch repository.
pub(crate) struct Index<'a> {
    scratch: &'a Scratch,
    pub(crate) file: PathBuf,
}

impl Index<'_> {
    pub(crate) fn git<'a>(&self, name: &'static str) -> Git<'a> {
        self.scratch.git(name).env("GIT_INDEX_FILE", &self.file)
    }

    /// Sets entries, given as `git ls-tree -z` prints them. Mode 0 removes one.
    pub(crate) fn set(&self, records: &[u8]) -> Result<(), GitError> {
        self.git("update-index").args(["-z", "--index-info"]).input(records).bytes().map(drop)
    }
}
