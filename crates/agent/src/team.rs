//! Agent teams. The lead is the hub: the roster and the task list are a fold over its journal, which has one writer, so a
//! claim is atomic. A teammate's team tools are requests that it mails to the lead.

mod desk;
mod line;
mod request;
mod roster;
mod tasks;
mod tools;
pub(crate) mod wording;

pub(crate) use desk::serve;
use fleet_protocol::{Letter, Post};
use line::Line;
pub(crate) use request::{read_request, take_name};
pub(crate) use roster::{Member, Presence, Roster};
use tasks::TaskList;
pub use tools::lead_tools;

/// What a lead knows of its team.
#[derive(Debug, Default)]
pub(crate) struct Team {
    pub(crate) roster: Roster,
    pub(crate) tasks: TaskList,
    /// How many messages this run has passed on.
    pub(crate) messages: usize,
}

/// A teammate's side of its dealings with its lead.
#[derive(Debug, Default)]
pub(crate) struct Uplink {
    pub(crate) line: Line<Post, Letter>,
    /// Whether it has called the model since it last said that it was idle.
    pub(crate) has_worked: bool,
    /// Whether a letter has come since then.
    pub(crate) has_read: bool,
}
