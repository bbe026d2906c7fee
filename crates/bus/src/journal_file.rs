//! A journal as a locked, append-only file that only its owner can read.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;

use crate::{Appender, BusError, JournalInfo, moment_of};

pub(crate) const ENDING: &str = ".jsonl";

pub(crate) struct JournalFile {
    file: Arc<File>,
    path: PathBuf,
}

/// Returns `None` if another writer has the file.
pub(crate) async fn claim(path: PathBuf) -> Result<Option<(JournalFile, Vec<u8>)>, BusError> {
    on_disk(&path, |path| {
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let mut lines = Vec::new();
        let stored = file.read_to_end(&mut lines)?;
        drop_torn_line(&mut lines);
        if lines.len() < stored {
            file.set_len(lines.len() as u64)?;
        }
        if let (0, Some(folder)) = (stored, path.parent()) {
            File::open(folder)?.sync_all()?;
        }
        Ok(Some((JournalFile { file: Arc::new(file), path: path.to_owned() }, lines)))
    })
    .await
}

pub(crate) async fn read(path: PathBuf) -> Result<Vec<u8>, BusError> {
    on_disk(&path, |path| match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        lines => lines,
    })
    .await
    .map(|mut lines| {
        drop_torn_line(&mut lines);
        lines
    })
}

pub(crate) async fn list(folder: PathBuf) -> Result<Vec<JournalInfo>, BusError> {
    // One that is removed while the folder is read is left out.
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(ENDING)?.to_owned();
        Some(JournalInfo { name, modified: moment_of(entry.metadata().ok()?.modified().ok()?) })
    };
    on_disk(&folder, move |folder| {
        Ok(fs::read_dir(folder)?.flatten().filter_map(describe).collect())
    })
    .await
}

pub(crate) async fn remove(path: PathBuf) -> Result<(), BusError> {
    on_disk(&path, |path| fs::remove_file(path)).await
}

/// A line with no end was never acknowledged, so nothing was done because of it.
fn drop_torn_line(lines: &mut Vec<u8>) {
    lines.truncate(lines.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
}

async fn on_disk<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, BusError> {
    let owned = path.to_owned();
    let done = tokio::task::spawn_blocking(move || work(&owned)).await;
    done.map_err(io::Error::from)
        .flatten()
        .map_err(|cause| BusError::Storage { path: path.to_owned(), cause })
}

#[async_trait]
impl Appender for JournalFile {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        let file = self.file.clone();
        on_disk(&self.path, move |_| {
            (&*file).write_all(&lines)?;
            file.sync_data()
        })
        .await
    }
}

impl Drop for JournalFile {
    /// Closing is not enough: a child process that is being started shares the lock until it has started.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
