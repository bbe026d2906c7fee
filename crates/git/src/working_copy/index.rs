//! What each file held when it was last read, so that an unchanged one is not read again.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use bstr::BString;
use rustix::fs::Stat;
use sha2::{Digest, Sha256};

use super::folder::{Folder, Kind, unless_gone};

const SECOND: i128 = 1_000_000_000;

/// All that a snapshot knows of one path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) kind: Kind,
    pub(super) size: u64,
    digest: [u8; 32],
}

pub(super) type Versions = BTreeMap<BString, Version>;

/// `None` for a path that was removed.
pub(super) type Changes = BTreeMap<BString, Option<Version>>;

impl Version {
    pub(super) fn of(kind: Kind, content: &[u8]) -> Self {
        Self { kind, size: content.len() as u64, digest: Sha256::digest(content).into() }
    }

    fn read(kind: Kind, content: impl Read) -> io::Result<Self> {
        let (mut content, mut hasher, mut size) = (BufReader::new(content), Sha256::new(), 0);
        loop {
            let piece = content.fill_buf()?;
            let length = piece.len();
            if length == 0 {
                return Ok(Self { kind, size, digest: hasher.finalize().into() });
            }
            hasher.update(piece);
            size += length as u64;
            content.consume(length);
        }
    }
}

/// A file's status. Unlike the time of modification, no program can set the time of change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) kind: Kind,
    pub(super) size: u64,
    inode: u64,
    changed: i128,
}

impl Stamp {
    pub(super) fn of(facts: &Stat) -> Option<Self> {
        let kind = Kind::of(facts)?;
        let size = if kind == Kind::Folder { 0 } else { facts.st_size.unsigned_abs() };
        Some(Self { kind, size, inode: facts.st_ino, changed: time_of_change(facts) })
    }
}

fn time_of_change(facts: &Stat) -> i128 {
    i128::from(facts.st_ctime) * SECOND + i128::from(facts.st_ctime_nsec)
}

/// A time on the clock that stamps files, which lags the system's.
#[derive(Clone, Copy)]
pub(super) struct Moment(i128);

impl Moment {
    pub(super) fn now(private_folder: &Path) -> io::Result<Self> {
        Ok(Self(time_of_change(&rustix::fs::fstat(tempfile::tempfile_in(private_folder)?)?)))
    }

    /// Whether any later write must alter the stamp. Some file systems count whole seconds.
    fn is_after(self, stamp: &Stamp) -> bool {
        let margin = if stamp.changed % SECOND == 0 { 2 * SECOND } else { 0 };
        stamp.changed + margin < self.0
    }
}

#[derive(Default)]
pub(super) struct Index(HashMap<BString, (Stamp, Version)>);

impl Index {
    /// What is at `path`, given a stamp that was taken after `start`. `None` if it has gone since.
    pub(super) fn version(
        &mut self,
        root: &Folder,
        path: &BString,
        stamp: Stamp,
        start: Moment,
    ) -> io::Result<Option<Version>> {
        if let Some((_, version)) = self.0.get(path).filter(|(known, _)| *known == stamp) {
            return Ok(Some(*version));
        }
        let Some(content) = unless_gone(root.content(path, stamp.kind))? else { return Ok(None) };
        let version = Version::read(stamp.kind, content)?;
        if start.is_after(&stamp) {
            self.0.insert(path.clone(), (stamp, version));
        }
        Ok(Some(version))
    }

    /// Forgets the files that are gone.
    pub(super) fn narrow_to(&mut self, present: &BTreeMap<BString, Stamp>) {
        if self.0.len() > present.len() {
            self.0.retain(|path, _| present.contains_key(path));
        }
    }
}
