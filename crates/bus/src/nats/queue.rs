//! Tickets and mailboxes.
//!
//! A ticket stays in its stream until its agent has finished, which keeps that agent from being submitted twice. Its
//! sequence names its mailbox, so the next worker to get it reads all the same mail, and a later ticket reads none of it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_nats::{
    HeaderMap,
    jetstream::{
        AckKind, Message,
        consumer::{PullConsumer, pull},
    },
};
use fleet_protocol::{AgentId, Mail, Ticket};
use futures::TryStreamExt;
use tokio_util::sync::DropGuard;

use super::{
    Node, lease, locked,
    store::{Shelf, Store, failed},
    tail,
};
use crate::{BusError, Delivery};

const CONSUMER: &str = "workers";

/// A request dies with the server that holds it, so it is renewed often.
const PULL_TIME: Duration = Duration::from_secs(1);

struct Held {
    message: Message,
    sequence: u64,
    _mailbox: DropGuard,
}

pub(super) struct Queue {
    consumer: PullConsumer,
    held: Mutex<HashMap<AgentId, Held>>,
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

    /// Keeps the tickets of the agents that run here from being given to another worker.
    pub(super) async fn report_progress(&self) {
        let messages: Vec<_> =
            locked(&self.held).values().map(|held| held.message.clone()).collect();
        for message in messages {
            let _ = message.ack_with(AckKind::Progress).await;
        }
    }
}

pub(super) async fn submit(store: &Store, ticket: &Ticket) -> Result<(), BusError> {
    store
        .put(Shelf::Tickets, ticket.agent.as_str(), HeaderMap::new(), tail::encode(ticket), Some(0))
        .await
        .map(drop)
}

/// Asks for one ticket at a time, because a ticket's clock runs while it waits in a buffer.
pub(super) async fn next(node: &Arc<Node>) -> Result<Delivery, BusError> {
    loop {
        node.lease.check()?;
        let batch = node.queue.consumer.batch().max_messages(1).expires(PULL_TIME).messages().await;
        let Some(message) = batch.map_err(failed)?.try_next().await.map_err(failed)? else {
            continue;
        };
        let (sequence, attempt) = message
            .info()
            .map(|info| (info.stream_sequence, info.delivered.unsigned_abs()))
            .map_err(failed)?;
        let body = node
            .store
            .body(Shelf::Tickets, &message.headers.clone().unwrap_or_default(), &message.payload)
            .await?;
        // One from a newer build comes round again, for a worker that can read it.
        let Ok(ticket) = serde_json::from_slice::<Ticket>(&body) else { continue };
        let mut held = locked(&node.queue.held);
        match held.get_mut(&ticket.agent).filter(|held| held.sequence == sequence) {
            Some(running) => running.message = message,
            None => {
                let (mailbox, stop) =
                    tail::follow(node, Shelf::Mail, sequence.to_string(), 0, |_| false);
                held.insert(
                    ticket.agent.clone(),
                    Held { message, sequence, _mailbox: stop.drop_guard() },
                );
                return Ok(Delivery { ticket, attempt, mailbox });
            }
        }
    }
}

pub(super) async fn finish(node: &Node, agent: &AgentId) -> Result<(), BusError> {
    let Some((message, sequence)) =
        locked(&node.queue.held).get(agent).map(|held| (held.message.clone(), held.sequence))
    else {
        return Ok(());
    };
    message.double_ack().await.map_err(failed)?;
    // A cluster confirms the acknowledgement before it removes the ticket, and until then a new one would be dropped.
    if node
        .store
        .last(Shelf::Tickets, agent.as_str())
        .await?
        .is_some_and(|ticket| ticket.sequence == sequence)
    {
        return Err(failed("the ticket is still there"));
    }
    node.store.erase(Shelf::Mail, &sequence.to_string()).await?;
    node.store.drop_blob(Shelf::Tickets, &message.headers.clone().unwrap_or_default()).await;
    let mut held = locked(&node.queue.held);
    if held.get(agent).is_some_and(|held| held.sequence == sequence) {
        held.remove(agent);
    }
    Ok(())
}

pub(super) async fn post(store: &Store, to: &AgentId, mail: &Mail) -> Result<(), BusError> {
    match store.last(Shelf::Tickets, to.as_str()).await? {
        Some(ticket) => {
            tail::announce(store, Shelf::Mail, &ticket.sequence.to_string(), mail).await
        }
        None => Ok(()),
    }
}
