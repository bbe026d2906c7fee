//! Entries in order under their keys.
//!
//! Nothing here purges, and so neither is the object store used: a clustered 2.9 server that restarts replays the purge
//! of one subject as that of the whole stream.
//!
//! Such a server judges message ids, and the condition that a key is empty, on each replica, and once an entry is refused
//! there its replicas can come to number the rest differently, and lose some. So no message id is sent, that condition is
//! sent only where it is known to hold but for a race, and every reader copes with an entry that was stored twice.

use std::{
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_nats::{
    Client, HeaderMap,
    jetstream::{
        Context,
        context::PublishErrorKind,
        message::{PublishMessage, StreamMessage},
        response::Response,
        stream::{RawMessageError, RawMessageErrorKind, Stream},
    },
};
use bytes::Bytes;
use futures::{TryFutureExt, future::try_join_all};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use crate::BusError;

pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

/// How long a request is tried again. It outlasts the election of a new leader.
const PATIENCE: Duration = Duration::from_secs(20);

/// How long one try waits. A request that was sent to a leader as it died is never answered.
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(3);
const LEASE_ANSWER_TIME: Duration = Duration::from_secs(1);

/// Past this many entries, the rest of a key is read by so many readers side by side.
const SHORT_KEY: usize = 64;
const READERS: u64 = 64;

/// Marks an entry before which nothing of its key counts.
pub(super) const OPENING: &str = "Fleet-Opening";

/// The same on every try of one entry.
const ID: &str = "Fleet-Entry";

const ESCAPED_IN_SUBJECTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The streams of a fleet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shelf {
    Journals,
    Tickets,
    Mail,
    Leases,
    /// The large bodies of journals and tickets.
    Blobs,
    /// Those of everything else, which expire.
    Parcels,
}

impl Shelf {
    pub(super) const ALL: [Self; 6] =
        [Self::Journals, Self::Tickets, Self::Mail, Self::Leases, Self::Blobs, Self::Parcels];

    pub(super) fn name(self) -> &'static str {
        ["journals", "tickets", "mail", "leases", "blobs", "parcels"][self as usize]
    }
}

pub(super) struct Store {
    pub(super) client: Client,
    pub(super) context: Context,
    pub(super) prefix: String,
    /// In the order of [`Shelf::ALL`].
    pub(super) streams: Vec<Stream>,
}

pub(super) fn escaped(key: &str) -> impl Display {
    utf8_percent_encode(key, ESCAPED_IN_SUBJECTS)
}

pub(super) fn id_of(entry: &StreamMessage) -> Option<&str> {
    entry.headers.get(ID).map(|id| id.as_str())
}

pub(super) fn failed(cause: impl Display) -> BusError {
    BusError::Nats(cause.to_string())
}

async fn patiently<T, F: Future<Output = Result<T, BusError>>>(
    shelf: Shelf,
    attempt: impl Fn() -> F,
) -> Result<T, BusError> {
    let deadline = Instant::now() + PATIENCE;
    let answer_time = if shelf == Shelf::Leases { LEASE_ANSWER_TIME } else { ANSWER_TIME };
    loop {
        let answer = tokio::time::timeout(answer_time, attempt()).await;
        match answer.map_err(|_| failed("it gave no answer")).flatten() {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(RETRY_DELAY).await,
            done => return done,
        }
    }
}

fn found(got: Result<StreamMessage, RawMessageError>) -> Result<Option<StreamMessage>, BusError> {
    match got {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        got => got.map(Some).map_err(failed),
    }
}

impl Store {
    pub(super) fn stream(&self, shelf: Shelf) -> &Stream {
        &self.streams[shelf as usize]
    }

    pub(super) fn subject(&self, shelf: Shelf, key: &str) -> String {
        format!("{}.{}.{}", self.prefix, shelf.name(), escaped(key))
    }

    /// Stores an entry of any size and returns its sequence. With `after`, it does so only if that is the sequence of the
    /// key's last entry, or 0 for none, and otherwise returns `None`.
    pub(super) async fn put(
        &self,
        shelf: Shelf,
        key: &str,
        mut headers: HeaderMap,
        body: Bytes,
        after: Option<u64>,
    ) -> Result<Option<u64>, BusError> {
        let body = self.fit(shelf, &mut headers, body).await?;
        let stored = self.put_small(shelf, key, headers.clone(), body, after).await?;
        if stored.is_none() {
            self.drop_blob(shelf, &headers).await;
        }
        Ok(stored)
    }

