//! Queues again the tickets that NATS has lost.
//!
//! After faults a cluster's consumer can pass over a ticket, or forget one that it gave out, and nothing in its state shows
//! which. So whoever awaits an agent looks for it: its ticket must be in the queue, or its journal must have a writer.

use std::sync::{Arc, Weak};

use async_nats::jetstream::consumer::Info;
use fleet_protocol::Ticket;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::{Node, journal, lease, queue, store::Shelf};
use crate::{Awaited, BusError};

/// Rounds are a lease apart. After so many, a dead worker's ticket has been due for a whole round.
const MAX_MISSES: u32 = 3;

/// How many rounds pass over an agent that was found, since a fleet may await very many.
const REST: u32 = 2;

const LOOKS_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Lookout(Mutex<Vec<Watch>>);

struct Watch {
    ticket: Weak<Ticket>,
    misses: u32,
    rest: u32,
}

impl Lookout {
    pub(super) fn watch(&self, ticket: Ticket) -> Awaited {
        let ticket = Arc::new(ticket);
        self.0.lock().push(Watch { ticket: Arc::downgrade(&ticket), misses: 0, rest: 0 });
        Awaited { _ticket: Some(ticket) }
    }
}

pub(super) async fn keep(node: Arc<Node>) {
    let mut reached = u64::MAX;
    loop {
        tokio::time::sleep(lease::length(&node.store)).await;
        node.lookout.0.lock().retain(|watch| watch.ticket.strong_count() > 0);
        let Ok(consumer) = node.queue.info().await else { continue };
        // Tickets that are due again go out before new ones. One that only waits for a worker keeps its count of deaths.
        let earlier = std::mem::replace(&mut reached, consumer.delivered.stream_sequence);
        let none_is_due = consumer.num_waiting > 0 || reached > earlier;
        let mut watches = std::mem::take(&mut *node.lookout.0.lock());
        let (node, consumer) = (&*node, &consumer);
        let looks =
            stream::iter(&mut watches).for_each_concurrent(LOOKS_AT_ONCE, |watch| async move {
                let _ = watch.look(node, consumer, none_is_due).await;
            });
        looks.await;
        node.lookout.0.lock().extend(watches);
    }
}

impl Watch {
    async fn look(
        &mut self,
        node: &Node,
        consumer: &Info,
        none_is_due: bool,
    ) -> Result<(), BusError> {
        let Some(ticket) = self.ticket.upgrade().filter(|_| self.rest == 0) else {
            self.rest = self.rest.saturating_sub(1);
            return Ok(());
        };
        if is_found(node, consumer, &ticket).await? {
            (self.misses, self.rest) = (0, REST);
        } else if self.misses >= MAX_MISSES && none_is_due {
            self.misses = 0;
            queue::replace(&node.store, &ticket).await?;
        } else {
            self.misses += 1;
        }
        Ok(())
    }
}

async fn is_found(
    Node { store, .. }: &Node,
    consumer: &Info,
    ticket: &Ticket,
) -> Result<bool, BusError> {
    let last_entry = store.last(Shelf::Journals, ticket.agent.as_str()).await?;
    if let Some(writer) = last_entry.as_ref().and_then(journal::writer_of)
        && lease::is_held(store, writer).await?
    {
        return Ok(true);
    }
    let stored = store.last(Shelf::Tickets, &ticket.address().to_string()).await?;
    Ok(consumer.num_pending > 0
        && stored.is_some_and(|it| it.sequence > consumer.delivered.stream_sequence))
}
