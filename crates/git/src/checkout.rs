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
use crate::tree::{self, Entry};
use crate::{GitError, MAX_FILE_BYTES};

/// Makes every folder, then the files, then the symlinks, and never replaces anything.
/// That order is why nothing can be written through a symlink.
pub(crate) fn write(scratch: &Scratch, head: &str, into: &Path) -> Result<(), GitError> {
    let action = format!("check files out into {into:?}");
    let failed = could_not(&action);
    if fs::read_dir(into).map_err(&failed)?.next().is_some() {
        return Err(failed(ErrorKind::DirectoryNotEmpty.into()));
    }
    let place = |path| into.join(OsStr::from_bytes(path));

    let entries = tree::list(scratch, head, &["--long"])?;
    let wanted = entries
        .iter()
        .filter(|entry| tree::is_safe(&entry.path) && entry.size <= Some(MAX_FILE_BYTES));
    let (submodules, mut files): (Vec<_>, Vec<_>) =
        wanted.partition(|entry| entry.mode == Mode::Submodule);
    let parents = files.iter().chain(&submodules).flat_map(|entry| tree::folders(&entry.path));
    let folders: BTreeSet<_> =
        parents.chain(submodules.iter().map(|entry| entry.path.as_slice())).collect();
    for folder in folders {
        forgive_bad_name(fs::create_dir(place(folder))).map_err(&failed)?;
    }

    files.sort_by_key(|entry| entry.mode == Mode::Symlink);
    let requests: Vec<_> = files.iter().map(|entry| Request::Id(&entry.id)).collect();
    blobs::each(scratch, &requests, MAX_FILE_BYTES, |at, content| {
        forgive_bad_name(create(files[at], &place(&files[at].path), content)).map_err(&failed)
    })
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
