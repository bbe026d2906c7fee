//! The cache's folder: which mirrors it holds, who uses them, and which must go.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::CacheLimits;
use super::mirror::Mirror;
use super::remote::{Url, file_name_for};
use crate::GitError;
use crate::environment::Environment;
use crate::error::could_not;

const MIRRORS: &str = "mirrors";
const SCRATCH: &str = "scratch";
const SNAPSHOTS: &str = "snapshots";

pub(crate) struct Shelf {
    root: PathBuf,
    pub(crate) environment: Environment,
    limits: CacheLimits,
    places: Mutex<HashMap<String, Place>>,
    lock: File,
}

struct Place {
    mirror: Arc<Mirror>,
    loans: usize,
    /// Higher is more recent.
    last_use: u64,
}

impl Shelf {
    pub(super) fn open(
        folder: &Path,
        environment: Environment,
        limits: CacheLimits,
    ) -> Result<Self, GitError> {
        let action = format!("open the repository cache in {folder:?}");
        let failed = could_not(&action);
        let make = |path: &Path| DirBuilder::new().recursive(true).mode(0o700).create(path);
        let root = make(folder).and_then(|()| folder.canonicalize()).map_err(&failed)?;
        let lock = File::create(root.join("lock")).map_err(&failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => GitError::CacheInUse { path: root.clone() },
            TryLockError::Error(cause) => failed(cause),
        })?;
        for left_by_the_dead in [SCRATCH, SNAPSHOTS] {
            fs::remove_dir_all(root.join(left_by_the_dead)).ok();
        }
        for name in [MIRRORS, SCRATCH, SNAPSHOTS] {
            make(&root.join(name)).map_err(&failed)?;
        }

        let shelf = Self { root, environment, limits, places: Mutex::default(), lock };
        let mut found = Vec::new();
        for entry in fs::read_dir(shelf.root.join(MIRRORS)).map_err(&failed)? {
            let name = entry.map_err(&failed)?.file_name().to_string_lossy().into_owned();
            found.push((shelf.place(&name), name));
        }
        found.sort_by_cached_key(|(place, _)| place.mirror.last_used());
        let ranked = found.into_iter().zip(0..);
        shelf
            .places
            .lock()
            .extend(ranked.map(|((place, name), last_use)| (name, Place { last_use, ..place })));
        shelf.trim();
        Ok(shelf)
    }

    /// Where temporary repositories go.
    pub(crate) fn scratch_folder(&self) -> PathBuf {
        self.root.join(SCRATCH)
    }

    /// Where each working copy keeps its last snapshot.
    pub(crate) fn snapshot_folder(&self) -> PathBuf {
        self.root.join(SNAPSHOTS)
    }

    pub(super) fn lend(self: &Arc<Self>, url: &Url) -> Loan {
        let name = file_name_for(url.text);
        let mut places = self.places.lock();
        let place = places.entry(name.clone()).or_insert_with(|| self.place(&name));
        place.loans += 1;
        Loan { mirror: Arc::clone(&place.mirror), shelf: Arc::clone(self), name }
    }

    fn place(&self, name: &str) -> Place {
        let dir = self.root.join(MIRRORS).join(name);
        let mirror = Mirror::new(dir, &self.environment, self.limits.fetch_time);
        Place { mirror: Arc::new(mirror), loans: 0, last_use: 0 }
    }

    fn trim(&self) {
        while let Some(bin) = self.take_one_out() {
            drop(bin);
        }
    }

    /// Moves a mirror into a bin, so that the slow removal holds no lock and a crash leaves no half of it.
    fn take_one_out(&self) -> Option<tempfile::TempDir> {
        let mut places = self.places.lock();
        // A URL that was never fetched must not push out one that was.
        let is_over =
            places.values().filter(|place| place.mirror.is_filled()).count() > self.limits.mirrors;
        let (name, place) = (places.iter())
            .filter(|(_, place)| place.loans == 0 && (is_over || !place.mirror.is_filled()))
            .min_by_key(|(_, place)| place.last_use)?;
        let bin = tempfile::tempdir_in(self.scratch_folder()).ok()?;
        if place.mirror.dir.exists() {
            fs::rename(&place.mirror.dir, bin.path().join(name)).ok()?;
        }
        let name = name.clone();
        places.remove(&name);
        Some(bin)
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting shares the file for a moment.
        self.lock.unlock().ok();
    }
}

/// Keeps a mirror in the cache.
pub(crate) struct Loan {
    pub(crate) mirror: Arc<Mirror>,
    shelf: Arc<Shelf>,
    name: String,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.mirror.note_use();
        let mut places = self.shelf.places.lock();
        let latest = places.values().map(|place| place.last_use).max().unwrap_or_default();
        if let Some(place) = places.get_mut(&self.name) {
            place.loans -= 1;
            place.last_use = latest + 1;
        }
        drop(places);
        self.shelf.trim();
    }
}
