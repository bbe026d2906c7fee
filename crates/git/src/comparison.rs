//! A change between two trees, and access to both of them.

use std::fmt;
use std::path::Path;

use fleet_diff::{FileDiff, Mode};

use crate::cache::Loan;
use crate::changes::Changed;
use crate::scratch::Scratch;
use crate::threads::in_parallel;
use crate::tree::{self, Tree};
use crate::{GitError, MAX_FILE_BYTES, attributes, checkout, hunks};

/// A change. Each changed path is in `files` or in `left_out`, once.
///
/// It owns a temporary folder, so it stays the same while the work tree changes.
pub struct Comparison {
    /// The changed files in order of path, with five lines of context.
    pub files: Vec<FileDiff>,
    /// The changed paths that are not in `files`, in order.
    pub left_out: Vec<LeftOut>,
    scratch: Scratch,
    base: Tree,
    head: String,
    _loan: Option<Loan>,
}

/// A changed path that has no diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// The path. A whole folder's ends in a slash.
    pub path: String,
    /// The path that it had, if it was renamed.
    pub previous_path: Option<String>,
    /// Why, in a few words.
    pub reason: String,
    /// True if it was skipped on purpose; false if it should have been reviewed but could not be.
    pub by_choice: bool,
}

impl LeftOut {
    pub(crate) fn skipped(path: impl AsRef<[u8]>, reason: impl Into<String>) -> Self {
        Self {
            path: tree::label(path.as_ref()),
            previous_path: None,
            reason: reason.into(),
            by_choice: true,
        }
    }

    pub(crate) fn missed(path: impl AsRef<[u8]>, reason: impl Into<String>) -> Self {
        Self { by_choice: false, ..Self::skipped(path, reason) }
    }

    pub(crate) fn moved_as(self, file: &FileDiff) -> Self {
        Self { previous_path: file.previous_path().map(str::to_owned), ..self }
    }

    pub(crate) fn too_large(path: impl AsRef<[u8]>) -> Self {
        Self::missed(path, format!("a text file over {} MiB", MAX_FILE_BYTES >> 20))
    }
}

impl Comparison {
    pub(crate) fn new(
        scratch: Scratch,
        base: Tree,
        head: String,
        changes: Vec<Changed>,
    ) -> Result<Self, GitError> {
        // Every question about the base needs its listing, and this is a free moment to make it.
        let (filled, listed) =
            in_parallel(|| hunks::fill_in(&scratch, &changes), || base.listing(&scratch).map(drop));
        let (files, left_out) = listed.and(filled)?;
        Ok(Self { files, left_out, scratch, base, head, _loan: None })
    }

    /// Keeps the mirror whose objects it borrows in the cache.
    pub(crate) fn keeping(self, loan: Loan) -> Self {
        Self { _loan: Some(loan), ..self }
    }

    /// Adds changes that the head tree does not hold.
    pub(crate) fn extend(&mut self, files: Vec<FileDiff>, left_out: Vec<LeftOut>) {
        self.files.extend(files);
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.left_out.extend(left_out);
        self.left_out.sort_by(|a, b| a.path.cmp(&b.path));
    }

    /// The first `max_bytes` of each path in the base tree, following symlinks that stay inside it.
    ///
    /// A path that leads to no regular file gives `None`.
    pub fn base_files(
        &self,
        paths: &[&str],
        max_bytes: usize,
    ) -> Result<Vec<Option<Vec<u8>>>, GitError> {
        self.base.read(&self.scratch, paths, max_bytes)
    }

    /// As [`base_files`](Self::base_files), in the head tree.
    pub fn head_files(
        &self,
        paths: &[&str],
        max_bytes: usize,
    ) -> Result<Vec<Option<Vec<u8>>>, GitError> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        Tree::new(self.head.clone()).read(&self.scratch, paths, max_bytes)
    }

    /// The paths of all files and symlinks in the base tree.
    pub fn base_paths(&self) -> Result<Vec<String>, GitError> {
        let entries = self.base.listing(&self.scratch)?.entries.iter();
        Ok(entries
            .filter(|entry| entry.mode != Mode::Submodule)
            .map(|entry| tree::label(&entry.path))
            .collect())
    }

    /// Whether the base tree's `.gitattributes` files mark each path as generated.
    pub fn generated_at_base(&self, paths: &[&str]) -> Result<Vec<bool>, GitError> {
        let paths: Vec<_> = paths.iter().map(|path| path.as_bytes()).collect();
        let names = ["linguist-generated", "gitlab-generated"];
        let states = attributes::look_up(&self.scratch, &self.base, names, &paths)?;
        Ok(states
            .iter()
            .map(|states| states.iter().any(|state| state == "set" || state == "true"))
            .collect())
    }

    /// Writes the head tree's files, byte for byte, into an existing empty folder.
    ///
    /// Omits files over [`MAX_FILE_BYTES`], and names that are unsafe or that the disk cannot hold.
    /// Symlinks may point anywhere, so confine whatever reads the folder.
    /// Once `stop` says so, it ends with [`GitError::Stopped`].
    pub fn check_out(&self, into: &Path, stop: impl Fn() -> bool + Sync) -> Result<(), GitError> {
        checkout::write(&self.scratch, &self.head, into, &stop)
    }

    /// The id of the head commit or tree. Equal ids give equal checkouts.
    pub fn head_id(&self) -> &str {
        &self.head
    }
}

impl fmt::Debug for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Comparison")
            .field("files", &self.files)
            .field("left_out", &self.left_out)
            .finish_non_exhaustive()
    }
}
