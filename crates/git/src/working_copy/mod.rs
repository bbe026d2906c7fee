//! An agent's folder, and the snapshots that let it carry on elsewhere.
//!
//! Once the agent has the folder, git never runs in it: this module reads and writes the files itself.

mod capture;
mod export;
mod folder;
mod format;
mod history;
mod index;
mod origin;
mod refs;
mod restore;
mod walk;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use bstr::BString;
use parking_lot::Mutex;
use tempfile::TempPath;

use self::folder::Folder;
use self::format::{Contents, Outline};
use self::history::GitFolder;
use self::index::{Index, Versions};
use self::origin::Origin;
use self::refs::Refs;
use crate::GitError;
use crate::cache::{Loan, Shelf};
use crate::error::{could_not, could_not_at};

/// A folder that an agent works in. Dropping this removes it.
pub struct WorkingCopy {
    folder: PathBuf,
    state: Mutex<State>,
    origin: Origin,
}

#[derive(Default)]
struct State {
    base: Versions,
    index: Index,
    kept: BTreeSet<BString>,
    /// The last refs whose objects could be packed.
    packed_refs: Option<Refs>,
    pack: Vec<u8>,
    /// The last snapshot or restore, or else the base.
    last: Outline,
    stored: Option<TempPath>,
}

impl WorkingCopy {
    pub(crate) fn new(
        shelf: Arc<Shelf>,
        base: Option<(Loan, String)>,
        folder: &Path,
    ) -> Result<Self, GitError> {
        let folder = claim(folder).map_err(could_not(&format!("make the folder {folder:?}")))?;
        let copy = Self { folder, state: Mutex::default(), origin: Origin { base, shelf } };
        if let Some(refs) = copy.origin.first_refs() {
            let root = copy.root()?;
            GitFolder::build(&copy.origin, &refs, b"", Some(&copy.folder))?.install(&root)?;
            let mut state = copy.state.lock();
            state.learn_base(&copy.origin, &root)?;
            state.last.refs = Some(refs.clone());
            state.packed_refs = Some(refs);
        }
        Ok(copy)
    }

    /// The folder's canonical path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// All that differs from the base, or `None` if nothing has changed since the last snapshot or restore.
    ///
    /// That is files, symlinks and empty folders, less ignored ones, and the refs and commits of `.git`.
    pub fn snapshot(&self) -> Result<Option<Vec<u8>>, GitError> {
        self.state.lock().capture(&self.origin, &self.root()?)
    }

    /// Has snapshots carry a file even if it is ignored.
    ///
    /// The path is absolute, or relative to the folder. One that leads outside it is passed over.
    pub fn keep(&self, path: &Path) {
        let path = self.folder.join(path);
        // A write through a symlink lands on its target.
        let path = path.canonicalize().unwrap_or(path);
        if let Ok(inside) = path.strip_prefix(&self.folder) {
            self.state.lock().kept.insert(inside.as_os_str().as_bytes().into());
        }
    }

    /// Makes the folder equal to a snapshot of the same base. Ignored files that it lacks are removed.
    pub fn restore(&self, snapshot: &[u8]) -> Result<(), GitError> {
        self.state.lock().restore(&self.origin, &self.folder, snapshot)
    }

    /// The last snapshot or restore, as a binary diff against the base for `git apply`.
    pub fn patch(&self) -> Result<Vec<u8>, GitError> {
        let stored = self.state.lock().stored.as_ref().map(fs::read).transpose();
        match stored.map_err(could_not("read the last snapshot"))? {
            Some(snapshot) => export::patch(&self.origin, &Contents::decode(&snapshot)?),
            None => Ok(Vec::new()),
        }
    }

    fn root(&self) -> Result<Folder, GitError> {
        Folder::open(&self.folder).map_err(could_not_at("open", self.folder.as_os_str().as_bytes()))
    }
}

fn claim(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    if fs::read_dir(folder)?.next().is_some() {
        return Err(ErrorKind::DirectoryNotEmpty.into());
    }
    folder.canonicalize()
}

fn parent_and_name(folder: &Path) -> io::Result<(Folder, &[u8])> {
    let (parent, name) = folder.parent().zip(folder.file_name()).ok_or(ErrorKind::InvalidInput)?;
    Ok((Folder::open(parent)?, name.as_bytes()))
}

/// Makes the folder anew if the agent removed it, or put something else in its place.
fn open_for_writing(folder: &Path) -> Result<Folder, GitError> {
    let opened = parent_and_name(folder).and_then(|(parent, name)| {
        folder::unless_gone(parent.writable_child(name))?
            .map_or_else(|| parent.remove(name).and_then(|()| parent.made_child(name)), Ok)
    });
    opened.map_err(could_not_at("open", folder.as_os_str().as_bytes()))
}

impl Drop for WorkingCopy {
    fn drop(&mut self) {
        parent_and_name(&self.folder).and_then(|(parent, name)| parent.remove(name)).ok();
    }
}

impl fmt::Debug for WorkingCopy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("WorkingCopy").field("folder", &self.folder).finish_non_exhaustive()
    }
}
