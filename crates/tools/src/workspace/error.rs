//! Why a path gave no text.

use std::io;
use std::path::Path;

use fleet_protocol::ToolOutput;

use crate::limits::{MAX_FOLDER_DEPTH, MAX_LINKS, MAX_PATH_BYTES};
use crate::page::show_path;
use crate::tool::failure;

/// Why a file could not be read. Paths are relative to the workspace's root, or absolute if outside it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    /// The path leaves the workspace. It is not repeated, since it may spell out the root.
    #[error("That path leads outside the workspace. Use a path relative to the workspace root.")]
    Outside,
    /// The path enters `.git`.
    #[error("Paths under .git cannot be read or written.")]
    GitFolder,
    /// Nothing has that path.
    #[error("{0} does not exist.")]
    NotFound(String),
    /// The path names a folder.
    #[error("{0} is a folder. Use Glob to list its files.")]
    Folder(String),
    /// The path names a FIFO, a device or a socket.
    #[error("{0} is not a regular file.")]
    Special(String),
    /// The file is not text.
    #[error("{0} is a binary file, so it cannot be read or searched as text.")]
    Binary(String),
    /// The file is too large to return whole.
    #[error("{path} is larger than {limit} bytes.")]
    TooLarge {
        /// The file.
        path: String,
        /// The largest size allowed.
        limit: u64,
    },
    /// The path is too long or too deep.
    #[error("A path can have at most {MAX_PATH_BYTES} bytes and {MAX_FOLDER_DEPTH} folders.")]
    PathTooLong,
    /// The path's symbolic links form a loop or too long a chain.
    #[error("{0} goes through more than {MAX_LINKS} symbolic links.")]
    TooManyLinks(String),
    /// The operating system refused.
    #[error("{path} could not be read: {kind}.")]
    Io {
        /// The file.
        path: String,
        /// What the system said.
        kind: io::ErrorKind,
    },
}

impl FileError {
    /// Whether a guard refused the path, as opposed to the read failing.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Outside | Self::GitFolder)
    }

    /// Names the path that an I/O error is about.
    pub(crate) fn from_io(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                Self::NotFound(show_path(path))
            }
            kind => Self::Io { path: show_path(path), kind },
        }
    }
}

impl From<FileError> for ToolOutput {
    fn from(error: FileError) -> Self {
        if error.is_denied() {
            Self::denied(error.to_string())
        } else {
            failure(&error.to_string())
        }
    }
}
