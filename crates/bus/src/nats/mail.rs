//! Mailboxes.
//!
//! A consumer for each would be too much for a server with many thousands of agents. So each process follows the whole
//! stream once, and hands on what is for its agents. A writer nudges it, and it looks now and then in case that was lost.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_nats::{HeaderMap, jetstream::message::StreamMessage};
use bytes::Bytes;
use fleet_protocol::{Address, Mail};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};

use super::{
    Node,
    store::{Shelf, Store, failed},
};
use crate::{BACKLOG, BusError, Mailbox, encode};

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Mailroom {
    /// By subject.
    readers: Mutex<HashMap<String, mpsc::Sender<Mail>>>,
    following: OnceCell<()>,
}

fn nudges(store: &Store) -> String {
    format!("{}.nudge", store.prefix)
}

pub(super) async fn post(store: &Store, to: &Address, mail: &Mail) -> Result<(), BusError> {
    store.put(Shelf::Mail, &to.to_string(), HeaderMap::new(), encode(mail), None).await?;
    let _ = store.client.publish(nudges(store), Bytes::new()).await;
    Ok(())
}

/// Mail from a newer build that this one cannot read is passed over.
async fn read(store: &Store, entry: &StreamMessage) -> Result<Option<Mail>, BusError> {
    let body = store.body(Shelf::Mail, &entry.headers, &entry.payload).await?;
    Ok(serde_json::from_slice(&body).ok())
}

/// The reader is in place before the earlier mail is read, so a letter may come twice but is never missed.
pub(super) async fn open(node: &Arc<Node>, of: &Address) -> Result<Mailbox, BusError> {
    let (store, key) = (&node.store, of.to_string());
    node.mailroom.following.get_or_try_init(|| start_following(node)).await?;
    let (sender, later) = mpsc::channel(BACKLOG);
    node.mailroom.readers.lock().insert(store.subject(Shelf::Mail, &key), sender);
    let mut earlier = Vec::new();
    for entry in store.entries(Shelf::Mail, &key, 0).await? {
        earlier.extend(read(store, &entry).await?);
    }
    Ok(Mailbox { earlier, later })
}

async fn start_following(node: &Arc<Node>) -> Result<(), BusError> {
    let store = &node.store;
    let mut nudges = store.client.subscribe(nudges(store)).await.map_err(failed)?;
    let info = store.stream(Shelf::Mail).get_info().await.map_err(failed)?;
    let (mut after, reader) = (info.state.last_sequence, node.clone());
    let follow = async move {
        let (store, readers) = (&reader.store, &reader.mailroom.readers);
        let everything = store.subject(Shelf::Mail, "") + "*";
        loop {
            while nudges.next().now_or_never().flatten().is_some() {}
            while let Some(entry) =
                reader.insist(|| store.next(Shelf::Mail, &everything, after)).await?
            {
                after = entry.sequence;
                let to = readers.lock().get(entry.subject.as_str()).cloned();
                if let Some(to) = to
                    && let Some(mail) = reader.insist(|| read(store, &entry)).await?
                {
                    let _ = to.send(mail).await;
                }
            }
            if tokio::time::timeout(LOOK_EVERY, nudges.next()).await.is_err() {
                readers.lock().retain(|_, to| !to.is_closed());
            }
        }
    };
    node.errand(Box::pin(follow).map(|_: Option<()>| ()));
    Ok(())
}
