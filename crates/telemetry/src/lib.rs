//! Traces, metrics and logs. Each costs nothing until it is started.
//!
//! A span that others hang under must outlive a killed process, so it is a [`Past`]: its id is derived and its times
//! are stored, and whoever reads the store can export it. A [`Span`] is timed in memory, and has no children.

mod agent;
mod content;
mod export;
pub mod log;
pub mod metrics;
mod past;
mod span;
mod traces;

pub use agent::{AgentWatch, Unconfirmed};
pub use past::Past;
pub use span::{Span, current, step, within};
pub use traces::{
    BadSetting, begin, caller, flush, flush_briefly, has_unsent_spans, hurry, is_tracing,
    name_worker, start_tracing, unsure_since,
};
