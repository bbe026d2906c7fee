//! Entries of any size, in order under their keys.

use std::{fmt::Display, time::Duration};

use async_nats::{
    Client, HeaderMap,
    jetstream::{
        Context,
        context::PublishErrorKind,
        message::{PublishMessage, StreamMessage},
        object_store::ObjectStore,
        stream::{RawMessageError, RawMessageErrorKind, Stream},
    },
};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::{io::AsyncReadExt, time::Instant};
use uuid::Uuid;

use crate::BusError;

pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

/// How long a request is tried again. It outlasts the election of a new leader.
const PATIENCE: Duration = Duration::from_secs(15);

/// The server's limit on a message counts its headers too.
const HEADER_ROOM: usize = 4_096;

/// Marks an entry before which nothing of its key counts.
pub(super) const OPENING: &str = "Fleet-Opening";

const BLOB: &str = "Fleet-Blob";
const ESCAPED_IN_SUBJECTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The streams of a fleet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shelf {
    Journals,
    Tickets,
    Mail,
    Leases,
}

impl Shelf {
    pub(super) const ALL: [Self; 4] = [Self::Journals, Self::Tickets, Self::Mail, Self::Leases];

    pub(super) fn name(self) -> &'static str {
        ["journals", "tickets", "mail", "leases"][self as usize]
    }
}

pub(super) struct Store {
    pub(super) client: Client,
    pub(super) context: Context,
    pub(super) prefix: String,
    /// In the order of [`Shelf::ALL`].
    pub(super) streams: Vec<Stream>,
    pub(super) lasting_blobs: ObjectStore,
    pub(super) passing_blobs: ObjectStore,
}

pub(super) fn escaped(key: &str) -> impl Display {
    utf8_percent_encode(key, ESCAPED_IN_SUBJECTS)
}

pub(super) fn failed(cause: impl Display) -> BusError {
    BusError::Nats(cause.to_string())
}

async fn patiently<T, E: Display, F: Future<Output = Result<T, E>>>(
    attempt: impl Fn() -> F,
) -> Result<T, BusError> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await.map_err(failed) {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(RETRY_DELAY).await,
            done => return done,
        }
    }
}

