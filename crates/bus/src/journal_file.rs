//! A journal as a locked, append-only file that only its owner can read.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use tempfile::NamedTempFile;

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
        // Its writer may have replaced it between the opening and the locking.
        if file.metadata()?.ino() != fs::metadata(path)?.ino() {
            return Ok(None);
        }
        let mut lines = Vec::new();
        let stored = file.read_to_end(&mut lines)?;
        drop_torn_line(&mut lines);
        if lines.len() < stored {
            file.set_len(lines.len() as u64)?;
        }
        if stored == 0 {
            sync_folder_of(path)?;
        }
        Ok(Some((JournalFile { file: Arc::new(file), path: path.to_owned() }, lines)))
    })
    .await
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// A file beside `path` that is whole on disk, and has yet to get its name.
fn draft(path: &Path, lines: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = tempfile::Builder::new().append(true).tempfile_in(path.with_file_name(""))?;
    draft.write_all(lines)?;
    draft.as_file().sync_data().map(|()| draft)
}

pub(crate) async fn create(path: PathBuf, lines: Vec<u8>) -> Result<(), BusError> {
    on_disk(&path, move |path| match draft(path, &lines)?.persist_noclobber(path) {
        Err(taken) if taken.error.kind() != io::ErrorKind::AlreadyExists => Err(taken.error),
        _ => sync_folder_of(path),
    })
    .await
}

pub(crate) async fn read(path: PathBuf, from: u64) -> Result<Vec<u8>, BusError> {
    on_disk(&path, move |path| {
        let (mut lines, mut file) = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            file => (Vec::new(), file?),
        };
        file.seek(SeekFrom::Start(from))?;
        file.read_to_end(&mut lines)?;
        drop_torn_line(&mut lines);
        Ok(lines)
    })
    .await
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

    async fn replace(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        let replaced = on_disk(&self.path, move |path| {
            let draft = draft(path, &lines)?;
            draft.as_file().lock()?;
            let file = draft.persist(path)?;
            sync_folder_of(path).map(|()| file)
        });
        self.file = replaced.await?.into();
        Ok(())
    }
}

impl Drop for JournalFile {
    /// Closing is not enough: a child process that is being started shares the lock until it has started.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
