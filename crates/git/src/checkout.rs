//! Writes a tree's files into a folder, trusting none of their names.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use fleet_diff::Mode;

use crate::blobs::{self, Request};
use crate::error::could_not;
use crate::scratch::Scratch;
use crate::threads::in_shares;
use crate::tree::{self, Entry};
use crate::{GitError, MAX_FILE_BYTES};

/// Makes every folder, then the files, then the symlinks, and never replaces anything.
/// That order is why nothing can be written through a symlink.
pub(crate) fn write(
    scratch: &Scratch,
    head: &str,
    into: &Path,
    stop: &(dyn Fn() -> bool + Sync),
) -> Result<(), GitError> {
    let action = format!("check files out into {into:?}");
    let failed = could_not(&action);
    if fs::read_dir(into).map_err(&failed)?.next().is_some() {
        return Err(failed(ErrorKind::DirectoryNotEmpty.into()));
    }

    let entries = tree::list(scratch, head)?;
    let wanted = entries.iter().filter(|entry| tree::is_safe(&entry.path));
    let (submodules, files): (Vec<_>, Vec<_>) =
        wanted.partition(|entry| entry.mode == Mode::Submodule);
    let parents = files.iter().chain(&submodules).flat_map(|entry| tree::folders(&entry.path));
    let folders: BTreeSet<_> =
        parents.chain(submodules.iter().map(|entry| entry.path.as_slice())).collect();
    for folder in folders {
        forgive_bad_name(fs::create_dir(into.join(OsStr::from_bytes(folder)))).map_err(&failed)?;
    }

    let write_all = |entries: &[&Entry]| {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.as_str()).collect();
        let (small, requests): (Vec<&Entry>, Vec<_>) =
            (entries.iter().zip(blobs::sizes(scratch, &ids)?))
                .filter(|(_, size)| *size <= MAX_FILE_BYTES)
                .map(|(entry, _)| (*entry, Request::Id(&entry.id)))
                .unzip();
        blobs::each(scratch, &requests, MAX_FILE_BYTES, |at, content| {
            if stop() {
                return Err(GitError::Stopped);
            }
            let path = into.join(OsStr::from_bytes(&small[at].path));
            forgive_bad_name(create(small[at], &path, content)).map_err(could_not(&action))
        })
    };
    let (links, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|entry| entry.mode == Mode::Symlink);
    in_shares(&files, blobs::FEWEST_PER_PROCESS, write_all)
        .into_iter()
        .collect::<Result<(), _>>()?;
    write_all(&links)
}

fn create(entry: &Entry, path: &Path, content: &[u8]) -> io::Result<()> {
    if entry.mode == Mode::Symlink {
        return symlink(OsStr::from_bytes(content), path);
    }
    let permissions = if entry.mode == Mode::Executable { 0o755 } else { 0o644 };
    OpenOptions::new().write(true).create_new(true).mode(permissions).open(path)?.write_all(content)
}

/// A name that is taken, too long or otherwise impossible costs that entry, not the checkout.
fn forgive_bad_name(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| match error.kind() {
        ErrorKind::AlreadyExists
        | ErrorKind::InvalidFilename
        | ErrorKind::InvalidInput
        | ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}
