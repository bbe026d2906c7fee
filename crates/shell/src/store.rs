//! Long output on disk, in a fixed number of files of limited size.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use crate::limits::MAX_SAVED_FILES;

const ID_PREFIX: &str = "bash_";
const EXTENSION: &str = ".log";

/// A name for a command and its file. It is random, so one from before a restart means nothing else after it.
pub(crate) fn new_id() -> String {
    format!("{ID_PREFIX}{:.12}", Uuid::new_v4().simple().to_string())
}

/// Where the output of this command is saved, if it comes to that.
pub(crate) fn path_for(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{id}{EXTENSION}"))
}

/// Adds to a file, which the first write creates. None is held open, so a dropped one frees its space at once.
pub(crate) async fn append(path: PathBuf, bytes: Vec<u8>, is_first: bool) -> io::Result<()> {
    let open =
        move || if is_first { create(&path) } else { OpenOptions::new().append(true).open(path) };
    spawn_blocking(move || open()?.write_all(&bytes)).await?
}

/// Exactly `length` bytes from `offset`.
pub(crate) async fn read(path: PathBuf, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    spawn_blocking(move || {
        let mut bytes = vec![0; length];
        fs::File::open(path)?.read_exact_at(&mut bytes, offset).map(|()| bytes)
    })
    .await?
}

fn create(path: &Path) -> io::Result<fs::File> {
    // Otherwise two commands could both take the last place.
    static CREATING: Mutex<()> = Mutex::new(());
    let _turn = CREATING.lock();
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    drop_oldest(folder)?;
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Goes by the folder and not by a list in memory, so that the files of earlier runs count.
fn drop_oldest(folder: &Path) -> io::Result<()> {
    let is_ours = |name: &str| name.starts_with(ID_PREFIX) && name.ends_with(EXTENSION);
    let mut files: Vec<_> = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    files.sort();
    for (_, path) in files.iter().rev().skip(MAX_SAVED_FILES - 1) {
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
