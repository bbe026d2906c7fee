//! The connection and the copying of folders, with no container.
#![expect(clippy::unwrap_used, reason = "tests")]

mod connection;
mod tree;
#[cfg(target_os = "linux")]
mod watch;
