//! The change to review, from wherever it comes.

use std::path::Path;

use fleet_diff::FileDiff;
use fleet_git::{Comparison, GitError, LeftOut, Repository};

use crate::ReviewError;

/// What to review.
#[derive(Clone, Debug)]
pub enum Source {
    /// What `head` has done since it left `base`.
    Range {
        /// The branch that the change is meant for.
        base: String,
        /// The change's tip.
        head: String,
    },
    /// The work tree, against `HEAD` or against where `HEAD` left `base`.
    Uncommitted {
        /// The branch that the change is meant for.
        base: Option<String>,
    },
    /// The bytes of a patch file.
    Patch(Vec<u8>),
}

pub(crate) struct Changeset {
    pub(crate) files: Vec<FileDiff>,
    pub(crate) left_out: Vec<LeftOut>,
    /// The trees before and after. A patch that fits no repository has none.
    pub(crate) trees: Option<Comparison>,
    /// Keeps the steps of one repository from being reused for another.
    pub(crate) repository: String,
}

impl Changeset {
    pub(crate) fn load(source: &Source, folder: Option<&Path>) -> Result<Self, ReviewError> {
        let repository = folder.map_or(Err(GitError::NotARepository), Repository::discover);
        let identity = repository
            .as_ref()
            .map(|repository| repository.identity().display().to_string())
            .unwrap_or_default();
        let mut trees = match source {
            Source::Range { base, head } => repository?.compare_range(base, head)?,
            Source::Uncommitted { base } => repository?.compare_uncommitted(base.as_deref())?,
            Source::Patch(patch) => {
                let files = fleet_diff::parse_patch(patch)?;
                let applied = match repository {
                    Ok(repository) => repository.compare_patch(patch, &files)?,
                    Err(GitError::NotARepository | GitError::NotInstalled) => None,
                    Err(error) => return Err(error.into()),
                };
                let Some(trees) = applied else {
                    return Ok(Self {
                        files,
                        left_out: Vec::new(),
                        trees: None,
                        repository: identity,
                    });
                };
                trees
            }
        };
        let (files, left_out) =
            (std::mem::take(&mut trees.files), std::mem::take(&mut trees.left_out));
        Ok(Self { files, left_out, trees: Some(trees), repository: identity })
    }
}
