//! The built-in tools: Read, Glob and Grep, run in this process and confined to a [`Workspace`].
//!
//! A tool's output depends only on its input and the files. It holds no timing and no absolute path, so the
//! same call on a copy of the workspace gives the same bytes.

mod blocking;
mod glob;
mod grep;
pub mod limits;
mod page;
mod patterns;
mod read;
mod shortlist;
mod text;
mod tool;
mod toolbox;
mod walk;
mod workspace;

pub use tool::{Tool, parse_input};
pub use toolbox::Toolbox;
pub use workspace::{FileError, Workspace};
