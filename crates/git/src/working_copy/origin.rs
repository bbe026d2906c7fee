//! What a working copy has outside its folder, beyond the agent's reach.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

use super::folder::unless_gone;
use super::index::Moment;
use super::refs::Refs;
use crate::GitError;
use crate::cache::{Loan, Shelf};
use crate::error::could_not;
use crate::scratch::Scratch;

pub(super) struct Origin {
    pub(super) base: Option<(Loan, String)>,
    pub(super) shelf: Arc<Shelf>,
}

impl Origin {
    pub(super) fn commit(&self) -> Option<&str> {
        self.base.as_ref().map(|(_, commit)| commit.as_str())
    }

    pub(super) fn first_refs(&self) -> Option<Refs> {
        self.commit().map(Refs::starting_at)
    }

    /// A private repository that has the mirror's objects. Git runs nowhere else.
    pub(super) fn scratch(&self) -> Result<Scratch, GitError> {
        let mirror = self.base.as_ref().map(|(loan, _)| &loan.mirror.dir);
        let objects = mirror.map(|mirror| mirror.join("objects"));
        let (parent, environment) = (self.shelf.scratch_folder(), &self.shelf.environment);
        let scratch = Scratch::borrowing(&parent, environment, objects.as_deref(), "sha1")?;
        if let Some(mirror) = mirror {
            unless_gone(fs::copy(mirror.join("shallow"), scratch.path("shallow")))
                .map_err(could_not("read the repository cache"))?;
        }
        Ok(scratch)
    }

    pub(super) fn now(&self) -> Result<Moment, GitError> {
        Moment::now(&self.shelf.snapshot_folder()).map_err(could_not("write a temporary file"))
    }

    /// Keeps a snapshot out of memory, and holds no file open.
    pub(super) fn store(&self, snapshot: &[u8]) -> Result<TempPath, GitError> {
        NamedTempFile::new_in(self.shelf.snapshot_folder())
            .and_then(|mut file| file.write_all(snapshot).map(|()| file.into_temp_path()))
            .map_err(could_not("store a snapshot in the repository cache"))
    }
}
