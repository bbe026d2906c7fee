//! Real git, in temporary repositories. The first `git` on `PATH` is the one tested.

mod base;
mod checkout;
mod errors;
mod fixture;
mod hiding;
mod isolation;
mod patches;
mod ranges;
mod uncommitted;
