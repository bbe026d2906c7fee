//! What the HTTP API takes and gives, and a client for it. The comments on these types are also its OpenAPI text.

mod budget;
mod ceiling;
mod client;
mod fleet;
mod joining;
mod options;
mod page;
mod reviews;
mod runs;

pub use budget::*;
pub use ceiling::*;
pub use client::{Client, ClientError, Event, Events};
pub use fleet::*;
pub use joining::*;
pub use options::*;
pub use page::page;
pub use reqwest::Method;
pub use reviews::*;
pub use runs::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The largest body of a request.
pub const MAX_BODY_BYTES: usize = 8 << 20;

/// An empty object.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// The body of every error status.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// What went wrong, and how to mend it.
    pub error: String,
}
