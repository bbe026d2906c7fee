//! Tickets. One stays in its stream until its agent has finished, which keeps that agent from being submitted again.
//! A race or a second try can still make two. The agent's journal has one writer, so the later ticket only reports again.

use std::{collections::HashMap, time::Duration};

use async_nats::{
    HeaderMap,
    jetstream::{
        AckKind, Message,
        consumer::{Info, PullConsumer, pull},
    },
};
use bytes::Bytes;
use fleet_protocol::{Address, Ticket};
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::{
    Node, lease,
    store::{Shelf, Store, failed},
};
use crate::{BusError, Delivery, encode};

const CONSUMER: &str = "workers";

/// A request dies with the server that holds it, so it is renewed often.
const PULL_TIME: Duration = Duration::from_secs(1);

pub(super) struct Queue {
    consumer: PullConsumer,
    held: Mutex<HashMap<Address, Message>>,
}

impl Queue {
    pub(super) async fn open(store: &Store) -> Result<Self, BusError> {
        let config = pull::Config {
            durable_name: Some(CONSUMER.to_owned()),
            // A ticket moves only after its holder's lease has ended, so that the next worker can claim the journal.
            ack_wait: lease::length(store).mul_f32(1.4),
            max_ack_pending: -1,
            max_waiting: 10_000,
            ..Default::default()
        };
        let consumer = store
            .stream(Shelf::Tickets)
            .get_or_create_consumer(CONSUMER, config)
            .await
            .map_err(failed)?;
        Ok(Self { consumer, held: Mutex::default() })
    }

    pub(super) async fn info(&self) -> Result<Info, BusError> {
        self.consumer.get_info().await.map_err(failed)
    }

    pub(super) fn held(&self) -> Vec<Address> {
        self.held.lock().keys().cloned().collect()
    }

    /// Keeps the tickets of the agents that run here from being given to another worker.
    pub(super) async fn report_progress(&self) {
        let messages: Vec<_> = self.held.lock().values().cloned().collect();
        for message in messages {
            let _ = message.ack_with(AckKind::Progress).await;
        }
    }
}

pub(super) async fn submit(store: &Store, ticket: &Ticket) -> Result<(), BusError> {
    let key = ticket.address().to_string();
    if store.last(Shelf::Tickets, &key).await?.is_none() {
        store.put(Shelf::Tickets, &key, HeaderMap::new(), encode(ticket), None).await?;
    }
    Ok(())
}

/// Puts a ticket in the place of one that would never be delivered.
pub(super) async fn replace(store: &Store, ticket: &Ticket) -> Result<(), BusError> {
    let key = ticket.address().to_string();
    store.erase(Shelf::Tickets, &key, u64::MAX).await?;
    store.put(Shelf::Tickets, &key, HeaderMap::new(), encode(ticket), None).await.map(drop)
}

/// The key, among the mail, that gets an entry each time a ticket is handed back.
fn handovers(of: &Address) -> String {
    format!("{of} handovers")
}

fn sequence_of(message: &Message) -> Option<u64> {
    message.info().ok().map(|info| info.stream_sequence)
}

/// Asks for one ticket at a time, because a ticket's clock runs while it waits in a buffer.
pub(super) async fn next(node: &Node) -> Result<Delivery, BusError> {
    let Node { store, queue, lease, .. } = node;
    loop {
        lease.check()?;
        let batch = queue.consumer.batch().max_messages(1).expires(PULL_TIME).messages().await;
        let Some(message) = batch.map_err(failed)?.try_next().await.map_err(failed)? else {
            continue;
        };
        let earlier = message.info().map_err(failed)?.delivered.unsigned_abs().saturating_sub(1);
        let headers = message.headers.clone().unwrap_or_default();
        let body = match store.body(Shelf::Tickets, &headers, &message.payload).await {
            // It went when the ticket's twin was finished.
            Err(BusError::Damaged { .. }) => {
                message.ack().await.map_err(failed)?;
                continue;
            }
            body => body?,
        };
        // One from a newer build comes round again, for a worker that can read it.
        let Ok(ticket) = serde_json::from_slice::<Ticket>(&body) else { continue };
        let (address, mut deaths) = (ticket.address(), earlier);
        if earlier > 0 {
            let handed = store.entries(Shelf::Mail, &handovers(&address), 0).await?.len();
            deaths = earlier.saturating_sub(handed as u64);
        }
        let sequence = sequence_of(&message);
        let Some(before) = queue.held.lock().insert(address, message) else {
            return Ok(Delivery { ticket, deaths });
        };
        // Twins that took turns here would each seem to have outlived many workers.
        if sequence_of(&before) != sequence {
            before.ack().await.map_err(failed)?;
        }
    }
}

/// A ticket whose acknowledgement is lost comes round again, and its agent only reports again.
pub(super) async fn finish(node: &Node, agent: &Address) {
    let Some(message) = node.queue.held.lock().remove(agent) else { return };
    if message.double_ack().await.is_ok() {
        node.store.drop_blob(Shelf::Tickets, &message.headers.clone().unwrap_or_default()).await;
    }
}

/// Keeps one delivery of this ticket from counting as a death.
pub(super) async fn excuse(store: &Store, agent: &Address) -> Result<(), BusError> {
    store.put(Shelf::Mail, &handovers(agent), HeaderMap::new(), Bytes::new(), None).await.map(drop)
}

pub(super) async fn hand_back(node: &Node, agent: &Address) -> Result<(), BusError> {
    excuse(&node.store, agent).await?;
    let Some(message) = node.queue.held.lock().remove(agent) else { return Ok(()) };
    message.ack_with(AckKind::Nak(None)).await.map_err(failed)
}
