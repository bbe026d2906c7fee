//! The bus of one review's steps.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use fleet_bus::{
    Appender, Awaited, Bus, BusError, Delivery, EmbeddedBus, Handler, JournalInfo, Mailbox, Mark,
};
use fleet_protocol::{Address, Mail, News, ScopeId, Ticket};
use tokio::sync::mpsc;

/// Journals are the fleet's. Tickets, mail and news stay on this worker, which has the checkout.
pub(crate) struct Annex {
    pub(crate) fleet: Arc<dyn Bus>,
    pub(crate) local: EmbeddedBus,
}

macro_rules! pass_on {
    ($($to:ident.$name:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {
        #[async_trait]
        impl Bus for Annex {
            $(async fn $name(&self, $($argument: $kind),*) -> $answer {
                self.$to.$name($($argument),*).await
            })*
        }
    };
}

pass_on! {
    fleet.claim_journal(name: &str) -> Result<(Box<dyn Appender>, Vec<u8>), BusError>;
    fleet.create_journal(name: &str, lines: Vec<u8>) -> Result<(), BusError>;
    fleet.journal_tail(name: &str, mark: Mark) -> Result<(Vec<u8>, Mark), BusError>;
    fleet.list_journals() -> Result<Vec<JournalInfo>, BusError>;
    fleet.remove_journal(name: &str) -> Result<(), BusError>;
    fleet.serve(service: &str, handler: Handler) -> ();
    fleet.ask(service: &str, question: Bytes) -> Result<Option<Bytes>, BusError>;
    local.submit(ticket: Ticket) -> Awaited;
    local.next_delivery() -> Option<Delivery>;
    local.finish(agent: &Address) -> ();
    local.hand_back(ticket: &Ticket) -> ();
    local.mailbox(of: &Address) -> Option<Mailbox>;
    local.post(to: &Address, mail: Mail) -> ();
    local.follow(run: &ScopeId) -> mpsc::Receiver<News>;
    local.publish(run: &ScopeId, news: News) -> ();
}
