//! What all of a process's reviews share.

use std::{
    ffi::OsString,
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use fleet_budget::Catalog;
use fleet_git::{GitError, RepositoryCache};
use fleet_process::Environment;
use fleet_review::digest;

use crate::{PullError, secrets::Secrets};

/// A cache serves one process at a time, so each of those that run at once takes the first that is free.
const MAX_CACHES: usize = 64;

/// The repository cache, the models, and the credentials that no comment may hold.
pub struct Surroundings {
    pub(crate) repositories: Arc<RepositoryCache>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) secrets: Arc<Secrets>,
    folder: PathBuf,
}

impl Surroundings {
    /// Opens a cache in the state folder. Git gets `variables`, less the credentials among them.
    pub fn open(
        state_dir: &Path,
        variables: Vec<(OsString, OsString)>,
        catalog: Arc<Catalog>,
    ) -> Result<Self, PullError> {
        let folder = state_dir.join("pulls");
        (DirBuilder::new().recursive(true).mode(0o700).create(&folder))
            .map_err(|cause| PullError::State(folder.clone(), cause))?;
        let harmless = Environment::new(variables.clone());
        let secrets = Secrets::new(variables.iter().filter_map(|(name, value)| {
            let name = name.to_str()?;
            (harmless.get(name).is_none() || Secrets::is_named_like_one(name))
                .then_some(value.to_str()?)
        }));
        let mut number = 0;
        let repositories = loop {
            let for_git = harmless.iter().map(|(name, value)| (name.into(), value.into()));
            match RepositoryCache::open(&folder.join(format!("cache-{number}")), for_git) {
                Err(GitError::CacheInUse { .. }) if number + 1 < MAX_CACHES => number += 1,
                opened => break opened?,
            }
        };
        Ok(Self { repositories: repositories.into(), catalog, secrets: secrets.into(), folder })
    }

    pub(crate) fn file_for(&self, url: &str, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", digest([url.to_lowercase()])))
    }

    /// Two reviews that both read before either had posted would post the same.
    pub(crate) fn lock(&self, url: &str) -> Result<File, PullError> {
        let path = self.file_for(url, "lock");
        let file = File::create(&path).map_err(|cause| PullError::State(path.clone(), cause))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(PullError::Busy),
            Err(TryLockError::Error(cause)) => Err(PullError::State(path, cause)),
        }
    }
}