fn found(
    got: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, RawMessageError> {
    match got {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        got => got.map(Some),
    }
}

impl Store {
    pub(super) fn stream(&self, shelf: Shelf) -> &Stream {
        &self.streams[shelf as usize]
    }

    pub(super) fn subject(&self, shelf: Shelf, key: &str) -> String {
        format!("{}.{}.{}", self.prefix, shelf.name(), escaped(key))
    }

    fn blobs(&self, shelf: Shelf) -> &ObjectStore {
        if matches!(shelf, Shelf::Journals | Shelf::Tickets) {
            &self.lasting_blobs
        } else {
            &self.passing_blobs
        }
    }

    /// What to send for a body. One past the server's payload limit is stored as a blob, which the headers then name.
    pub(super) async fn fit(
        &self,
        shelf: Shelf,
        headers: &mut HeaderMap,
        body: Bytes,
    ) -> Result<Bytes, BusError> {
        if body.len() + HEADER_ROOM <= self.client.max_payload() {
            return Ok(body);
        }
        let name = Uuid::new_v4().to_string();
        Box::pin(patiently(|| async {
            self.blobs(shelf).put(name.as_str(), &mut &body[..]).await
        }))
        .await?;
        headers.insert(BLOB, name);
        Ok(Bytes::new())
    }

    /// Stores an entry and returns its sequence. With `after`, it does so only if that is the sequence of the key's last
    /// entry, or 0 for none, and otherwise returns `None`.
    pub(super) async fn put(
        &self,
        shelf: Shelf,
        key: &str,
        mut headers: HeaderMap,
        body: Bytes,
        after: Option<u64>,
    ) -> Result<Option<u64>, BusError> {
        let (id, body) = (Uuid::new_v4().to_string(), self.fit(shelf, &mut headers, body).await?);
        // A timeout leaves it unknown whether the entry was stored. The id makes a second try harmless.
        let mut message =
            PublishMessage::build().payload(body).headers(headers.clone()).message_id(&id);
        if let Some(sequence) = after {
            message = message.expected_last_subject_sequence(sequence);
        }
        let stored = patiently(|| async {
            match self.context.send_publish(self.subject(shelf, key), message.clone()).await?.await
            {
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
                stored => stored.map(|ack| Some(ack.sequence)),
            }
        });
        let stored = stored.await?;
        if stored.is_none() {
            self.drop_blob(shelf, &headers).await;
        }
        Ok(stored)
    }

    /// Only a stream's leader answers these two, so they are never behind.
    pub(super) async fn last(
        &self,
        shelf: Shelf,
        key: &str,
    ) -> Result<Option<StreamMessage>, BusError> {
        patiently(|| async {
            found(
                self.stream(shelf).get_last_raw_message_by_subject(&self.subject(shelf, key)).await,
            )
        })
        .await
    }

    pub(super) async fn next(
        &self,
        shelf: Shelf,
        subject: &str,
        after: u64,
    ) -> Result<Option<StreamMessage>, BusError> {
        let ask = || {
            self.stream(shelf)
                .raw_message_builder()
                .next_by_subject(subject)
                .sequence(after + 1)
                .send()
        };
        patiently(|| async { found(ask().await) }).await
    }

    /// A key's entries after a sequence. A search that finds nothing reads the rest of the stream, so none is made.
    pub(super) async fn entries(
        &self,
        shelf: Shelf,
        key: &str,
        mut after: u64,
    ) -> Result<Vec<StreamMessage>, BusError> {
        let (mut entries, subject) = (Vec::new(), self.subject(shelf, key));
        let Some(last) = self.last(shelf, key).await? else { return Ok(entries) };
        if after < last.sequence && last.headers.get(OPENING).is_some() {
            return Ok(vec![last]);
        }
        while after < last.sequence
            && let Some(entry) = self.next(shelf, &subject, after).await?
        {
            after = entry.sequence;
            if entry.headers.get(OPENING).is_some() {
                entries.clear();
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    /// An entry's body, wherever it is.
    pub(super) async fn body(
        &self,
        shelf: Shelf,
        headers: &HeaderMap,
        payload: &Bytes,
    ) -> Result<Bytes, BusError> {
        let Some(name) = headers.get(BLOB) else { return Ok(payload.clone()) };
        let read = || async {
            let mut body = Vec::new();
            self.blobs(shelf)
                .get(name.as_str())
                .await
                .map_err(failed)?
                .read_to_end(&mut body)
                .await
                .map_err(failed)?;
            Ok::<_, BusError>(body.into())
        };
        Box::pin(patiently(read)).await
    }

    /// One that is left behind wastes room and nothing more.
    pub(super) async fn drop_blob(&self, shelf: Shelf, headers: &HeaderMap) {
        if let Some(name) = headers.get(BLOB) {
            let _ = self.blobs(shelf).delete(name.as_str()).await;
        }
    }

    /// Removes a key's entries before a sequence, and then their blobs, so that no entry is ever left without its body.
    pub(super) async fn erase(&self, shelf: Shelf, key: &str, before: u64) -> Result<(), BusError> {
        let (mut after, mut headers, subject) = (0, Vec::new(), self.subject(shelf, key));
        while let Some(entry) = self.next(shelf, &subject, after).await?
            && entry.sequence < before
        {
            after = entry.sequence;
            headers.extend(Some(entry.headers).filter(|headers| headers.get(BLOB).is_some()));
        }
        if after > 0 {
            let purge = || self.stream(shelf).purge().filter(&subject).sequence(after + 1);
            patiently(|| purge().into_future()).await?;
        }
        for headers in &headers {
            self.drop_blob(shelf, headers).await;
        }
        Ok(())
    }
}
