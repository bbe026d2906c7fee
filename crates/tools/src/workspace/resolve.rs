//! Follows a path from the root, one name at a time.
//!
//! cap-std alone would refuse absolute links that stay inside, and would let a link lead into `.git`. So links
//! are expanded here. Every open takes a single name in a folder that is already open and follows no link, so
//! changing the tree meanwhile can make a call fail but cannot lead it astray.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::{FileError, RegularFile, Workspace};
use crate::limits::{MAX_FOLDER_DEPTH, MAX_LINKS, MAX_PATH_BYTES};
use crate::page::show_path;

/// A folder or regular file that the workspace reaches.
pub(crate) struct Place {
    /// The path, free of links and `..`. From the root, for which it is empty, or absolute if outside it.
    pub(crate) path: PathBuf,
    /// The folder itself, or the one that holds the file.
    pub(crate) folder: Arc<Dir>,
    /// The folders above `folder` that the workspace reaches, outermost first.
    pub(crate) ancestors: Vec<Arc<Dir>>,
    /// Whether it is a file.
    pub(crate) is_file: bool,
}

/// Where a path leads, whether or not anything is there.
pub(crate) struct Destination {
    /// As far as the path exists.
    pub(crate) place: Place,
    /// The names that follow.
    pub(crate) missing: PathBuf,
}

impl Place {
    /// Opens the file here.
    pub(crate) fn open_file(&self) -> Result<RegularFile, FileError> {
        match self.path.file_name() {
            Some(name) if self.is_file => RegularFile::open(&self.folder, name, &self.path),
            _ => Err(FileError::Folder(show_path(&self.path))),
        }
    }

    pub(super) fn start(path: &Path, folder: Arc<Dir>) -> Destination {
        let place = Self { path: path.to_owned(), folder, ancestors: Vec::new(), is_file: false };
        Destination { place, missing: PathBuf::new() }
    }
}

impl Destination {
    /// Whether something is there.
    pub(crate) fn exists(&self) -> bool {
        self.missing.as_os_str().is_empty()
    }

    /// The whole path, in the form of [`Place::path`].
    pub(crate) fn path(&self) -> PathBuf {
        self.place.path.iter().chain(&self.missing).collect()
    }

    fn leave(&mut self) -> Result<(), FileError> {
        if !self.missing.pop() {
            self.place.folder = self.place.ancestors.pop().ok_or(FileError::Outside)?;
            self.place.path.pop();
        }
        Ok(())
    }
}

/// Whether this is git's own folder, also on a file system that ignores case.
pub(crate) fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

impl Workspace {
    /// Finds the file or folder that `path` names.
    pub(crate) fn resolve(&self, path: &Path) -> Result<Place, FileError> {
        let found = self.locate(path)?;
        if found.exists() {
            Ok(found.place)
        } else {
            Err(FileError::NotFound(show_path(&found.path())))
        }
    }

    /// Finds where `path` leads. With no grants nothing outside the root is looked at, so a refusal says nothing
    /// about it.
    pub(crate) fn locate(&self, path: &Path) -> Result<Destination, FileError> {
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(FileError::PathTooLong);
        }
        match self.follow_inside(path) {
            Err(error) if error.is_denied() && !self.grants.is_empty() => self.follow_granted(path),
            found => found,
        }
    }

    fn follow_inside(&self, path: &Path) -> Result<Destination, FileError> {
        let asked = self.strip_root(path)?;
        let mut found = self.at_root();
        let mut pending: Vec<OsString> = names_last_first(asked).collect();
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                found.leave()?;
            } else if is_git(&name) {
                return Err(FileError::GitFolder);
            } else if let Some(target) = self.step(&mut found, &name, pending.is_empty())? {
                links += 1;
                if links > MAX_LINKS {
                    return Err(FileError::TooManyLinks(show_path(asked)));
                }
                pending.extend(names_last_first(self.strip_root(&target)?));
                if target.has_root() {
                    found = self.at_root();
                }
            }
        }
        Ok(found)
    }

    /// Moves on by one name. If that is a link, stays put and gives its target.
    pub(super) fn step(
        &self,
        found: &mut Destination,
        name: &OsStr,
        is_last: bool,
    ) -> Result<Option<PathBuf>, FileError> {
        let path = found.path().join(name);
        // `resolve_path` cannot see a link whose whole path is too long for the system, so none may be followed.
        if self.root().join(&path).as_os_str().len() >= MAX_PATH_BYTES
            || path.iter().count() > MAX_FOLDER_DEPTH + 1
        {
            return Err(FileError::PathTooLong);
        }
        let failed = |error| FileError::from_io(&path, &error);
        let kind = match found.exists().then(|| found.place.folder.symlink_metadata(name)) {
            Some(Ok(metadata)) => Some(metadata.file_type()),
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
            Some(Err(_)) | None => None,
        };
        let place = &mut found.place;
        match kind {
            Some(kind) if kind.is_symlink() => {
                return place.folder.read_link_contents(name).map(Some).map_err(failed);
            }
            Some(kind) if kind.is_dir() => {
                let folder = Arc::new(place.folder.open_dir_nofollow(name).map_err(failed)?);
                place.ancestors.push(std::mem::replace(&mut place.folder, folder));
                place.path = path;
            }
            Some(kind) if is_last && kind.is_file() => (place.path, place.is_file) = (path, true),
            Some(_) if is_last => return Err(FileError::Special(show_path(&path))),
            Some(_) | None => found.missing.push(name),
        }
        Ok(None)
    }

    pub(super) fn at_root(&self) -> Destination {
        Place::start(Path::new(""), self.root.clone())
    }
}

pub(super) fn names_last_first(path: &Path) -> impl Iterator<Item = OsString> {
    path.components()
        .rev()
        .filter(|part| *part != Component::CurDir)
        .map(|part| part.as_os_str().to_owned())
}
