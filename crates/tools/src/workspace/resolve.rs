//! Follows a path from the root, one name at a time.
//!
//! cap-std alone would refuse absolute links that stay inside, and would let a link lead into `.git`. So links
//! are expanded here. Every open takes a single name in a folder that is already open and follows no link, so
//! changing the tree meanwhile can make a call fail but cannot lead it astray.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::{FileError, RegularFile, Workspace};
use crate::limits::{MAX_FOLDER_DEPTH, MAX_LINKS, MAX_PATH_BYTES};
use crate::page::show_path;

/// A folder or regular file inside the workspace.
pub(crate) struct Place {
    /// The path from the root, free of links and `..`. Empty for the root itself.
    pub(crate) path: PathBuf,
    /// The folder itself, or the one that holds the file.
    pub(crate) folder: Arc<Dir>,
    /// The folders above `folder`, root first.
    pub(crate) ancestors: Vec<Arc<Dir>>,
    /// Whether it is a file.
    pub(crate) is_file: bool,
}

impl Place {
    /// Opens the file here.
    pub(crate) fn open_file(&self) -> Result<RegularFile, FileError> {
        match self.path.file_name() {
            Some(name) if self.is_file => RegularFile::open(&self.folder, name, &self.path),
            _ => Err(FileError::Folder(show_path(&self.path))),
        }
    }

    fn enter(&mut self, name: &OsStr, folder: Dir) -> Result<(), FileError> {
        self.ancestors.push(std::mem::replace(&mut self.folder, Arc::new(folder)));
        self.path.push(name);
        if self.ancestors.len() > MAX_FOLDER_DEPTH { Err(FileError::PathTooLong) } else { Ok(()) }
    }

    fn leave(&mut self) -> Result<(), FileError> {
        self.folder = self.ancestors.pop().ok_or(FileError::Outside)?;
        self.path.pop();
        Ok(())
    }
}

/// Whether this is git's own folder, also on a file system that ignores case.
pub(crate) fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

impl Workspace {
    /// Finds what `path` names. Nothing outside the root is looked at, so a refusal says nothing about it.
    pub(crate) fn resolve(&self, path: &Path) -> Result<Place, FileError> {
        let asked = self.strip_root(path)?;
        if asked.as_os_str().len() > MAX_PATH_BYTES {
            return Err(FileError::PathTooLong);
        }
        let failed = |error| FileError::from_io(asked, &error);
        let mut place = self.root_place();
        let mut pending: Vec<OsString> = names_last_first(asked).collect();
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                place.leave()?;
                continue;
            }
            if is_git(&name) {
                return Err(FileError::GitFolder);
            }
            let depth = place.ancestors.len() + 1;
            let kind = match place.folder.symlink_metadata(&name) {
                Ok(metadata) => metadata.file_type(),
                Err(error) => {
                    return Err(refusal_ahead(&pending, depth).unwrap_or_else(|| failed(error)));
                }
            };
            if kind.is_symlink() {
                links += 1;
                if links > MAX_LINKS {
                    return Err(FileError::TooManyLinks(show_path(asked)));
                }
                let target = place.folder.read_link_contents(&name).map_err(failed)?;
                pending.extend(names_last_first(self.strip_root(&target)?));
                if target.has_root() {
                    place = self.root_place();
                }
            } else if kind.is_dir() {
                place.enter(&name, place.folder.open_dir_nofollow(&name).map_err(failed)?)?;
            } else if !pending.is_empty() {
                return Err(refusal_ahead(&pending, depth)
                    .unwrap_or_else(|| FileError::NotFound(show_path(asked))));
            } else if kind.is_file() {
                place.path.push(name);
                place.is_file = true;
            } else {
                return Err(FileError::Special(show_path(asked)));
            }
        }
        Ok(place)
    }

    fn root_place(&self) -> Place {
        Place {
            path: PathBuf::new(),
            folder: self.root.clone(),
            ancestors: Vec::new(),
            is_file: false,
        }
    }
}

fn names_last_first(path: &Path) -> impl Iterator<Item = OsString> {
    path.components()
        .rev()
        .filter(|part| *part != Component::CurDir)
        .map(|part| part.as_os_str().to_owned())
}

/// The refusal that the rest of a path would have met, had it not come to a dead end `depth` levels down.
fn refusal_ahead(pending: &[OsString], depth: usize) -> Option<FileError> {
    let step = |depth: usize, name: &OsString| match name {
        name if name == ".." => depth.checked_sub(1).ok_or(FileError::Outside),
        name if is_git(name) => Err(FileError::GitFolder),
        _ => Ok(depth + 1),
    };
    pending.iter().rev().try_fold(depth, step).err()
}
