//! Typed journals: a line that names the format, then one JSON line for each entry.

use std::marker::PhantomData;

use bstr::ByteSlice;
use fleet_protocol::Format;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Appender, Bus, BusError, Mark};

#[derive(PartialEq, Serialize, Deserialize)]
struct Header<'a> {
    format: &'a str,
    version: u32,
}

impl From<Format> for Header<'_> {
    fn from(format: Format) -> Self {
        Self { format: format.name, version: format.version }
    }
}

/// How many spare entries, or writes of them, any journal may have.
const SPARE_ENTRIES: usize = 50_000;
const SPARE_WRITES: usize = 2_000;

/// About how many entries can be read for the cost of fetching one write from NATS.
const ENTRIES_PER_WRITE: usize = 8;

/// The one writer of a journal of `T`s.
pub struct Journal<T> {
    appender: Box<dyn Appender>,
    format: Format,
    /// The header goes out with the first entries, to save a write.
    is_empty: bool,
    entries: usize,
    /// Those of an earlier writer count as one for each entry.
    writes: usize,
    kind: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// Claims a journal, and returns what it holds.
    pub async fn open(
        bus: &dyn Bus,
        name: &str,
        format: Format,
    ) -> Result<(Self, Vec<T>), BusError> {
        Self::open_after(bus, name, format, Vec::new()).await
    }

    /// As [`open`](Self::open), for one that is never rewritten and whose first entries have been read already.
    pub async fn open_after(
        bus: &dyn Bus,
        name: &str,
        format: Format,
        mut stored: Vec<T>,
    ) -> Result<(Self, Vec<T>), BusError> {
        let (appender, lines) = bus.claim_journal(name).await?;
        let mut tail = Tail::new(name, format);
        match lines.find_iter("\n").nth(stored.len()).filter(|_| !stored.is_empty()) {
            Some(end) => {
                tail.lines_read = stored.len() + 1;
                stored.extend(tail.decode(&lines[end + 1..])?)
            }
            None => stored = tail.decode(&lines)?,
        }
        let is_empty = lines.is_empty();
        let (entries, writes) = (stored.len(), stored.len());
        Ok((Self { appender, format, is_empty, entries, writes, kind: PhantomData }, stored))
    }

    /// Stores entries durably. After an error, open the journal afresh.
    pub async fn append(&mut self, entries: &[T]) -> Result<(), BusError> {
        if entries.is_empty() {
            return Ok(());
        }
        (self.entries, self.writes) = (self.entries + entries.len(), self.writes + 1);
        let header = std::mem::take(&mut self.is_empty).then_some(self.format);
        self.appender.append(lines_of(header, entries)).await
    }

    /// Whether the next writer would open it markedly sooner if it were rewritten as `needed` entries. A rewrite then
    /// costs less than the appends before it did.
    pub fn has_outgrown(&self, needed: usize) -> bool {
        let spare = self.entries.saturating_sub(needed);
        spare >= SPARE_ENTRIES + needed
            || spare.min(self.writes) >= SPARE_WRITES + needed / ENTRIES_PER_WRITE
    }

    /// Stores these entries instead of all the others, or changes nothing.
    pub async fn rewrite(&mut self, entries: &[T]) -> Result<(), BusError> {
        (self.is_empty, self.entries, self.writes) = (false, entries.len(), 0);
        self.appender.replace(lines_of(Some(self.format), entries)).await
    }
}

/// Stores a journal of one entry, unless one has that name already.
pub async fn write_once(
    bus: &dyn Bus,
    name: &str,
    format: Format,
    entry: &(impl Serialize + Sync),
) -> Result<(), BusError> {
    bus.create_journal(name, lines_of(Some(format), &[entry])).await
}

/// Reads a journal that someone else may be writing.
pub async fn read_journal<T: DeserializeOwned>(
    bus: &dyn Bus,
    name: &str,
    format: Format,
) -> Result<Vec<T>, BusError> {
    Tail::new(name, format).read(bus).await
}

/// Reads a journal bit by bit as it grows.
pub struct Tail {
    name: String,
    format: Format,
    mark: Mark,
    lines_read: usize,
}

impl Tail {
    /// Starts at the beginning.
    pub fn new(name: &str, format: Format) -> Self {
        Self { name: name.to_owned(), format, mark: Mark::default(), lines_read: 0 }
    }

    /// The entries since the last read.
    pub async fn read<T: DeserializeOwned>(&mut self, bus: &dyn Bus) -> Result<Vec<T>, BusError> {
        let lines;
        (lines, self.mark) = bus.journal_tail(&self.name, self.mark).await?;
        self.decode(&lines)
    }

    fn decode<T: DeserializeOwned>(&mut self, lines: &[u8]) -> Result<Vec<T>, BusError> {
        let mut entries = Vec::new();
        for text in lines.lines() {
            self.lines_read += 1;
            if self.lines_read > 1 {
                entries.push(serde_json::from_slice(text).map_err(|cause| BusError::Damaged {
                    name: self.name.clone(),
                    line: self.lines_read,
                    cause: cause.to_string(),
                })?);
            } else if serde_json::from_slice(text).ok() != Some(Header::from(self.format)) {
                return Err(BusError::Format { name: self.name.clone(), wanted: self.format });
            }
        }
        Ok(entries)
    }
}

fn lines_of<T: Serialize>(header: Option<Format>, entries: &[T]) -> Vec<u8> {
    fn add(lines: &mut Vec<u8>, entry: &impl Serialize) {
        serde_json::to_writer(&mut *lines, entry)
            .expect("entries have only string keys and UTF-8 paths");
        lines.push(b'\n');
    }
    let mut lines = Vec::new();
    header.iter().for_each(|format| add(&mut lines, &Header::from(*format)));
    entries.iter().for_each(|entry| add(&mut lines, entry));
    lines
}
