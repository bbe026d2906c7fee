//! Why there is no sandbox, and how to mend that.

use std::path::PathBuf;

/// A sandbox cannot be had, or has been lost. Nothing runs on the host instead.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SandboxError {
    /// An option is wrong.
    #[error("the sandbox's {0}: {1}")]
    Option(&'static str, String),
    /// The engine does not answer.
    #[error(
        "a sandbox needs Docker, and the engine at {0} cannot be used ({1}); start it, or set DOCKER_HOST"
    )]
    NoEngine(String, String),
    /// The engine does not have the image.
    #[error(
        "the Docker engine has no image `{0}`; build the default with `make image`, pull yours, or name another with \
         --sandbox-image"
    )]
    NoImage(String),
    /// The program that goes into containers is not installed.
    #[error(
        "a sandbox needs the program fleet-guest beside this one or on PATH; every package of Fleet \
         has both, so reinstall it, or set FLEET_GUEST"
    )]
    NoGuest,
    /// That program would not run in the image.
    #[error(
        "{0} cannot run in the sandbox: {1}; set FLEET_GUEST to a static Linux build for the image's processor"
    )]
    BadGuest(PathBuf, String),
    /// The engine made a container that is less confined than was asked.
    #[error("the Docker engine did not apply {0}, so the container was not used")]
    NotApplied(&'static str),
    /// A step failed.
    #[error("the sandbox could not {0}: {1}")]
    Failed(&'static str, String),
    /// The container has gone.
    #[error("the sandbox's container has stopped: {0}")]
    Lost(String),
}

/// Names the step that an error belongs to.
pub(crate) fn could_not<E: std::error::Error>(step: &'static str) -> impl Fn(E) -> SandboxError {
    move |error| SandboxError::Failed(step, root_cause(&error))
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
