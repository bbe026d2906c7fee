//! Child processes that never outlive Fleet.
//!
//! Each command leads a new session and carries a marker variable, by which its descendants are found and
//! killed. A watchdog does the same if Fleet dies first. This is housekeeping and not a sandbox: a process that
//! both leaves the session and clears its variables is not found.

mod child;
mod environment;
mod family;
mod proc;
mod watchdog;

pub use child::{Ending, GuardedChild, MARKER_PREFIX};
pub use environment::{Environment, is_credential};
pub use proc::process_ids;
pub use watchdog::forgo_watchdogs;
