//! A worker's bare mirrors of remote repositories.

mod login;
mod mirror;
mod proposal;
mod remote;
mod shelf;

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use self::login::Login;
pub use self::proposal::Proposal;
use self::remote::{Reference, Url};
pub(crate) use self::remote::{is_commit_id, is_ref_name};
pub(crate) use self::shelf::{Loan, Shelf};
use crate::environment::Environment;
use crate::{GitError, WorkingCopy};

/// The bounds of a [`RepositoryCache`].
#[derive(Clone, Copy, Debug)]
pub struct CacheLimits {
    /// Past this many mirrors, the least recently used that are not in use are dropped. 64 by default.
    pub mirrors: usize,
    /// The longest that one fetch may take. Ten minutes by default.
    pub fetch_time: Duration,
}

impl Default for CacheLimits {
    fn default() -> Self {
        Self { mirrors: 64, fetch_time: Duration::from_secs(600) }
    }
}

/// Mirrors in a folder that one process uses at a time, and that survives its death.
pub struct RepositoryCache {
    shelf: Arc<Shelf>,
}

impl RepositoryCache {
    /// Opens or makes the cache. The git settings that `variables` lead to apply to fetching only.
    pub fn open(
        folder: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, GitError> {
        Self::open_with_limits(folder, variables, CacheLimits::default())
    }

    /// As [`open`](Self::open), with other limits than the default.
    pub fn open_with_limits(
        folder: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        limits: CacheLimits,
    ) -> Result<Self, GitError> {
        let environment = Environment::new(variables).outside_any_repository();
        Ok(Self { shelf: Arc::new(Shelf::open(folder, environment, limits)?) })
    }

    /// The full id of the commit that a branch, tag, full ref or commit id means, in that order.
    ///
    /// `None` is the remote's `HEAD`. This fetches, unless it is given the full id of a cached commit.
    pub fn resolve(&self, url: &str, reference: Option<&str>) -> Result<String, GitError> {
        Ok(self.find(url, reference)?.1)
    }

    /// Checks a URL's commit out into a new or empty folder. With no origin the folder stays empty.
    pub fn working_copy(
        &self,
        origin: Option<(&str, &str)>,
        folder: &Path,
    ) -> Result<WorkingCopy, GitError> {
        let origin = origin.map(|(url, commit)| self.find(url, Some(commit))).transpose()?;
        WorkingCopy::new(Arc::clone(&self.shelf), origin, folder)
    }

    fn find(&self, url: &str, reference: Option<&str>) -> Result<(Loan, String), GitError> {
        let (url, reference) = (Url::parse(url)?, Reference::parse(reference)?);
        let loan = self.shelf.lend(&url);
        let commit = loan.mirror.resolve(&url, reference)?;
        Ok((loan, commit))
    }
}

// The environment may hold secrets.
impl fmt::Debug for RepositoryCache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("RepositoryCache").finish_non_exhaustive()
    }
}
