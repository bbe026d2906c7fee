//! A journal as a subject. Each entry names its writer and must follow that writer's last, so a claim fences whoever wrote
//! before it. Claiming and letting go are entries with no lines.

use std::sync::Arc;

use async_nats::HeaderMap;
use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;

use super::{
    Node, lease,
    store::{OPENING, Shelf, Store, failed},
};
use crate::{Appender, BusError, JournalInfo, locked, moment_of};

const WRITER: &str = "Fleet-Writer";

pub(super) struct Claim {
    node: Arc<Node>,
    name: String,
    /// The sequence of its last entry, once it has one.
    last: Option<u64>,
}

pub(super) async fn claim(node: &Arc<Node>, name: &str) -> Result<(Claim, Vec<u8>), BusError> {
    let busy = || BusError::Busy(name.to_owned());
    if !locked(&node.claims).insert(name.to_owned()) {
        return Err(busy());
    }
    let mut claim = Claim { node: node.clone(), name: name.to_owned(), last: None };
    let mut is_new = false;
    while claim.last.is_none() {
        let last = node.store.last(Shelf::Journals, name).await?;
        let writer =
            last.as_ref().and_then(|last| last.headers.get(WRITER)).map(|writer| writer.as_str());
        if let Some(other) = writer.filter(|writer| *writer != node.lease.holder)
            && lease::is_held(&node.store, other).await?
        {
            return Err(busy());
        }
        is_new = last.is_none();
        let after = last.map_or(0, |last| last.sequence);
        claim.last = claim.put(HeaderMap::new(), Bytes::new(), after).await?;
    }
    Ok((claim, if is_new { Vec::new() } else { tail(&node.store, name, 0).await?.0 }))
}

fn opening() -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(OPENING, "1");
    headers
}

pub(super) async fn create(node: &Node, name: &str, lines: Vec<u8>) -> Result<(), BusError> {
    node.lease.check()?;
    node.store.put(Shelf::Journals, name, opening(), lines.into(), Some(0)).await.map(drop)
}

impl Claim {
    async fn follow_last(&mut self, headers: HeaderMap, lines: Vec<u8>) -> Result<u64, BusError> {
        let stored = self.put(headers, lines.into(), self.last.unwrap_or(0)).await?;
        Ok(*self.last.insert(stored.ok_or_else(|| BusError::Busy(self.name.clone()))?))
    }

    async fn put(
        &self,
        mut headers: HeaderMap,
        lines: Bytes,
        after: u64,
    ) -> Result<Option<u64>, BusError> {
        let Node { store, lease, .. } = &*self.node;
        lease.check()?;
        headers.insert(WRITER, lease.holder.as_str());
        let stored = lease
            .lost
            .run_until_cancelled(store.put(
                Shelf::Journals,
                &self.name,
                headers,
                lines,
                Some(after),
            ))
            .await;
        stored.ok_or(BusError::LeaseLost)?
    }
}

#[async_trait]
impl Appender for Claim {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        self.follow_last(HeaderMap::new(), lines).await.map(drop)
    }

    /// What could not be erased is passed over by readers, and goes with the next replacement.
    async fn replace(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        let sequence = self.follow_last(opening(), lines).await?;
        let (node, name) = (self.node.clone(), self.name.clone());
        self.node.errand(async move {
            let _ = node.store.erase(Shelf::Journals, &name, sequence).await;
        });
        Ok(())
    }
}

impl Drop for Claim {
    /// If this entry is lost, the journal is free when the lease ends.
    fn drop(&mut self) {
        locked(&self.node.claims).remove(&self.name);
        if let Some(last) = self.last {
            let (node, name) = (self.node.clone(), std::mem::take(&mut self.name));
            self.node.errand(async move {
                let _ = node
                    .store
                    .put(Shelf::Journals, &name, HeaderMap::new(), Bytes::new(), Some(last))
                    .await;
            });
        }
    }
}

pub(super) async fn tail(
    store: &Store,
    name: &str,
    mut mark: u64,
) -> Result<(Vec<u8>, u64), BusError> {
    let mut lines = Vec::new();
    for entry in store.entries(Shelf::Journals, name, mark).await? {
        lines.extend(store.body(Shelf::Journals, &entry.headers, &entry.payload).await?);
        mark = entry.sequence;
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
