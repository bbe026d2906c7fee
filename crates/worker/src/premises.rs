//! A worker's own folder, with its repository cache and its copies of workspaces.

use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use fleet_git::RepositoryCache;
use fleet_protocol::AgentId;
use fleet_runtime::Config;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::WorkerError;

type Turn = tokio::sync::Mutex<()>;

/// A folder that no other worker uses. It outlasts a lease, and its cache outlasts the process.
#[derive(Clone)]
pub struct Premises {
    pub(crate) folder: PathBuf,
    pub(crate) cache: Arc<RepositoryCache>,
    number: usize,
    turns: Arc<Mutex<HashMap<AgentId, Weak<Turn>>>>,
    _lock: Arc<File>,
}

/// The right to a run's folder here, so that a new copy waits until the last has been removed.
pub(crate) struct Tenancy {
    premises: Premises,
    run: AgentId,
    turn: OwnedMutexGuard<()>,
}

impl Premises {
    /// Takes the first free one in the state folder, and clears what a dead worker left there.
    pub fn take(config: &Config) -> Result<Self, WorkerError> {
        fleet_sdk::served::check_worker(config)?;
        let workers = config.state_dir.join("workers");
        let taken = (1..).find_map(|number| claim(&workers, number).transpose());
        let taken = taken.unwrap_or_else(|| Err(io::ErrorKind::ResourceBusy.into()));
        let (number, folder, lock) = taken.map_err(|cause| WorkerError::Folder(workers, cause))?;
        let cache = RepositoryCache::open(&folder.join("cache"), config.variables.pairs())?;
        Ok(Self { folder, cache: cache.into(), number, turns: Arc::default(), _lock: lock.into() })
    }

    /// Its number among those in the state folder, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) async fn lease_to(&self, run: &AgentId) -> Tenancy {
        let turn = {
            let mut turns = self.turns.lock();
            let turn = turns.get(run).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(run.clone(), Arc::downgrade(&turn));
            turn
        };
        Tenancy { premises: self.clone(), run: run.clone(), turn: turn.lock_owned().await }
    }
}

fn claim(workers: &Path, number: usize) -> io::Result<Option<(usize, PathBuf, File)>> {
    let (folder, mut private) = (workers.join(number.to_string()), DirBuilder::new());
    private.recursive(true).mode(0o700).create(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    for name in ["workspaces", "output"] {
        let _ = fs::remove_dir_all(folder.join(name));
        private.create(folder.join(name))?;
    }
    Ok(Some((number, folder.canonicalize()?, lock)))
}

impl Tenancy {
    /// Named by the run on every worker, which is how a path from another is recognised.
    pub(crate) fn workspace(&self) -> PathBuf {
        self.premises.folder.join("workspaces").join(self.run.as_str())
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        for name in ["output", "sandboxes"] {
            let _ = fs::remove_dir_all(self.premises.folder.join(name).join(self.run.as_str()));
        }
        let mut turns = self.premises.turns.lock();
        if Arc::strong_count(OwnedMutexGuard::mutex(&self.turn)) == 1 {
            turns.remove(&self.run);
        }
    }
}
