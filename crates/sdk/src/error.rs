//! Why a session could not start, or could not take a request.

use std::{io, path::PathBuf};

use fleet_budget::{ChoiceError, NoPrice};
use fleet_bus::BusError;
use fleet_policy::RuleError;
use fleet_runtime::{SetupError, Unavailable};
use fleet_settings::SettingsError;

use crate::MAX_PROMPT_BYTES;

/// A session that could not start, or a request that it could not take. Nothing was spent on it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The prompt is blank.
    #[error("the prompt is empty; give the agent something to do")]
    EmptyPrompt,
    /// The prompt is too long.
    #[error("the prompt is larger than {} MiB; put the material in files that the agent can read", MAX_PROMPT_BYTES >> 20)]
    LongPrompt,
    /// A folder cannot be used.
    #[error("cannot work in {0}: {1}")]
    Folder(PathBuf, io::Error),
    /// An option is wrong, for the reason given.
    #[error("{0}")]
    Option(String),
    /// `bypassPermissions` was asked for where nothing would contain it.
    #[error(
        "bypassPermissions lets the model run anything, so a session must start with `--sandbox docker`, or with \
         `--sandbox none` or IS_SANDBOX=1 on a machine that is its to use, and its settings must allow the mode"
    )]
    Bypass,
    /// There is no session with this id.
    #[error(
        "no conversation found with session ID {0}; `fleet sessions list` shows those that exist"
    )]
    UnknownSession(String),
    /// The session had a guard that this run lacks.
    #[error("this session was guarded by a {0} callback; pass one again to resume it")]
    MissingGuard(String),
    /// The session has closed.
    #[error("the session has closed")]
    Closed,
    /// The model or effort cannot be used.
    #[error(transparent)]
    Choice(#[from] ChoiceError),
    /// There is a budget, and the model has no price.
    #[error(transparent)]
    NoPrice(#[from] NoPrice),
    /// A permission rule or a hook's matcher cannot be read.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// A settings file is wrong.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// A sandbox is needed, and cannot be had.
    #[error(transparent)]
    Sandbox(#[from] fleet_sandbox::SandboxError),
    /// The fleet cannot start.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// A journal cannot be used.
    #[error(transparent)]
    Journal(#[from] BusError),
    /// The ledger cannot be reached.
    #[error(transparent)]
    Ledger(#[from] Unavailable),
}
