//! Ids, money, conversations and journal events: the words that every other crate shares. No I/O, no clock.

mod call;
mod choice;
mod conversation;
mod hook;
mod id;
mod journal;
mod mail;
mod mcp;
mod money;
mod outcome;
mod permissions;
mod sandbox;
mod spec;
mod team;
mod team_task;
mod tool;
mod tool_shapes;
mod usage;

pub use call::*;
pub use choice::*;
pub use conversation::*;
pub use hook::*;
pub use id::*;
pub use journal::*;
pub use mail::*;
pub use mcp::*;
pub use money::*;
pub use outcome::*;
pub use permissions::*;
pub use sandbox::*;
pub use spec::*;
pub use team::*;
pub use team_task::*;
pub use tool::*;
pub use usage::*;
