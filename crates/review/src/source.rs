//! The change to review, from wherever it comes.

use std::{path::Path, sync::Arc};

use fleet_diff::FileDiff;
use fleet_git::{Comparison, GitError, LeftOut, Repository, take_withheld_text};

use crate::ReviewError;

const EMPTY_PATCH: &str = "The patch is empty; check the command that made it.";
const ONLY_UNCOMMITTED: &str =
    "No commit differs from the base; add --uncommitted to review the edits in the work tree.";
const NOTHING_UNCOMMITTED: &str =
    "To review a branch's commits, add --base and the branch that it is meant for.";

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
    pub(crate) trees: Option<Arc<Comparison>>,
    /// Keeps the steps of one repository from being reused for another.
    pub(crate) repository: String,
    /// What the user may have meant, if nothing changed.
    pub(crate) hint: Option<&'static str>,
}

impl Changeset {
    pub(crate) fn placed(mut trees: Comparison, repository: String) -> Self {
        Self {
            files: std::mem::take(&mut trees.files),
            left_out: std::mem::take(&mut trees.left_out),
            trees: Some(Arc::new(trees)),
            repository,
            hint: None,
        }
    }

    pub(crate) fn load(source: &Source, folder: Option<&Path>) -> Result<Self, ReviewError> {
        let repository = folder.map_or(Err(GitError::NotARepository), Repository::discover);
        let identity = repository
            .as_ref()
            .map(|repository| repository.identity().display().to_string())
            .unwrap_or_default();
        let placed = |trees| Self::placed(trees, identity.clone());
        Ok(match source {
            Source::Range { base, head } => {
                let repository = repository?;
                let changeset = placed(repository.compare_range(base, head)?);
                let has_edits = || {
                    repository.compare_uncommitted(None).is_ok_and(|work| !work.files.is_empty())
                };
                let is_mistaken = changeset.is_empty() && head == "HEAD" && has_edits();
                Self { hint: is_mistaken.then_some(ONLY_UNCOMMITTED), ..changeset }
            }
            Source::Uncommitted { base } => {
                let changeset = placed(repository?.compare_uncommitted(base.as_deref())?);
                let is_mistaken = changeset.is_empty() && base.is_none();
                Self { hint: is_mistaken.then_some(NOTHING_UNCOMMITTED), ..changeset }
            }
            Source::Patch(patch) => {
                let mut files = fleet_diff::parse_patch(patch)?;
                let repository = match repository {
                    Err(GitError::NotARepository | GitError::NotInstalled) => None,
                    found => Some(found?),
                };
                let trees = repository.as_ref().map(|found| found.compare_patch(patch, &files));
                if let Some(trees) = trees.transpose()?.flatten() {
                    return Ok(placed(trees));
                }
                let hint = files.is_empty().then_some(EMPTY_PATCH);
                let left_out = take_withheld_text(&mut files, repository.as_ref())?;
                Self { files, left_out, trees: None, repository: identity, hint }
            }
        })
    }

    fn is_empty(&self) -> bool {
        self.files.is_empty() && self.left_out.is_empty()
    }
}
