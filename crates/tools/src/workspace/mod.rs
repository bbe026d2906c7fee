//! The files that tools are confined to.

mod error;
mod file;
mod grant;
mod real_path;
mod replace;
mod resolve;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use cap_std::fs::Dir;

pub use self::error::FileError;
pub(crate) use self::file::RegularFile;
pub use self::real_path::resolve_path;
pub(crate) use self::replace::replace_file;
pub(crate) use self::resolve::{Destination, Place, is_git};
use crate::limits::MAX_WHOLE_FILE_BYTES;
use crate::text::read_whole;

type Hides = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// A folder, held open, outside which only what was granted can be reached. Cheap to clone.
#[derive(Clone)]
pub struct Workspace {
    root: Arc<Dir>,
    /// The root's absolute path as it was given, and without symbolic links.
    spellings: Arc<[PathBuf; 2]>,
    /// Resolved paths that can be reached too, with what is below them.
    grants: Arc<[PathBuf]>,
    hides: Option<Hides>,
    honour_ignore_files: bool,
}

impl Workspace {
    /// Opens `root`. With `honour_ignore_files`, Grep skips what `.gitignore` and `.ignore` files exclude.
    pub fn open(root: &Path, honour_ignore_files: bool) -> io::Result<Self> {
        let canonical = root.canonicalize()?;
        Ok(Self {
            root: Arc::new(Dir::open_ambient_dir(&canonical, cap_std::ambient_authority())?),
            spellings: Arc::new([std::path::absolute(root)?, canonical]),
            grants: Arc::default(),
            hides: None,
            honour_ignore_files,
        })
    }

    /// The root's canonical path.
    pub fn root(&self) -> &Path {
        &self.spellings[1]
    }

    /// This workspace, widened by these folders. As in the root, a `.git` below them stays closed.
    #[must_use]
    pub fn with_directories(&self, canonical_folders: &[PathBuf]) -> Self {
        let grants = self.grants.iter().chain(canonical_folders).cloned().collect();
        Self { grants, ..self.clone() }
    }

    /// This workspace, widened by one path from [`resolve_path`] and what is below it, less any further `.git`.
    ///
    /// The path may be missing, outside or under `.git`. One that can be reached anyway opens no other file.
    #[must_use]
    pub fn with_access_to(&self, resolved_path: &Path) -> Self {
        self.with_directories(&[resolved_path.to_owned()])
    }

    /// This workspace, where Grep and Glob also leave out the absolute paths that `hides` picks.
    #[must_use]
    pub fn hiding(&self, hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>) -> Self {
        let hides: Hides = match self.hides.clone() {
            Some(earlier) => Arc::new(move |path| earlier(path) || hides(path)),
            None => hides,
        };
        Self { hides: Some(hides), ..self.clone() }
    }

    /// A whole file of at most 8 MiB, as Read sees it: decoded, with CRLF turned into LF. Blocks.
    pub fn read_text(&self, path: &str) -> Result<String, FileError> {
        read_whole(self.resolve(Path::new(path))?.open_file()?, MAX_WHOLE_FILE_BYTES)
    }

    /// Whether Grep obeys ignore files.
    pub(crate) fn honours_ignore_files(&self) -> bool {
        self.honour_ignore_files
    }

    /// Whether walks leave out this very path.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        self.hides.as_ref().is_some_and(|hides| hides(&self.root().join(path)))
    }

    /// Whether walks leave out this path or a folder on the way to it from the root.
    pub(crate) fn hides_way_to(&self, path: &Path) -> bool {
        self.hides.is_some()
            && path
                .ancestors()
                .take_while(|step| !self.root().starts_with(step))
                .any(|step| self.hides(step))
    }

    /// Takes the root off an absolute path, without touching the disk. A relative path stays as it is.
    fn strip_root<'a>(&self, path: &'a Path) -> Result<&'a Path, FileError> {
        if !path.has_root() {
            return Ok(path);
        }
        self.spellings
            .iter()
            .find_map(|root| path.strip_prefix(root).ok())
            .ok_or(FileError::Outside)
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Workspace")
            .field("root", &self.root())
            .field("grants", &self.grants)
            .finish_non_exhaustive()
    }
}
