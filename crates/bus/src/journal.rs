//! Typed journals: a line that names the format, then one JSON line for each entry.

use std::marker::PhantomData;

use fleet_protocol::Format;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Appender, Bus, BusError};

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

/// The one writer of a journal of `T`s.
pub struct Journal<T> {
    appender: Box<dyn Appender>,
    /// Goes out with the first entries, to save a write.
    unwritten_header: Option<Header<'static>>,
    entries: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// Claims a journal, and returns what it holds.
    pub async fn open(
        bus: &dyn Bus,
        name: &str,
        format: Format,
    ) -> Result<(Self, Vec<T>), BusError> {
        let (appender, lines) = bus.claim_journal(name).await?;
        let unwritten_header = lines.is_empty().then(|| format.into());
        Ok((
            Self { appender, unwritten_header, entries: PhantomData },
            decode(&lines, name, format)?,
        ))
    }

    /// Stores entries durably. After an error, open the journal afresh.
    pub async fn append(&mut self, entries: &[T]) -> Result<(), BusError> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut lines = Vec::new();
        if let Some(header) = self.unwritten_header.take() {
            encode(&mut lines, &header);
        }
        for entry in entries {
            encode(&mut lines, entry);
        }
        self.appender.append(lines).await
    }
}

/// Reads a journal that someone else may be writing.
pub async fn read_journal<T: DeserializeOwned>(
    bus: &dyn Bus,
    name: &str,
    format: Format,
) -> Result<Vec<T>, BusError> {
    decode(&bus.journal_lines(name).await?, name, format)
}

fn encode(lines: &mut Vec<u8>, entry: &impl Serialize) {
    serde_json::to_writer(&mut *lines, entry)
        .expect("entries have only string keys and UTF-8 paths");
    lines.push(b'\n');
}

fn decode<T: DeserializeOwned>(
    lines: &[u8],
    name: &str,
    format: Format,
) -> Result<Vec<T>, BusError> {
    let mut lines = (1..).zip(bstr::ByteSlice::lines(lines));
    if lines
        .next()
        .is_some_and(|(_, line)| serde_json::from_slice(line).ok() != Some(Header::from(format)))
    {
        return Err(BusError::Format { name: name.to_owned(), wanted: format });
    }
    let damaged = |line, cause: serde_json::Error| BusError::Damaged {
        name: name.to_owned(),
        line,
        cause: cause.to_string(),
    };
    lines
        .map(|(line, text)| serde_json::from_slice(text).map_err(|cause| damaged(line, cause)))
        .collect()
}
