//! Sandboxes on the real Docker engine, with the images that `scripts/test-images` builds.
#![expect(clippy::unwrap_used, reason = "tests")]

mod changes;
mod confinement;
mod engine;
mod fixture;
mod git;
mod limits;
mod network;
mod sharing;
mod suites;
