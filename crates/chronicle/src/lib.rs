//! Reads agents' journals back for people: as a timeline, as transcripts and as the audit.
//!
//! The comments on these types are also the HTTP API's OpenAPI text.

pub mod audit;
mod family;
mod fold;
mod step;
mod timeline;
mod transcript;

pub use family::{read_agent, read_family};
pub use step::*;
pub use timeline::{Bar, Lane, Timeline};
pub use transcript::Transcript;
