//! Following a key as it grows.
//!
//! A JetStream consumer for each mailbox would be too much for a server with many thousands of agents. So a writer
//! nudges the readers, who then fetch what is new. They also look now and then, in case a nudge was lost.

use std::sync::Arc;

use async_nats::HeaderMap;
use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    Node, lease,
    store::{Shelf, Store, failed},
};
use crate::{BACKLOG, BusError};

pub(super) fn encode(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("what travels has only string keys and UTF-8 paths").into()
}

fn nudge_subject(store: &Store, shelf: Shelf, key: &str) -> String {
    format!("{}.nudge", store.subject(shelf, key))
}

pub(super) async fn announce(
    store: &Store,
    shelf: Shelf,
    key: &str,
    value: &(impl Serialize + Sync),
) -> Result<(), BusError> {
    store.put(shelf, key, HeaderMap::new(), encode(value), None).await?;
    let _ = store.client.publish(nudge_subject(store, shelf, key), Bytes::new()).await;
    Ok(())
}

/// Sends the entries after `after`, until the last, or the token is cancelled, or nobody listens.
pub(super) fn follow<T: DeserializeOwned + Send + 'static>(
    node: &Arc<Node>,
    shelf: Shelf,
    key: String,
    mut after: u64,
    is_last: fn(&T) -> bool,
) -> (mpsc::Receiver<T>, CancellationToken) {
    let ((sender, receiver), stop, reader) =
        (mpsc::channel(BACKLOG), CancellationToken::new(), node.clone());
    let read = async move {
        let store = &reader.store;
        let mut nudges = reader
            .insist(|| async {
                store.client.subscribe(nudge_subject(store, shelf, &key)).await.map_err(failed)
            })
            .await?;
        loop {
            while let Some(entry) = reader.insist(|| store.next(shelf, &key, after)).await? {
                let body =
                    reader.insist(|| store.body(shelf, &entry.headers, &entry.payload)).await?;
                after = entry.sequence;
                let Ok(value) = serde_json::from_slice(&body) else { continue };
                let ends = is_last(&value);
                sender.send(value).await.ok().filter(|()| !ends)?;
            }
            tokio::select! {
                _ = tokio::time::timeout(lease::length(store), nudges.next()) => {}
                () = sender.closed() => return Some(()),
            }
        }
    };
    let reading = stop.clone().run_until_cancelled_owned(Box::pin(read));
    node.errand(reading.map(drop));
    (receiver, stop)
}
