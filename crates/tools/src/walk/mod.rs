//! Visits the files below a folder, in no fixed order.
//!
//! The `ignore` crate's walker opens whole paths, which a link swapped in meanwhile could redirect. This one
//! opens each name in its parent's handle and follows no link.

mod crew;
mod gaps;
mod ignores;

use std::ffi::OsString;
use std::iter::{Chain, Fuse};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, vec};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirEntry, FileType, ReadDir};

use self::crew::{Jobs, work_through};
pub(crate) use self::gaps::Gaps;
use self::ignores::Ignores;
use crate::blocking::Cancel;
use crate::limits::{MAX_FOLDER_DEPTH, MAX_PATH_BYTES};
use crate::workspace::{FileError, Place, RegularFile, Workspace, is_git};

/// Folders are listed a piece at a time, so that a huge one is neither held in memory nor left to one thread.
const ENTRIES_PER_JOB: usize = 32;

/// How to walk.
pub(crate) struct Walk<'a> {
    /// Says what is hidden.
    pub(crate) workspace: &'a Workspace,
    /// Whether to skip what ignore files exclude.
    pub(crate) honour_ignore_files: bool,
    /// Whether to go into the folder with this path.
    pub(crate) enters: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Receives what could not be listed.
    pub(crate) gaps: &'a Gaps,
    /// Ends the walk early.
    pub(crate) cancel: &'a Cancel,
}

/// A regular file or a symbolic link that a walk came across.
pub(crate) struct Entry<'a> {
    /// Its path, in the form of [`Place::path`].
    pub(crate) path: PathBuf,
    /// Whether it is a link, which may lead anywhere.
    pub(crate) is_link: bool,
    name: OsString,
    folder: &'a Dir,
}

impl Entry<'_> {
    /// Opens it, if it is a regular file.
    pub(crate) fn open(&self) -> Result<RegularFile, FileError> {
        RegularFile::open(self.folder, &self.name, &self.path)
    }
}

struct Folder {
    handle: Arc<Dir>,
    path: PathBuf,
    depth: usize,
    ignores: Ignores,
}

/// The entries that were looked at first, and the rest.
type Listing = Chain<vec::IntoIter<io::Result<DirEntry>>, Fuse<ReadDir>>;

enum Job {
    Enter { parent: Arc<Folder>, name: OsString },
    Continue { folder: Arc<Folder>, listing: Listing },
}

impl Walk<'_> {
    /// Walks the folder at `start`. Each thread gets its own visitor from `new_visitor`.
    pub(crate) fn run<V: FnMut(Entry<'_>)>(
        &self,
        start: &Place,
        new_visitor: impl Fn() -> V + Sync,
    ) {
        if self.workspace.hides_way_to(&start.path) {
            return;
        }
        let mut ignores = Ignores::default();
        if self.honour_ignore_files {
            let paths: Vec<_> = start.path.ancestors().skip(1).collect();
            for (ancestor, path) in start.ancestors.iter().rev().zip(paths).rev() {
                ignores.load(ancestor, path);
            }
        }
        let folder = Folder {
            handle: start.folder.clone(),
            path: start.path.clone(),
            depth: start.path.iter().count(),
            ignores,
        };
        let Some((folder, listing)) = self.list(folder) else { return };
        work_through(Job::Continue { folder, listing }, || {
            let mut visit = new_visitor();
            move |job, jobs: &Jobs<Job>| {
                let opened = match job {
                    _ if self.cancel.is_set() => None,
                    Job::Enter { parent, name } => self.enter(&parent, name),
                    Job::Continue { folder, listing } => Some((folder, listing)),
                };
                if let Some((folder, listing)) = opened {
                    self.visit_some(&folder, listing, jobs, &mut visit);
                }
            }
        });
    }

    fn enter(&self, parent: &Folder, name: OsString) -> Option<(Arc<Folder>, Listing)> {
        let (path, depth) = (parent.path.join(&name), parent.depth + 1);
        if depth > MAX_FOLDER_DEPTH {
            self.gaps.add(&path, "nested too deeply");
            return None;
        }
        let handle = Arc::new(self.or_gap(&path, parent.handle.open_dir_nofollow(name))?);
        self.list(Folder { handle, path, depth, ignores: parent.ignores.clone() })
    }

    fn list(&self, mut folder: Folder) -> Option<(Arc<Folder>, Listing)> {
        let mut rest = self.or_gap(&folder.path, folder.handle.entries())?.fuse();
        let first = Vec::from_iter(rest.by_ref().take(ENTRIES_PER_JOB));
        // Most folders are small, and their listing saves trying to open each kind of ignore file.
        let is_rules = |entry: &DirEntry| Ignores::reads(&entry.file_name());
        if self.honour_ignore_files
            && (first.len() == ENTRIES_PER_JOB || first.iter().flatten().any(is_rules))
        {
            folder.ignores.load(&folder.handle, &folder.path);
        }
        Some((Arc::new(folder), first.into_iter().chain(rest)))
    }

    fn visit_some(
        &self,
        folder: &Arc<Folder>,
        mut listing: Listing,
        jobs: &Jobs<Job>,
        visit: &mut impl FnMut(Entry<'_>),
    ) {
        let entries: Vec<_> = listing
            .by_ref()
            .take(ENTRIES_PER_JOB)
            .map_while(|entry| self.or_gap(&folder.path, entry))
            .collect();
        if entries.len() == ENTRIES_PER_JOB {
            jobs.push(Job::Continue { folder: folder.clone(), listing });
        }
        for entry in entries {
            let name = entry.file_name();
            let path = folder.path.join(&name);
            if self.workspace.hides(&path) {
                continue;
            }
            let Some(kind) = self.or_gap(&path, file_type(&entry)) else { continue };
            if is_git(&name) || folder.ignores.exclude(&path, kind.is_dir()) {
                continue;
            }
            if path.as_os_str().len() > MAX_PATH_BYTES {
                self.gaps.add(&path, "path too long");
            } else if kind.is_file() || kind.is_symlink() {
                visit(Entry { path, is_link: kind.is_symlink(), name, folder: &folder.handle });
            } else if kind.is_dir() && (self.enters)(&path) {
                jobs.push(Job::Enter { parent: folder.clone(), name });
            }
        }
    }

    fn or_gap<T>(&self, path: &Path, result: io::Result<T>) -> Option<T> {
        result.inspect_err(|error| self.gaps.add(path, error.kind())).ok()
    }
}

/// Some file systems leave types out of their listings.
fn file_type(entry: &DirEntry) -> io::Result<FileType> {
    let listed = entry.file_type()?;
    if listed == FileType::unknown() { Ok(entry.metadata()?.file_type()) } else { Ok(listed) }
}

/// `path` as seen from `folder`, which holds it.
pub(crate) fn below<'a>(folder: &Path, path: &'a Path) -> &'a Path {
    if folder.as_os_str().is_empty() { path } else { path.strip_prefix(folder).unwrap_or(path) }
}
