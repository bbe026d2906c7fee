//! A journal as a subject. Each entry names its writer and must follow that writer's last, so a claim fences whoever wrote
//! before it. Claiming and letting go are entries with no lines.
//!
//! Each also says how many bytes came before it. So a store that has lost one gives an error and never a shorter ledger.

use std::sync::Arc;

use async_nats::{HeaderMap, jetstream::message::StreamMessage};
use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;

use super::{
    Node, lease,
    store::{OPENING, Shelf, Store, failed},
};
use crate::{Appender, BusError, JournalInfo, Mark, moment_of};

const WRITER: &str = "Fleet-Writer";
const OFFSET: &str = "Fleet-Offset";

/// How often a journal is read before an error counts. Its writer may be replacing it meanwhile, and what one replica
/// has lost another may have.
const READINGS: usize = 6;

pub(super) struct Claim {
    node: Arc<Node>,
    name: String,
    /// Where it ends, once it is claimed.
    end: Option<Mark>,
}

fn header(name: &'static str, value: impl ToString) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(name, value.to_string());
    headers
}

/// The lease under which a journal is claimed, if this is its last entry.
pub(super) fn writer_of(entry: &StreamMessage) -> Option<&str> {
    entry.headers.get(WRITER).map(|writer| writer.as_str())
}

pub(super) async fn claim(node: &Arc<Node>, name: &str) -> Result<(Claim, Vec<u8>), BusError> {
    let busy = || BusError::Busy(name.to_owned());
    if !node.claims.lock().insert(name.to_owned()) {
        return Err(busy());
    }
    let mut claim = Claim { node: node.clone(), name: name.to_owned(), end: None };
    loop {
        let last = node.store.last(Shelf::Journals, name).await?;
        let writer = last.as_ref().and_then(writer_of);
        if let Some(other) = writer.filter(|writer| *writer != node.lease.holder)
            && lease::is_held(&node.store, other).await?
        {
            return Err(busy());
        }
        // It is read first, so that the claim can say how long it is, and fails if it has grown since.
        let (lines, end) = match &last {
            Some(_) => tail(&node.store, name, Mark::default()).await?,
            None => Default::default(),
        };
        if end.sequence == last.map_or(0, |last| last.sequence)
            && let Some(sequence) =
                claim.put(header(OFFSET, end.bytes), Bytes::new(), end.sequence).await?
        {
            claim.end = Some(Mark { sequence, ..end });
            return Ok((claim, lines));
        }
    }
}

pub(super) async fn create(node: &Node, name: &str, lines: Vec<u8>) -> Result<(), BusError> {
    node.lease.check()?;
    if node.store.last(Shelf::Journals, name).await?.is_some() {
        return Ok(());
    }
    node.store.put(Shelf::Journals, name, header(OPENING, 1), lines.into(), Some(0)).await.map(drop)
}

/// It is emptied first, so that a removal that is cut short leaves nothing half there.
pub(super) async fn remove(node: &Arc<Node>, name: &str) -> Result<(), BusError> {
    if node.store.last(Shelf::Journals, name).await?.is_none() {
        return Ok(());
    }
    let (mut claim, _) = claim(node, name).await?;
    let emptied = claim.follow_last(header(OPENING, 1), 0, Vec::new()).await?;
    node.store.erase(Shelf::Journals, name, emptied).await.inspect(|()| claim.end = None)
}

impl Claim {
    async fn follow_last(
        &mut self,
        headers: HeaderMap,
        offset: u64,
        lines: Vec<u8>,
    ) -> Result<u64, BusError> {
        let bytes = offset + lines.len() as u64;
        let stored = self.put(headers, lines.into(), self.end.unwrap_or_default().sequence).await?;
        let sequence = stored.ok_or_else(|| BusError::Busy(self.name.clone()))?;
        self.end = Some(Mark { sequence, bytes });
        Ok(sequence)
    }

