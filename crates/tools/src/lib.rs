//! The built-in tools that run in this process. Those that touch files are confined to a [`Workspace`].
//!
//! A tool's output depends only on its input, the files and the agent's memory. It holds no timing, and paths in
//! the root are relative, so the same call on a copy of the workspace gives the same bytes.

#![allow(clippy::result_large_err, reason = "a call ends in one `ToolOutput` either way")]

mod arguments;
mod ask;
mod blocking;
mod editing;
mod fingerprint;
mod glob;
mod grep;
pub mod limits;
mod notebook;
mod page;
mod patterns;
mod read;
mod shortlist;
mod skill;
mod text;
mod todo;
mod tool;
mod toolbox;
mod walk;
mod workspace;

pub use arguments::fill_arguments;
pub use ask::AskUserQuestion;
pub use read::check_image;
pub use skill::{Skill, SkillTool};
pub use tool::{Tool, ToolContext, parse_input};
pub use toolbox::Toolbox;
pub use workspace::{FileError, Workspace, resolve_path};
