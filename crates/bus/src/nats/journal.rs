//! A journal as a subject. Each entry names its writer and must follow that writer's last, so a claim fences whoever wrote
//! before it. Claiming and letting go are entries with no lines.

use std::sync::Arc;

use async_nats::HeaderMap;
use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;

use super::{
    Node, lease, locked,
    store::{Shelf, Store, failed},
};
use crate::{Appender, BusError, JournalInfo, moment_of};

const WRITER: &str = "Fleet-Writer";

pub(super) struct Claim {
    node: Arc<Node>,
    name: String,
    /// The sequence of its last entry, once it has one.
    last: Option<u64>,
}

pub(super) async fn claim(node: &Arc<Node>, name: &str) -> Result<Claim, BusError> {
    let busy = || BusError::Busy(name.to_owned());
    if !locked(&node.claims).insert(name.to_owned()) {
        return Err(busy());
    }
    let mut claim = Claim { node: node.clone(), name: name.to_owned(), last: None };
    while claim.last.is_none() {
        let last = node.store.last(Shelf::Journals, name).await?;
        let writer =
            last.as_ref().and_then(|last| last.headers.get(WRITER)).map(|writer| writer.as_str());
        if let Some(other) = writer.filter(|writer| *writer != node.lease.holder)
            && lease::is_held(&node.store, other).await?
        {
            return Err(busy());
        }
        claim.last = claim.put(Bytes::new(), last.map_or(0, |last| last.sequence)).await?;
    }
    Ok(claim)
}

impl Claim {
    async fn put(&self, lines: Bytes, after: u64) -> Result<Option<u64>, BusError> {
        let (Node { store, lease, .. }, mut headers) = (&*self.node, HeaderMap::new());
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
        let stored = self.put(lines.into(), self.last.unwrap_or(0)).await?;
        self.last = Some(stored.ok_or_else(|| BusError::Busy(self.name.clone()))?);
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

pub(super) async fn lines(store: &Store, name: &str) -> Result<Vec<u8>, BusError> {
    let (mut lines, mut after) = (Vec::new(), 0);
    while let Some(entry) = store.next(Shelf::Journals, name, after).await? {
        lines.extend(store.body(Shelf::Journals, &entry.headers, &entry.payload).await?);
        after = entry.sequence;
    }
    Ok(lines)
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
