//! Reviews a change with parallel agents.
//!
//! A [`Plan`] splits the diff into parts and gives each its reviewers. [`review`] runs them, checks each finding's quote
//! against the code, merges duplicates, has a verifier try to refute what is left, and returns a [`Report`].

mod anchor;
mod checkout;
mod claim;
mod claimed_path;
mod digest;
mod earlier;
mod error;
mod finding;
mod generated;
mod imports;
mod mark;
pub mod markdown;
mod merge;
mod minified;
mod pipeline;
mod plan;
mod progress;
mod prompt;
mod render;
mod renumber;
mod replay;
mod report;
mod reuse;
mod reviewer;
mod rules;
mod sarif;
mod shortfall;
mod source;
mod split;
mod step;
mod tools;
mod triage;
mod visible;

pub use digest::digest;
pub use earlier::{Earlier, History, Standing};
pub use error::ReviewError;
pub use finding::{Dropped, ExcerptLine, Finding, Severity, Side};
pub use mark::Mark;
pub use pipeline::{lasting_part, review, reviewer_scope};
pub use plan::{
    DEFAULT_BUDGET, DEFAULT_MODEL, DEFAULT_PARALLEL, Options, Outline, PartOutline, Plan,
};
pub use progress::{Activity, Progress, Stage, Watcher};
pub use report::{Cost, FileReport, FileStatus, Report, Status, Summary, counted};
pub use source::Source;
pub use tools::{host, toolbox};
pub use visible::visible;
