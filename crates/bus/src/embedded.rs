//! The bus of a fleet in one process: files and channels.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use bytes::Bytes;
use fleet_protocol::{Address, AgentId, Mail, News, ScopeId, Ticket};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::{
    Appender, Awaited, BACKLOG, Bus, BusError, Delivery, Handler, JournalInfo, Mailbox, Mark,
    journal_file,
};

/// A bus whose journals are files in one folder. Tickets and mail end with the process.
pub struct EmbeddedBus {
    journals: PathBuf,
    queue: Mutex<Queue>,
    submitted: Notify,
    inboxes: Mutex<HashMap<ScopeId, HashMap<AgentId, Inbox>>>,
    followers: Mutex<HashMap<ScopeId, Vec<mpsc::Sender<News>>>>,
    services: Mutex<HashMap<String, Handler>>,
}

/// It has no limit of its own, as it holds at most one ticket for each agent.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<Ticket>,
    unfinished: HashSet<Address>,
}

#[derive(Default)]
struct Inbox {
    posted: Vec<Mail>,
    reader: Option<mpsc::Sender<Mail>>,
}

impl EmbeddedBus {
    /// Keeps journals under `state_dir`, which is created private to its owner.
    pub fn open(state_dir: &Path) -> Result<Self, BusError> {
        let journals = state_dir.join("journals");
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&journals);
        created.map_err(|cause| BusError::Storage { path: journals.clone(), cause })?;
        Ok(Self {
            journals,
            queue: Mutex::default(),
            submitted: Notify::new(),
            inboxes: Mutex::default(),
            followers: Mutex::default(),
            services: Mutex::default(),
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

    fn with_inbox<T>(&self, of: &Address, work: impl FnOnce(&mut Inbox) -> T) -> T {
        let mut inboxes = self.inboxes.lock();
        work(inboxes.entry(of.run.clone()).or_default().entry(of.agent.clone()).or_default())
    }
}

/// Takes a service away when its `serve` is dropped.
struct Offer<'a>(&'a EmbeddedBus, &'a str);

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        self.0.services.lock().remove(self.1);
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

    async fn create_journal(&self, name: &str, lines: Vec<u8>) -> Result<(), BusError> {
        journal_file::create(self.path(name)?, lines).await
    }

    async fn journal_tail(&self, name: &str, mark: Mark) -> Result<(Vec<u8>, Mark), BusError> {
        let lines = journal_file::read(self.path(name)?, mark.bytes).await?;
        let mark = Mark { bytes: mark.bytes + lines.len() as u64, ..mark };
        Ok((lines, mark))
    }

    async fn list_journals(&self) -> Result<Vec<JournalInfo>, BusError> {
        journal_file::list(self.journals.clone()).await
    }

    async fn remove_journal(&self, name: &str) -> Result<(), BusError> {
        let _claim = self.claim_journal(name).await?;
        journal_file::remove(self.path(name)?).await
    }

    async fn submit(&self, ticket: Ticket) -> Awaited {
        let mut queue = self.queue.lock();
        if queue.unfinished.insert(ticket.address()) {
            queue.waiting.push_back(ticket);
            self.submitted.notify_one();
        }
        Awaited::default()
    }

    async fn next_delivery(&self) -> Option<Delivery> {
        loop {
            if let Some(ticket) = self.queue.lock().waiting.pop_front() {
                return Some(Delivery { ticket, deaths: 0 });
            }
            self.submitted.notified().await;
        }
    }

    async fn finish(&self, agent: &Address) {
        self.queue.lock().unfinished.remove(agent);
    }

    async fn hand_back(&self, ticket: &Ticket) {
        self.queue.lock().waiting.push_front(ticket.clone());
        self.submitted.notify_one();
    }

    async fn mailbox(&self, of: &Address) -> Option<Mailbox> {
        let (sender, later) = mpsc::channel(BACKLOG);
        self.with_inbox(of, |inbox| {
            inbox.reader = Some(sender);
            Some(Mailbox { earlier: inbox.posted.clone(), later })
        })
    }

    async fn post(&self, to: &Address, mail: Mail) {
        let reader = self.with_inbox(to, |inbox| {
            inbox.posted.push(mail.clone());
            inbox.reader.clone()
        });
        if let Some(reader) = reader {
            let _ = reader.send(mail).await;
        }
    }

    async fn follow(&self, run: &ScopeId) -> mpsc::Receiver<News> {
        let ((sender, news), mut followers) = (mpsc::channel(BACKLOG), self.followers.lock());
        let followers = followers.entry(run.clone()).or_default();
        followers.retain(|follower| !follower.is_closed());
        followers.push(sender);
        news
    }

    async fn publish(&self, run: &ScopeId, news: News) {
        let followers = match news {
            News::Ended(_) => {
                self.inboxes.lock().remove(run);
                self.followers.lock().remove(run)
            }
            _ => self.followers.lock().get(run).cloned(),
        };
        let followers = followers.unwrap_or_default();
        for (follower, news) in followers.iter().zip(std::iter::repeat_n(news, followers.len())) {
            let _ = follower.send(news).await;
        }
    }

    async fn serve(&self, service: &str, handler: Handler) {
        self.services.lock().insert(service.to_owned(), handler);
        let _offer = Offer(self, service);
        std::future::pending().await
    }

    async fn ask(&self, service: &str, question: Bytes) -> Result<Option<Bytes>, BusError> {
        let Some(handler) = self.services.lock().get(service).cloned() else { return Ok(None) };
        Ok(handler(question).await)
    }
}
