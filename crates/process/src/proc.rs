//! Linux's `/proc`, through one handle. In a container on FUSE, each path from the root costs a call to another process.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::fs::{CWD, Dir, Mode, OFlags, openat, readlinkat};

const READING: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

static PROC: LazyLock<Option<OwnedFd>> =
    LazyLock::new(|| openat(CWD, "/proc", READING, Mode::empty()).ok());

fn open(path: &str) -> Option<OwnedFd> {
    openat(PROC.as_ref()?, path, READING, Mode::empty()).ok()
}

pub(crate) fn read(path: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1_024);
    File::from(open(path)?).read_to_end(&mut bytes).ok().map(|_| bytes)
}

pub(crate) fn read_link(path: &str) -> Option<PathBuf> {
    let target = readlinkat(PROC.as_ref()?, path, Vec::new()).ok()?;
    Some(OsString::from_vec(target.into_bytes()).into())
}

/// The id of every process that can be seen from here.
pub fn process_ids() -> impl Iterator<Item = i32> {
    let entries =
        open(".").and_then(|folder| Dir::new(folder).ok()).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok())
}
