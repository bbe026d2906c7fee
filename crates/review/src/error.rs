//! Why a review could not start.

use std::{io, path::PathBuf};

use fleet_budget::{ChoiceError, NoPrice};
use fleet_diff::PatchError;
use fleet_git::GitError;
use fleet_runtime::Unavailable;

/// A review that could not start, or whose books cannot be read. What goes wrong in its steps is in its report.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// Git could not give the change.
    #[error(transparent)]
    Git(#[from] GitError),
    /// The patch cannot be read.
    #[error(transparent)]
    Patch(#[from] PatchError),
    /// A reviewer's file or a file of rules cannot be used.
    #[error("{file}: {cause}")]
    Settings {
        /// The file.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A reviewer that does not exist was asked for.
    #[error("there is no reviewer `{name}`; choose from {known}")]
    UnknownReviewer {
        /// The name asked for.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The model or effort cannot be used.
    #[error(transparent)]
    Choice(#[from] ChoiceError),
    /// The model has no price.
    #[error(transparent)]
    NoPrice(#[from] NoPrice),
    /// The reviewers' copy of the code cannot be made.
    #[error(
        "cannot prepare {0}: {1}; it must be writable and have room, or set FLEET_STATE_DIR to another folder"
    )]
    Checkout(PathBuf, io::Error),
    /// The ledger cannot be reached.
    #[error(transparent)]
    Ledger(#[from] Unavailable),
}

impl ReviewError {
    pub(crate) fn in_file(file: impl ToString, cause: impl ToString) -> Self {
        Self::Settings { file: file.to_string(), cause: cause.to_string() }
    }
}
