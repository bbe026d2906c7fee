//! The bus of a fleet in one process: files and channels.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use fleet_protocol::{AgentId, Mail, News, ScopeId, Ticket};
use tokio::sync::{Mutex, mpsc};

use crate::{Appender, BACKLOG, Bus, BusError, Delivery, JournalInfo, journal_file};

/// A bus whose journals are files in one folder.
pub struct EmbeddedBus {
    journals: PathBuf,
    submitted: mpsc::Sender<Delivery>,
    deliveries: Mutex<mpsc::Receiver<Delivery>>,
    mailboxes: Mutex<HashMap<AgentId, mpsc::Sender<Mail>>>,
    followers: Mutex<HashMap<ScopeId, mpsc::Sender<News>>>,
}

impl EmbeddedBus {
    /// Keeps journals under `state_dir`, which is created private to its owner.
    pub fn open(state_dir: &Path) -> Result<Self, BusError> {
        let journals = state_dir.join("journals");
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&journals);
        created.map_err(|cause| BusError::Storage { path: journals.clone(), cause })?;
        let (submitted, deliveries) = mpsc::channel(BACKLOG);
        Ok(Self {
            journals,
            submitted,
            deliveries: deliveries.into(),
            mailboxes: Mutex::default(),
            followers: Mutex::default(),
        })
    }

    /// Where a journal is kept.
    pub fn path(&self, name: &str) -> Result<PathBuf, BusError> {
        let path = self.journals.join(format!("{name}{}", journal_file::ENDING));
        if name.contains('/') {
            return Err(BusError::Storage {
                path,
                cause: std::io::ErrorKind::InvalidFilename.into(),
            });
        }
        Ok(path)
    }
}

#[async_trait]
impl Bus for EmbeddedBus {
    async fn claim_journal(&self, name: &str) -> Result<(Box<dyn Appender>, Vec<u8>), BusError> {
        let (file, lines) = journal_file::claim(self.path(name)?)
            .await?
            .ok_or_else(|| BusError::Busy(name.to_owned()))?;
        Ok((Box::new(file), lines))
    }

    async fn journal_lines(&self, name: &str) -> Result<Vec<u8>, BusError> {
        journal_file::read(self.path(name)?).await
    }

    async fn list_journals(&self) -> Result<Vec<JournalInfo>, BusError> {
        journal_file::list(self.journals.clone()).await
    }

    async fn remove_journal(&self, name: &str) -> Result<(), BusError> {
        let _claim = self.claim_journal(name).await?;
        journal_file::remove(self.path(name)?).await
    }

    async fn submit(&self, ticket: Ticket) {
        // The place is taken first, so that a caller who is cancelled leaves no mailbox without a ticket.
        let Ok(place) = self.submitted.reserve().await else { return };
        if let Entry::Vacant(address) = self.mailboxes.lock().await.entry(ticket.agent.clone()) {
            let (sender, mailbox) = mpsc::channel(BACKLOG);
            address.insert(sender);
            place.send(Delivery { ticket, attempt: 1, mailbox });
        }
    }

    async fn next_delivery(&self) -> Option<Delivery> {
        self.deliveries.lock().await.recv().await
    }

    async fn finish(&self, agent: &AgentId) {
        self.mailboxes.lock().await.remove(agent);
    }

    async fn post(&self, to: &AgentId, mail: Mail) {
        let mailbox = self.mailboxes.lock().await.get(to).cloned();
        if let Some(mailbox) = mailbox {
            let _ = mailbox.send(mail).await;
        }
    }

    async fn follow(&self, run: &ScopeId) -> mpsc::Receiver<News> {
        let (sender, news) = mpsc::channel(BACKLOG);
        self.followers.lock().await.insert(run.clone(), sender);
        news
    }

    async fn publish(&self, run: &ScopeId, news: News) {
        let follower = match news {
            News::Ended(_) => self.followers.lock().await.remove(run),
            _ => self.followers.lock().await.get(run).cloned(),
        };
        if let Some(follower) = follower {
            let _ = follower.send(news).await;
        }
    }
}
