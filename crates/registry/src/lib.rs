//! The elected coordinator's record of runs and tokens, and the way to reach it from any process of the fleet.
//!
//! One process at a time writes the ledger and the registry. It queues each team's runs, offers a few of each to the
//! workers, and decides which result is a run's one result. Prompts, options and results are [`Document`]s beside it.

mod book;
mod document;
mod leader;
mod link;
mod messages;
mod retention;
mod run;

pub use book::{Act, Deed};
pub use document::Document;
pub use leader::{Office, Policy};
pub use link::Link;
pub use messages::*;
pub use run::{Conclusion, Run, Stage};