    /// The lease is checked afterwards too, so that a process that was frozen meanwhile does not act on its entry.
    async fn put(
        &self,
        mut headers: HeaderMap,
        lines: Bytes,
        after: u64,
    ) -> Result<Option<u64>, BusError> {
        let Node { store, lease, .. } = &*self.node;
        lease.check()?;
        headers.insert(WRITER, lease.holder.as_str());
        let storing = store.put(Shelf::Journals, &self.name, headers, lines, Some(after));
        let stored = lease.lost.run_until_cancelled(storing).await;
        lease.check().and(stored.ok_or(BusError::LeaseLost))?
    }
}

#[async_trait]
impl Appender for Claim {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        let offset = self.end.unwrap_or_default().bytes;
        self.follow_last(header(OFFSET, offset), offset, lines).await.map(drop)
    }

    /// What could not be erased is passed over by readers, and goes with the next replacement.
    async fn replace(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        let last = self.end.unwrap_or_default().sequence;
        self.follow_last(header(OPENING, 1), 0, lines).await?;
        let (node, name) = (self.node.clone(), self.name.clone());
        self.node.errand(async move {
            let _ = node.store.erase(Shelf::Journals, &name, last).await;
        });
        Ok(())
    }
}

impl Drop for Claim {
    /// If this entry is lost, the journal is free when the lease ends.
    fn drop(&mut self) {
        self.node.claims.lock().remove(&self.name);
        if let Some(Mark { sequence, bytes }) = self.end {
            let (node, name) = (self.node.clone(), std::mem::take(&mut self.name));
            self.node.errand(async move {
                let (headers, after) = (header(OFFSET, bytes), Some(sequence));
                let _ = node.store.put(Shelf::Journals, &name, headers, Bytes::new(), after).await;
            });
        }
    }
}

pub(super) async fn tail(
    store: &Store,
    name: &str,
    mark: Mark,
) -> Result<(Vec<u8>, Mark), BusError> {
    for reading in 1..READINGS {
        match read(store, name, mark).await {
            Ok(read) => return Ok(read),
            Err(BusError::Damaged { .. }) if reading > 1 => {
                store.change_leader(Shelf::Journals).await
            }
            Err(_) => {}
        }
    }
    read(store, name, mark).await
}

async fn read(store: &Store, name: &str, mut mark: Mark) -> Result<(Vec<u8>, Mark), BusError> {
    let mut lines = Vec::new();
    for entry in store.entries(Shelf::Journals, name, mark.sequence).await? {
        let offset = entry.headers.get(OFFSET).and_then(|it| it.as_str().parse().ok()).unwrap_or(0);
        mark.sequence = entry.sequence;
        if offset > mark.bytes {
            let line = lines.iter().filter(|byte| **byte == b'\n').count() + 1;
            let cause = format!("NATS has lost {} bytes of it", offset - mark.bytes);
            return Err(BusError::Damaged { name: name.to_owned(), line, cause });
        }
        // A 2.9 cluster can let two entries follow the same one: two tries, or a writer's without a lease and its heir's.
        if offset == mark.bytes {
            let body = store.body(Shelf::Journals, &entry.headers, &entry.payload).await?;
            mark.bytes += body.len() as u64;
            lines.extend(body);
        }
    }
    Ok((lines, mark))
}

pub(super) async fn list(store: &Store) -> Result<Vec<JournalInfo>, BusError> {
    let start = store.subject(Shelf::Journals, "");
    let subjects = store
        .stream(Shelf::Journals)
        .info_with_subjects(format!("{start}*"))
        .await
        .map_err(failed)?;
    let mut journals = Vec::new();
    for (subject, _) in subjects.try_collect::<Vec<_>>().await.map_err(failed)? {
        let name =
            percent_decode_str(subject.trim_start_matches(&start)).decode_utf8_lossy().into_owned();
        let last = store.last(Shelf::Journals, &name).await?;
        journals
            .extend(last.map(|last| JournalInfo { name, modified: moment_of(last.time.into()) }));
    }
    Ok(journals)
}
