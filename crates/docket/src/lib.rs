//! A fleet's record of its reviews of pull requests: which are wanted, who has each, and what came of them.
//!
//! One server at a time keeps it, and everyone else asks through the [`desk`]. News of a pull request is only a hint, as it
//! can come late, twice or out of order. So nothing here ends a review: its worker asks the forge, and decides.

mod cases;
pub mod desk;
mod dossier;
mod messages;
mod office;
mod passage;
mod retention;
mod review;
mod rules;

pub use dossier::{Dossier, Entry, PULL_FORMAT, pull_journal};
pub use messages::*;
pub use office::keep;
pub use review::{Cause, Outcome, Review, Tally, Wait};
pub use rules::{Policy, Rules, covers, objection};
