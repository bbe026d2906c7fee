//! A Docker container for each agent. `docs/sandbox.md` is the manual.
//!
//! The folder on this machine stays the truth. Containers work on a copy, and what they change comes back as data after
//! each call, so losing a container loses nothing that was recorded.

mod blueprint;
mod container;
mod copy;
mod domains;
mod engine;
mod error;
mod git;
mod guest_program;
mod history;
mod hook_programs;
mod landing;
mod lease;
mod plan;
mod protection;
mod proxy;
mod sandbox;
mod sandboxes;
mod transfer;
mod worktree;

use std::io;

pub use engine::Engine;
pub use error::SandboxError;
pub use fleet_guest::Call;
pub use sandbox::{Sandbox, View, spec_of};
pub use sandboxes::{Admission, Farewell, Sandboxes, Setup, attic_of};

/// Runs blocking work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
