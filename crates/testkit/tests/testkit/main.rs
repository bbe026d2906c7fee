//! The scripted model, tested over real HTTP, and the benchmark that uses it.

#![expect(clippy::unwrap_used, reason = "a helper that panics fails its test")]

mod bench;
mod billing;
mod caching;
mod client;
mod faults;
mod replies;
mod strictness;
mod thinking;