    pub(super) async fn put_small(
        &self,
        shelf: Shelf,
        key: &str,
        mut headers: HeaderMap,
        body: Bytes,
        after: Option<u64>,
    ) -> Result<Option<u64>, BusError> {
        let (id, subject) = (Uuid::new_v4().to_string(), self.subject(shelf, key));
        headers.insert(ID, id.as_str());
        let mut message = PublishMessage::build().payload(body).headers(headers);
        if let Some(sequence) = after {
            message = message.expected_last_subject_sequence(sequence);
        }
        let was_tried = AtomicBool::new(false);
        let stored = patiently(shelf, || async {
            if was_tried.swap(true, Ordering::Relaxed)
                && after == Some(0)
                && Box::pin(self.last(shelf, key)).await?.is_some()
            {
                return Ok(None);
            }
            let sent = self.context.send_publish(subject.clone(), message.clone()).await;
            match sent.map_err(failed)?.await {
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
                stored => stored.map(|ack| Some(ack.sequence)).map_err(failed),
            }
        });
        if let Some(sequence) = stored.await? {
            return Ok(Some(sequence));
        }
        // What is in the way may be this entry's own earlier tries, whose answers were lost.
        let later = Box::pin(self.entries(shelf, key, after.unwrap_or(0))).await?;
        Ok(later.iter().rfind(|entry| id_of(entry) == Some(&id)).map(|entry| entry.sequence))
    }

    /// Only a stream's leader answers these two.
    pub(super) async fn last(
        &self,
        shelf: Shelf,
        key: &str,
    ) -> Result<Option<StreamMessage>, BusError> {
        let subject = self.subject(shelf, key);
        let ask = || self.stream(shelf).get_last_raw_message_by_subject(&subject);
        patiently(shelf, || async { found(ask().await) }).await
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
        patiently(shelf, || async { found(ask().await) }).await
    }

    /// A key's entries after a sequence. A search that finds nothing reads the rest of the stream, so none is made.
    pub(super) async fn entries(
        &self,
        shelf: Shelf,
        key: &str,
        after: u64,
    ) -> Result<Vec<StreamMessage>, BusError> {
        let Some(last) = self.last(shelf, key).await?.filter(|last| last.sequence > after) else {
            return Ok(Vec::new());
        };
        if last.headers.get(OPENING).is_some() {
            return Ok(vec![last]);
        }
        let (subject, end) = (self.subject(shelf, key), last.sequence);
        let mut entries = self.between(shelf, &subject, after, end, SHORT_KEY).await?;
        // A request for each entry in turn would keep a long ledger's next coordinator waiting.
        let start = entries.last().map_or(end, |entry| entry.sequence);
        let step = (end - start).div_ceil(READERS).max(1);
        let read =
            |from: u64| self.between(shelf, &subject, from, end.min(from + step), usize::MAX);
        let stretches = (start..end).step_by(step as usize).map(read);
        entries.extend(try_join_all(stretches).await?.into_iter().flatten());
        if entries.last().is_none_or(|entry| entry.sequence != end) {
            return Err(failed(format!("{key} went while it was read")));
        }
        let opening = entries.iter().rposition(|entry| entry.headers.get(OPENING).is_some());
        Ok(entries.split_off(opening.unwrap_or(0)))
    }

    async fn between(
        &self,
        shelf: Shelf,
        subject: &str,
        mut after: u64,
        up_to: u64,
        most: usize,
    ) -> Result<Vec<StreamMessage>, BusError> {
        let mut entries = Vec::new();
        while after < up_to
            && entries.len() < most
            && let Some(entry) = self.next(shelf, subject, after).await?
            && entry.sequence <= up_to
        {
            after = entry.sequence;
            entries.push(entry);
        }
        Ok(entries)
    }

    /// Asks that another replica answer from now on. A server that is alone refuses.
    pub(super) async fn change_leader(&self, shelf: Shelf) {
        let name = &self.stream(shelf).cached_info().config.name;
        let _ = self
            .client
            .request(format!("$JS.API.STREAM.LEADER.STEPDOWN.{name}"), Bytes::new())
            .await;
    }

    /// Removes a key's entries up to a sequence, oldest first, each before its blob.
    pub(super) async fn erase(&self, shelf: Shelf, key: &str, up_to: u64) -> Result<(), BusError> {
        let (mut after, subject) = (0, self.subject(shelf, key));
        let deletion =
            format!("STREAM.MSG.DELETE.{}", self.stream(shelf).cached_info().config.name);
        while after < up_to
            && let Some(entry) = self.next(shelf, &subject, after).await?
            && entry.sequence <= up_to
        {
            after = entry.sequence;
            // An error in the answer says that it has gone already.
            let which = json!({"seq": after, "no_erase": true});
            let _: Response<IgnoredAny> =
                patiently(shelf, || self.context.request(deletion.clone(), &which).map_err(failed))
                    .await?;
            self.drop_blob(shelf, &entry.headers).await;
        }
        Ok(())
    }
}
