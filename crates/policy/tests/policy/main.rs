//! The policy, through its public API, on real folders.

mod bash;
mod bash_paths;
mod hooks;
mod modes;
mod paths;
mod project;
mod properties;
mod rules;
