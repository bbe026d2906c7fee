//! A real bus that makes actors panic at chosen journal writes.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use fleet_bus::{Appender, Awaited, Bus, BusError, Delivery, EmbeddedBus, Handler, Mailbox, Mark};
use fleet_protocol::{Address, Mail, News, ScopeId, Ticket};
use tokio::sync::mpsc;

pub(crate) enum Fault {
    PanicBeforeStoring,
    PanicAfterStoring,
    DiskFull,
}

/// Gets the journal's name, all that it holds, and the lines to be added.
type Saboteur = Arc<dyn Fn(&str, &str, &str) -> Option<Fault> + Send + Sync>;

pub(crate) struct FaultyBus(Box<dyn Bus>, Saboteur);

impl FaultyBus {
    pub(crate) fn open(
        state_dir: &Path,
        saboteur: impl Fn(&str, &str, &str) -> Option<Fault> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::over(EmbeddedBus::open(state_dir).unwrap(), saboteur)
    }

    pub(crate) fn over(
        bus: impl Bus + 'static,
        saboteur: impl Fn(&str, &str, &str) -> Option<Fault> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self(Box::new(bus), Arc::new(saboteur)))
    }
}

struct FaultyAppender {
    real: Box<dyn Appender>,
    name: String,
    stored: String,
    saboteur: Saboteur,
}

#[async_trait]
impl Appender for FaultyAppender {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        let text = String::from_utf8(lines.clone()).unwrap();
        let fault = (self.saboteur)(&self.name, &self.stored, &text);
        if let Some(Fault::DiskFull) = fault {
            return Err(BusError::Storage {
                path: self.name.clone().into(),
                cause: std::io::ErrorKind::StorageFull.into(),
            });
        }
        assert!(!matches!(fault, Some(Fault::PanicBeforeStoring)), "injected fault");
        self.real.append(lines).await?;
        self.stored.push_str(&text);
        assert!(fault.is_none(), "injected fault");
        Ok(())
    }

    async fn replace(&mut self, lines: Vec<u8>) -> Result<(), BusError> {
        self.real.replace(lines).await
    }
}

#[async_trait]
impl Bus for FaultyBus {
    async fn claim_journal(&self, name: &str) -> Result<(Box<dyn Appender>, Vec<u8>), BusError> {
        let (real, lines) = self.0.claim_journal(name).await?;
        let stored = String::from_utf8(lines.clone()).unwrap();
        Ok((
            Box::new(FaultyAppender {
                real,
                name: name.to_owned(),
                stored,
                saboteur: self.1.clone(),
            }),
            lines,
        ))
    }

    async fn create_journal(&self, name: &str, lines: Vec<u8>) -> Result<(), BusError> {
        self.0.create_journal(name, lines).await
    }

    async fn journal_tail(&self, name: &str, mark: Mark) -> Result<(Vec<u8>, Mark), BusError> {
        self.0.journal_tail(name, mark).await
    }

    async fn list_journals(&self) -> Result<Vec<fleet_bus::JournalInfo>, BusError> {
        self.0.list_journals().await
    }

    async fn remove_journal(&self, name: &str) -> Result<(), BusError> {
        self.0.remove_journal(name).await
    }

    async fn submit(&self, ticket: Ticket) -> Awaited {
        self.0.submit(ticket).await
    }

    async fn next_delivery(&self) -> Option<Delivery> {
        self.0.next_delivery().await
    }

    async fn finish(&self, agent: &Address) {
        self.0.finish(agent).await;
    }

    async fn hand_back(&self, ticket: &Ticket) {
        self.0.hand_back(ticket).await;
    }

    async fn mailbox(&self, of: &Address) -> Option<Mailbox> {
        self.0.mailbox(of).await
    }

    async fn serve(&self, service: &str, handler: Handler) {
        self.0.serve(service, handler).await;
    }

    async fn ask(&self, service: &str, question: Bytes) -> Result<Option<Bytes>, BusError> {
        self.0.ask(service, question).await
    }

    async fn post(&self, to: &Address, mail: Mail) {
        self.0.post(to, mail).await;
    }

    async fn follow(&self, run: &ScopeId) -> mpsc::Receiver<News> {
        self.0.follow(run).await
    }

    async fn publish(&self, run: &ScopeId, news: News) {
        self.0.publish(run, news).await;
    }
}
