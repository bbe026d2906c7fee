//! What is kept of a command's output: both ends in memory, and a longer start on disk.

use std::io;
use std::path::PathBuf;

use fleet_process::Ending;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;

use crate::limits::{MAX_OUTPUT_BYTES, MAX_SAVED_BYTES};
use crate::store;

/// A pipe's usual capacity.
const CHUNK_BYTES: usize = 64 * 1024;

/// One command's output so far, and how it ended.
#[derive(Clone, Default)]
pub(crate) struct Log {
    /// The first [`MAX_OUTPUT_BYTES`].
    head: Vec<u8>,
    /// At least the last [`MAX_OUTPUT_BYTES`], and at most twice that.
    tail: Vec<u8>,
    /// How many bytes the command has printed.
    pub(crate) total: u64,
    /// How many of the first bytes went to `path`.
    pub(crate) saved: u64,
    pub(crate) path: PathBuf,
    /// `None` while it runs.
    pub(crate) ending: Option<Result<Ending, String>>,
}

impl Log {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let room = MAX_OUTPUT_BYTES - self.head.len();
        self.head.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if self.tail.len() + bytes.len() > 2 * MAX_OUTPUT_BYTES {
            let keep = MAX_OUTPUT_BYTES.saturating_sub(bytes.len());
            self.tail.drain(..self.tail.len() - keep);
        }
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(2 * MAX_OUTPUT_BYTES)..]);
    }

    /// The end of the output, and the offset at which that starts.
    pub(crate) fn tail(&self) -> (u64, &[u8]) {
        (self.total - self.tail.len() as u64, &self.tail)
    }

    /// Leaves out a last character of which only a part has arrived.
    pub(crate) fn hold_back_partial_character(&mut self) {
        if self.ending.is_none()
            && let (None, length) = bstr::decode_last_utf8(&self.tail)
        {
            self.tail.truncate(self.tail.len() - length);
            self.total -= length as u64;
        }
    }

    /// Up to [`MAX_OUTPUT_BYTES`] from `offset`. Empty if that part was not kept.
    pub(crate) async fn read(&self, offset: u64) -> Vec<u8> {
        let from = |bytes: &[u8], start: u64| {
            bytes.get((offset - start) as usize..).unwrap_or_default().to_vec()
        };
        let (tail_start, tail) = self.tail();
        if offset >= tail_start {
            return from(tail, tail_start);
        }
        if (1..self.saved).contains(&offset) {
            let length = (self.saved - offset).min(MAX_OUTPUT_BYTES as u64) as usize;
            if let Ok(bytes) = store::read(self.path.clone(), offset, length).await {
                return bytes;
            }
        }
        from(&self.head, 0)
    }
}

/// Reads `output` to its end. A full or unwritable disk costs the saved copy, and not the command.
pub(crate) async fn record(
    mut output: impl AsyncRead + Unpin,
    log: &watch::Sender<Log>,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    let mut may_save = true;
    while output.read_buf(&mut chunk).await? > 0 {
        let mut newly_saved = 0;
        if may_save && let Some((path, bytes, is_first)) = unsaved(log, &chunk) {
            let length = bytes.len() as u64;
            may_save = store::append(path, bytes, is_first).await.is_ok();
            newly_saved = if may_save { length } else { 0 };
        }
        log.send_modify(|log| {
            log.push(&chunk);
            log.saved += newly_saved;
        });
        chunk.clear();
    }
    Ok(())
}

/// What to write for this chunk, where, and whether that starts the file. Output that fits one reply needs none.
fn unsaved(log: &watch::Sender<Log>, chunk: &[u8]) -> Option<(PathBuf, Vec<u8>, bool)> {
    let log = log.borrow();
    let room = MAX_SAVED_BYTES - log.saved as usize;
    if room == 0 || log.total + chunk.len() as u64 <= crate::excerpt::TEXT_BYTES as u64 {
        return None;
    }
    let is_first = log.saved == 0;
    let mut bytes = if is_first { [&log.head, chunk].concat() } else { chunk.to_vec() };
    bytes.truncate(room);
    Some((log.path.clone(), bytes, is_first))
}
