//! The user's repository, which is only ever read.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fleet_diff::FileDiff;

use crate::command::Git;
use crate::environment::Environment;
use crate::error::could_not;
use crate::scratch::Scratch;
use crate::snapshot::Snapshot;
use crate::tree::Tree;
use crate::{Comparison, GitError, changes, partial_clone, patch, revisions};

/// A git repository, seen from one of its work trees if it has any.
pub struct Repository {
    pub(crate) environment: Environment,
    /// Where git is run, so that relative paths in its variables keep their meaning.
    dir: PathBuf,
    pub(crate) common_dir: PathBuf,
    pub(crate) objects: PathBuf,
    pub(crate) index: PathBuf,
    pub(crate) object_format: String,
    pub(crate) work_tree: Option<PathBuf>,
}

impl Repository {
    /// Finds the repository that holds `dir`.
    pub fn discover(dir: &Path) -> Result<Self, GitError> {
        Self::discover_with_env(dir, std::env::vars_os())
    }

    /// As [`discover`](Self::discover), but git gets these variables instead of this process's.
    pub fn discover_with_env(
        dir: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, GitError> {
        let canonical =
            |path: &Path| path.canonicalize().map_err(could_not(&format!("open {path:?}")));
        let (environment, dir) = (Environment::new(variables), canonical(dir)?);
        let output = Git::new(&environment, &dir, "rev-parse")
            .args(["--git-common-dir", "--git-path", "objects", "--git-path", "index"])
            .args(["--show-object-format", "--is-inside-work-tree", "--show-cdup"])
            .bytes()?;
        let lines: Vec<_> = output.lines().collect();
        let [common_dir, objects, index, object_format, place @ ..] = lines.as_slice() else {
            return Err(GitError::Unreadable("description of the repository"));
        };
        let path = |bytes| dir.join(OsStr::from_bytes(bytes));
        Ok(Self {
            environment,
            common_dir: canonical(&path(common_dir))?,
            objects: canonical(&path(objects))?,
            index: path(index),
            object_format: object_format.to_str_lossy().into_owned(),
            work_tree: match place {
                [b"true", way_up] => Some(canonical(&path(way_up))?),
                _ => None,
            },
            dir,
        })
    }

    /// The canonical common git folder, which all work trees of one repository share.
    pub fn identity(&self) -> &Path {
        &self.common_dir
    }

    /// Compares `head` with its merge base with `base`, as a pull request does.
    pub fn compare_range(&self, base: &str, head: &str) -> Result<Comparison, GitError> {
        let (base, head) = revisions::fork_and_tip(self, base, head)?;
        let scratch = Scratch::new(self)?;
        partial_clone::complete(self, &scratch, &[&head, &base])?;
        let changes = changes::between(&scratch, &base, &head)?;
        Comparison::new(scratch, Tree::new(base), head, changes)
    }

    /// Compares staged, unstaged and untracked work with `HEAD`, or with its merge base with `base`.
    pub fn compare_uncommitted(&self, base: Option<&str>) -> Result<Comparison, GitError> {
        let scratch = Scratch::new(self)?;
        let base = Tree::new(match base {
            Some(base) => revisions::fork_and_tip(self, base, "HEAD")?.0,
            None => self.head_or_empty(&scratch)?,
        });
        partial_clone::complete(self, &scratch, &[&base.id])?;
        let snapshot = Snapshot::take(self, &scratch, &base, |_| true)?;
        partial_clone::complete(self, &scratch, &[&snapshot.tree])?;
        let changes = changes::between(&scratch, &base.id, &snapshot.tree)?;
        let mut comparison = Comparison::new(scratch, base, snapshot.tree, changes)?;
        comparison.extend(snapshot.unstored, snapshot.left_out);
        Ok(comparison)
    }

    /// Places a patch in this repository, so that the code round it can be read.
    ///
    /// Gives `None` unless the patch applies to `HEAD`, or is already applied there or in the work
    /// tree, and then changes the very paths that `parsed` names.
    pub fn compare_patch(
        &self,
        patch: &[u8],
        parsed: &[FileDiff],
    ) -> Result<Option<Comparison>, GitError> {
        patch::compare(self, patch, parsed)
    }

    /// The commit at `HEAD`, or the empty tree before the first commit.
    pub(crate) fn head_or_empty(&self, scratch: &Scratch) -> Result<String, GitError> {
        Ok(revisions::resolve(self, "HEAD")?.unwrap_or_else(|| scratch.empty_tree.to_owned()))
    }

    /// A command that sees the user's refs and settings.
    pub(crate) fn git<'a>(&self, name: &'static str) -> Git<'a> {
        Git::new(&self.environment, &self.dir, name)
    }
}

// The environment may hold secrets.
impl fmt::Debug for Repository {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Repository").field("identity", &self.common_dir).finish_non_exhaustive()
    }
}
