//! The agent loop, as state and input in, records and effects out. No I/O, no clock.
//!
//! The caller stores a [`Step`]'s records, and only then carries out its effects. Recovery folds the stored records and
//! takes the same path as any other step, so there is no second loop to keep right.

mod history;
mod machine;
mod retry;
mod sequel;
mod state;
mod step;
mod subagent;
mod turn;

pub use machine::Agent;
pub use state::OutOfOrder;
pub use step::{Call, CallEnd, Effect, Input, Step};
pub use subagent::{MAX_DEPTH, MAX_OPEN_SUBAGENTS, agent_tool, general_purpose};
