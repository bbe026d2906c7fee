//! The agent loop, as state and input in, records and effects out. No I/O, no clock.
//!
//! The caller stores a [`Step`]'s records, and only then carries out its effects. Recovery folds the stored records and
//! takes the same path as any other step, so there is no second loop to keep right.

mod compaction;
mod history;
mod machine;
mod placement;
mod retry;
mod sequel;
mod size;
mod state;
mod step;
mod subagent;
mod team;
mod tool_search;
mod turn;
mod web;

pub use machine::Agent;
pub use state::{OutOfOrder, stored_spec};
pub use step::{Call, CallEnd, Effect, HookJob, Input, Remarks, Step, ToolEnd, ToolJob, ToolStage};
pub use subagent::{MAX_DEPTH, MAX_OPEN_SUBAGENTS, agent_tool, built_in_subagents};
pub use team::lead_tools;
pub use tool_search::tool_search_tool;
pub use turn::is_answered_by_the_loop;
pub use web::web_search_tool;
