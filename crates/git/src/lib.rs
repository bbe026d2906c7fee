//! Diffs, snapshots and checkouts, through the `git` program. Every call blocks.
//!
//! The user's repository is only asked where it is, what its refs mean and how its work tree is
//! set up. All other work happens in a temporary repository that borrows its objects and reads no
//! settings, so neither the user's configuration nor the change under review can alter a result
//! or run a program.
//!
//! Workers use a [`RepositoryCache`] instead, and give each agent a [`WorkingCopy`] from it.

mod attributes;
mod binary_notice;
mod blobs;
mod cache;
mod changes;
mod checkout;
mod command;
mod comparison;
mod content;
mod environment;
mod error;
mod hunks;
mod listings;
mod partial_clone;
mod patch;
mod repository;
mod revisions;
mod scratch;
mod snapshot;
mod source_code;
mod temporary;
mod threads;
mod tree;
mod working_copy;

pub use binary_notice::take_withheld_text;
pub use cache::{CacheLimits, Login, Proposal, RepositoryCache};
pub use comparison::{Comparison, LeftOut};
pub use error::GitError;
pub use repository::Repository;
pub use working_copy::WorkingCopy;

/// The largest file that is diffed or checked out.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// The most diff text that one comparison reads.
pub const MAX_DIFF_BYTES: u64 = 256 << 20;

/// The most files that are reviewed in a folder which only the change's own ignore rules hide.
pub const MAX_HIDDEN_FOLDER_FILES: usize = 200;

/// The largest snapshot of a [`WorkingCopy`].
pub const MAX_SNAPSHOT_BYTES: u64 = 64 << 20;
