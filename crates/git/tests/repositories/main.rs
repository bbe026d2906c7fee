//! Real git, in temporary repositories. The first `git` on `PATH` is the one tested.

mod base;
mod cache;
mod checkout;
mod errors;
mod fetching;
mod fixture;
mod hiding;
mod hostile;
mod isolation;
mod moving;
mod patches;
mod ranges;
mod snapshots;
mod uncommitted;
mod worker;
