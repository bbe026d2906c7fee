//! The reviewers' copy of the code after the change.
//!
//! It holds tracked files only, so an ignored `.env` or a token in `.git/config` is out of their reach.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use fleet_git::GitError;
use tokio_util::sync::CancellationToken;

use crate::{Plan, ReviewError};

/// A folder this young may be one that another review has made and is about to lock.
const GRACE: Duration = Duration::from_secs(60);

/// Removed when dropped. The lock tells a later review whether its owner died instead.
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    _lock: File,
}

impl Checkout {
    /// Gives nothing if it is interrupted. Checkouts with the same root hold the same files.
    pub(crate) async fn create(
        state_dir: &Path,
        plan: &Plan,
        interrupt: &CancellationToken,
    ) -> Result<Option<Self>, ReviewError> {
        let (folder, trees) = (state_dir.join("checkouts"), plan.changeset.trees.clone());
        let name =
            format!("{}-{}", plan.ledger(), trees.as_ref().map_or("", |trees| trees.head_id()));
        let stop = interrupt.child_token();
        let _stop_if_dropped = stop.clone().drop_guard();
        // On a thread of its own, so that the caller's task still hears of Ctrl-C.
        let writing = tokio::task::spawn_blocking(move || {
            let checkout = Self::claim(&folder, &name)
                .map_err(|cause| ReviewError::Checkout(folder, cause))?;
            match trees.map(|trees| trees.check_out(&checkout.root, || stop.is_cancelled())) {
                None | Some(Ok(())) => Ok(Some(checkout)),
                Some(Err(GitError::Stopped)) => Ok(None),
                Some(Err(error)) => Err(error.into()),
            }
        });
        match writing.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
            // A terminal sends Ctrl-C to git too.
            Err(_) if interrupt.is_cancelled() => Ok(None),
            written => written,
        }
    }

    /// `name` must be one that no running review has.
    fn claim(folder: &Path, name: &str) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        for entry in fs::read_dir(folder)?.flatten() {
            let is_old = entry
                .metadata()
                .and_then(|facts| facts.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GRACE));
            if (is_old || entry.file_name() == name)
                && File::open(entry.path()).is_ok_and(|left| left.try_lock().is_ok())
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let root = folder.canonicalize()?.join(name);
        root.to_str().ok_or_else(|| io::Error::other("its path is not UTF-8"))?;
        fs::create_dir(&root)?;
        let lock = File::open(&root)?;
        lock.lock()?;
        Ok(Self { root, _lock: lock })
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
    }
}
