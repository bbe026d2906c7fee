//! The folder that tools are confined to.

mod error;
mod file;
mod resolve;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;

pub use self::error::FileError;
pub(crate) use self::file::RegularFile;
pub(crate) use self::resolve::{Place, is_git};
use crate::limits::MAX_WHOLE_FILE_BYTES;
use crate::text::read_whole;

/// A folder, held open, outside which nothing can be read. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Workspace {
    root: Arc<Dir>,
    /// The root's absolute path as it was given, and without symbolic links.
    spellings: Arc<[PathBuf; 2]>,
    honour_ignore_files: bool,
}

impl Workspace {
    /// Opens `root`. With `honour_ignore_files`, Grep skips what `.gitignore` and `.ignore` files exclude.
    pub fn open(root: &Path, honour_ignore_files: bool) -> io::Result<Self> {
        let canonical = root.canonicalize()?;
        Ok(Self {
            root: Arc::new(Dir::open_ambient_dir(&canonical, cap_std::ambient_authority())?),
            spellings: Arc::new([std::path::absolute(root)?, canonical]),
            honour_ignore_files,
        })
    }

    /// A whole file of at most 8 MiB, as Read sees it: decoded, with CRLF turned into LF. Blocks.
    pub fn read_text(&self, path: &str) -> Result<String, FileError> {
        read_whole(self.resolve(Path::new(path))?.open_file()?, MAX_WHOLE_FILE_BYTES)
    }

    /// Whether Grep obeys ignore files.
    pub(crate) fn honours_ignore_files(&self) -> bool {
        self.honour_ignore_files
    }

    /// Takes the root off an absolute path, without touching the disk. A relative path stays as it is.
    pub(crate) fn strip_root<'a>(&self, path: &'a Path) -> Result<&'a Path, FileError> {
        if !path.has_root() {
            return Ok(path);
        }
        self.spellings
            .iter()
            .find_map(|root| path.strip_prefix(root).ok())
            .ok_or(FileError::Outside)
    }
}
