//! Why a pull request could not be reviewed, or its review not be shown.

use std::{io, path::PathBuf};

use fleet_forge::ForgeError;
use fleet_git::GitError;
use fleet_review::ReviewError;
use fleet_settings::SettingsError;

/// What goes wrong in a review's steps is in its report instead.
#[derive(Debug, thiserror::Error)]
pub enum PullError {
    /// The forge could not be asked, or said no.
    #[error(transparent)]
    Forge(#[from] ForgeError),
    /// Git could not give the change.
    #[error(transparent)]
    Git(#[from] GitError),
    /// The change cannot be planned.
    #[error(transparent)]
    Review(#[from] ReviewError),
    /// The repository's settings are wrong.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The state folder cannot be used.
    #[error(
        "cannot use {0}: {1}; it must be writable and have room, or set FLEET_STATE_DIR to another folder"
    )]
    State(PathBuf, io::Error),
    /// Another review that shares the state folder has this pull request.
    #[error("another review of this pull request is running")]
    Busy,
    /// There is no point in posting.
    #[error("the pull request is closed")]
    Closed,
    /// The findings are about a commit that is no longer the tip.
    #[error("the pull request got a newer commit during the review; review it again")]
    Superseded,
}
