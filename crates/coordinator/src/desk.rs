//! The shell round the ledger: store the entries, then send the answers.

use std::collections::{BTreeMap, HashMap};

use fleet_budget::{Answer, Closing, Command, Entry, Grants, HoldRequest};
use fleet_bus::{BusError, now};
use fleet_protocol::{HoldId, Moment, ScopeId};
use tokio::sync::{broadcast, oneshot};

use crate::{Unavailable, store::Store};

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Unavailable>>;

/// What has been decided since the last commit. Nobody hears of it until it is stored.
#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    answers: Vec<(Reply<Answer>, Answer)>,
    receipts: Vec<Reply<()>>,
    exhausted: BTreeMap<ScopeId, String>,
}

pub(crate) struct Desk {
    grants: Grants,
    /// After a failed write the books are still kept in memory, for a true total, but nothing more is granted.
    store: Result<Store, Unavailable>,
    exhaustions: broadcast::Sender<(ScopeId, String)>,
    waiting: HashMap<HoldId, Reply<Answer>>,
    batch: Batch,
    wake_at: Option<Moment>,
}

impl Desk {
    pub(crate) fn new(
        grants: Grants,
        store: Store,
        exhaustions: broadcast::Sender<(ScopeId, String)>,
    ) -> Self {
        Self {
            grants,
            store: Ok(store),
            exhaustions,
            waiting: HashMap::new(),
            batch: Batch::default(),
            wake_at: None,
        }
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.grants
    }

    pub(crate) fn wake_at(&self) -> Option<Moment> {
        self.wake_at
    }

    pub(crate) fn request(&mut self, request: HoldRequest, reply: Reply<Answer>) {
        if let Err(error) = &self.store {
            return drop(reply.send(Err(error.clone())));
        }
        if let Some(earlier) = self.waiting.insert(request.id.clone(), reply) {
            let _ = earlier.send(Err(Unavailable::Superseded));
        }
        self.decide(Command::Request(request));
    }

    pub(crate) fn command(&mut self, command: Command, reply: Reply<()>) {
        self.batch.receipts.push(reply);
        self.decide(command);
    }

    pub(crate) fn decide(&mut self, command: Command) {
        let decisions = self.grants.handle(command, now());
        self.batch.entries.extend(decisions.entries);
        self.batch.exhausted.extend(decisions.exhausted);
        for (id, answer) in decisions.answers {
            self.batch.answers.extend(self.waiting.remove(&id).map(|reply| (reply, answer)));
        }
        self.wake_at = decisions.wake_at;
    }

    pub(crate) async fn commit(&mut self) {
        let Batch { entries, answers, receipts, exhausted } = std::mem::take(&mut self.batch);
        if let Ok(store) = &mut self.store
            && let Err(error) = store.append(&entries).await
        {
            self.fail(error, &entries);
        }
        let stored = self.store.as_ref().map(drop).map_err(Unavailable::clone);
        if stored.is_ok() {
            for exhaustion in exhausted {
                let _ = self.exhaustions.send(exhaustion);
            }
        }
        for (reply, answer) in answers {
            let _ = reply.send(stored.clone().map(|()| answer));
        }
        for reply in receipts {
            let _ = reply.send(stored.clone());
        }
        if let Ok(store) = &mut self.store
            && let Err(error) = store.shorten(&mut self.grants).await
        {
            self.fail(error, &[]);
        }
    }

    /// Frees the ledger for another writer.
    pub(crate) fn close(&mut self) {
        self.store = Err(Unavailable::Stopped);
    }

    /// No call will be made for a request that still waits, or for a hold among the `unstored` entries.
    fn fail(&mut self, error: BusError, unstored: &[Entry]) {
        let error = Unavailable::Ledger(error.into());
        let mut unused: Vec<_> = self.waiting.keys().cloned().collect();
        for entry in unstored {
            if let Entry::Held(id, _) = entry {
                unused.push(id.clone());
            }
        }
        for id in unused {
            self.grants.handle(Command::Close(id, Closing::Released), now());
        }
        for (_, reply) in self.waiting.drain() {
            let _ = reply.send(Err(error.clone()));
        }
        self.store = Err(error);
    }
}
