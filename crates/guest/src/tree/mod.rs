//! One side's copy of a folder, and what it held when both sides last agreed. Everything here blocks.
//!
//! No symbolic link is ever followed, so neither side's files can lead the other's out of the folder.

mod change;
mod events;
mod held;
mod scan;
mod selection;
mod store;
mod watch;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io::{self, Read, Write},
    path::Path,
};

use cap_std::fs::Dir;

use self::selection::IgnoreFiles;
pub use self::{
    change::{Change, Content, Kind, Version},
    held::held_files,
    scan::Stamp,
    selection::{IGNORE_FILE, Selection},
    watch::Watch,
};

/// The largest file that is copied, in either direction.
pub const MAX_FILE_BYTES: u64 = 128 << 20;
/// The most files, links and folders in one copy.
pub const MAX_ENTRIES: usize = 300_000;

/// One side's copy of a folder.
pub struct Tree {
    root: Dir,
    /// By relative path. A folder sorts before what it holds.
    known: BTreeMap<OsString, Known>,
    ignore_files: IgnoreFiles,
    /// The files that could not be sent at the last look, so that each is named once.
    left_out: Vec<OsString>,
    scans: u64,
}

struct Known {
    version: Version,
    closed: u8,
    /// While the file has this, it need not be read.
    stamp: Option<Stamp>,
    /// The last scan that found it.
    seen_by: u64,
}

impl Known {
    /// One that has yet to be looked at. However closed it then is, that is no news.
    fn unseen(version: Version) -> Self {
        Self { version, closed: 0o077, stamp: None, seen_by: 0 }
    }

    fn of(content: &Content, stamp: Option<Stamp>) -> Self {
        Self { version: content.version(), closed: content.closed, stamp, seen_by: 0 }
    }
}

impl Tree {
    /// A folder of which the other side has nothing yet.
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        let (known, ignore_files, left_out) = Default::default();
        Ok(Self { root, known, ignore_files, left_out, scans: 0 })
    }

    /// Takes it that the other side has these versions, and nothing else.
    pub fn know(&mut self, versions: Vec<(OsString, Version)>) {
        let unstamped = |(path, version)| (path, Known::unseen(version));
        self.known = versions.into_iter().map(unstamped).collect();
    }

    /// All that both sides have agreed on.
    pub fn versions(&self) -> Vec<(OsString, Version)> {
        self.known.iter().map(|(path, known)| (path.clone(), known.version)).collect()
    }

    /// What both sides have agreed on for one path.
    pub fn version(&self, path: &OsStr) -> Option<Version> {
        self.known.get(path).map(|known| known.version)
    }

    /// Takes it that both sides now have this version, or that neither has the path.
    pub fn agree(&mut self, path: &OsStr, version: Option<Version>) {
        match version {
            Some(version) => self.known.insert(path.to_owned(), Known::unseen(version)),
            None => self.known.remove(path),
        };
    }

    /// Applies all of the other side's changes, whatever is here. That side must be trusted.
    pub fn take_changes(&mut self, input: &mut impl Read) -> io::Result<()> {
        while let Some(change) = Change::read(input, u64::MAX)? {
            if let Change::Set(path, content) = change {
                self.force(&path, content.as_ref()).map_err(|error| {
                    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
                })?;
            }
        }
        Ok(())
    }

    /// Sends all that has changed, and returns the paths that it has newly had to leave out.
    pub fn send_changes(
        &mut self,
        selection: &Selection,
        output: &mut impl Write,
    ) -> io::Result<Vec<OsString>> {
        let sent = self.compare(selection, &mut |change| change.write(output));
        // The other side is told of a failure, so that it does not take the silence for a dead container.
        Change::write_end(sent.as_ref().err(), output)?;
        output.flush()?;
        sent
    }
}
