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
mod landing;
mod lease;
mod options;
mod protection;
mod proxy;
mod sandbox;
mod sandboxes;
mod worktree;

pub use engine::Engine;
pub use error::SandboxError;
pub use fleet_guest::Call;
pub use guest_program::find_guest;
pub use options::{DEFAULT_IMAGE, SandboxOptions, parse_size};
pub use sandbox::{Sandbox, View, runs_inside};
pub use sandboxes::{Admission, Farewell, Sandboxes, Setup};
