//! The scripted model, tested over real HTTP.

#![expect(clippy::unwrap_used, reason = "a helper that panics fails its test")]

mod billing;
mod caching;
mod client;
mod faults;
mod replies;
mod strictness;
mod thinking;
