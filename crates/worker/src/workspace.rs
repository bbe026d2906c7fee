//! This worker's copy of a run's workspace, and the stored snapshot that every copy follows.
//!
//! Only the worker that has the root writes. The snapshot is a journal, so its claim fences a worker that has lost the run.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use fleet_api::Repository;
use fleet_bus::{Bus, BusError, Journal, read_journal};
use fleet_git::{GitError, WorkingCopy};
use fleet_protocol::{AgentId, Format};
use fleet_registry::Document;
use fleet_runtime::Keeper;
use tokio::{runtime::Handle, sync::Mutex};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Premises, premises::Tenancy, sites::Cause};

const FORMAT: Format = Format { name: "fleet-workspace", version: 1 };
const BUSY_DELAY: Duration = Duration::from_millis(100);

/// The copy goes first, and its folder with it.
struct Files {
    copy: WorkingCopy,
    _tenancy: Tenancy,
}

#[derive(Default)]
struct Stored {
    /// Claimed once the root is here.
    journal: Option<Journal<String>>,
    /// A hash of the last snapshot that the copy gave or was made equal to.
    latest: Option<u64>,
    /// A snapshot whose write failed. The copy would not give it again.
    unsaved: Option<Vec<u8>>,
}

pub(crate) struct Workspace {
    pub(crate) folder: PathBuf,
    bus: Arc<dyn Bus>,
    journal_name: String,
    files: Option<Arc<Files>>,
    stored: Arc<Mutex<Stored>>,
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, GitError> + Send + 'static,
) -> Result<T, Cause> {
    Ok(tokio::task::spawn_blocking(work).await??)
}

/// The first worker to resolve the reference decides the commit for all.
async fn base_commit(
    bus: &dyn Bus,
    premises: &Premises,
    run: &AgentId,
    Repository { url, reference }: Repository,
) -> Result<String, Cause> {
    let (base, cache) = (Document::base(run), premises.cache.clone());
    if let Some(commit) = base.find(bus).await? {
        return Ok(commit);
    }
    base.write(bus, &blocking(move || cache.resolve(&url, reference.as_deref())).await?).await?;
    Ok(base.read(bus).await?)
}

impl Workspace {
    /// A copy as it was before the run changed anything.
    pub(crate) async fn check_out(
        bus: Arc<dyn Bus>,
        premises: &Premises,
        run: &AgentId,
        repository: Option<Repository>,
    ) -> Result<Self, Cause> {
        let origin = match repository {
            Some(it) => Some((it.url.clone(), base_commit(&*bus, premises, run, it).await?)),
            None => None,
        };
        let (tenancy, cache) = (premises.lease_to(run).await, premises.cache.clone());
        let folder = tenancy.workspace();
        let files = blocking(move || {
            let origin = origin.as_ref().map(|(url, commit)| (url.as_str(), commit.as_str()));
            Ok(Files { copy: cache.working_copy(origin, &tenancy.workspace())?, _tenancy: tenancy })
        });
        let (files, journal_name) = (Some(files.await?.into()), Document::snapshot_journal(run));
        Ok(Self { folder, bus, journal_name, files, stored: Arc::default() })
    }

    fn with_copy<T: Send + 'static, W>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, Cause>> + use<T, W>
    where
        W: FnOnce(&WorkingCopy) -> Result<T, GitError> + Send + 'static,
    {
        let files = self.files.clone().expect("the files are taken only by drop");
        blocking(move || work(&files.copy))
    }

    /// Brings the copy up to the stored snapshot, unless this is the copy that the snapshots are of.
    pub(crate) async fn catch_up(&self, for_root: bool) -> Result<(), Cause> {
        let mut stored = self.stored.lock().await;
        if stored.journal.is_some() {
            return Ok(());
        }
        let (journal, mut snapshots) = match for_root {
            true => self.claim().await.map(|(journal, snapshots)| (Some(journal), snapshots))?,
            false => (None, read_journal(&*self.bus, &self.journal_name, FORMAT).await?),
        };
        if let Some(snapshot) = snapshots.pop() {
            let hash = Some(xxh3_64(snapshot.as_bytes()));
            if stored.latest != hash {
                let snapshot = BASE64_STANDARD.decode(snapshot)?;
                self.with_copy(move |copy| copy.restore(&snapshot)).await?;
                stored.latest = hash;
            }
        }
        stored.journal = journal;
        Ok(())
    }

    /// The root's last worker lets go of this a moment after it lets go of the root.
    async fn claim(&self) -> Result<(Journal<String>, Vec<String>), BusError> {
        loop {
            match Journal::open(&*self.bus, &self.journal_name, FORMAT).await {
                Err(BusError::Busy(_)) => tokio::time::sleep(BUSY_DELAY).await,
                claimed => return claimed,
            }
        }
    }

    /// Stores the last changes, and gives them all as Base64 of a patch, if the run has ever made any here or elsewhere.
    pub(crate) async fn patch(&self) -> Result<Option<String>, Cause> {
        if self.stored.lock().await.journal.is_none() {
            return Ok(None);
        }
        // Hooks, background commands and tools that were halted have changes that no result was stored with.
        self.save(None).await?;
        if self.stored.lock().await.latest.is_none() {
            return Ok(None);
        }
        Ok(Some(BASE64_STANDARD.encode(self.with_copy(WorkingCopy::patch).await?)))
    }
}

#[async_trait]
impl Keeper for Workspace {
    async fn save(&self, written: Option<&Path>) -> Result<(), String> {
        let (written, stored) = (written.map(Path::to_owned), self.stored.clone());
        let snapshot = self.with_copy(move |copy| {
            written.iter().for_each(|path| copy.keep(path));
            copy.snapshot()
        });
        let save = async move {
            let Stored { journal, unsaved, latest } = &mut *stored.lock().await;
            let journal = journal.as_mut().ok_or("the run's root is on another worker")?;
            *unsaved = snapshot.await?.or(unsaved.take());
            if let Some(snapshot) = unsaved {
                let snapshot = BASE64_STANDARD.encode(snapshot);
                *latest = Some(xxh3_64(snapshot.as_bytes()));
                journal.rewrite(&[snapshot]).await?;
            }
            *unsaved = None;
            Ok::<_, Cause>(())
        };
        // A halt must not cut a write short, which would leave the journal's writer not knowing its own last entry.
        let saved = Handle::current().spawn(save).await.map_err(Cause::from);
        saved.flatten().map_err(|cause| cause.to_string())
    }
}

impl Drop for Workspace {
    /// Removing a large checkout takes too long for the supervisor's thread.
    fn drop(&mut self) {
        if let (Some(files), Ok(runtime)) = (self.files.take(), Handle::try_current()) {
            runtime.spawn_blocking(|| drop(files));
        }
    }
}
