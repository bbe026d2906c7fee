//! Opens a regular file, and nothing else.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions};

use super::FileError;
use crate::page::show_path;

/// An open regular file.
pub(crate) struct RegularFile {
    /// The open file.
    pub(crate) handle: File,
    /// Its size when it was opened.
    pub(crate) size: u64,
    /// Its path, as it is shown.
    pub(crate) path: PathBuf,
}

impl RegularFile {
    /// Opens the entry `name` of `folder`, known as `path`.
    ///
    /// The entry may have been swapped since the caller looked at it. So a link is not followed, a FIFO is not
    /// waited for, and the type that counts is the open handle's.
    pub(crate) fn open(folder: &Dir, name: &OsStr, path: &Path) -> Result<Self, FileError> {
        let failed = |error| FileError::from_io(path, &error);
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let handle = folder.open_with(name, &options).map_err(failed)?;
        let metadata = handle.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Err(FileError::Special(show_path(path)));
        }
        Ok(Self { handle, size: metadata.len(), path: path.to_owned() })
    }
}
