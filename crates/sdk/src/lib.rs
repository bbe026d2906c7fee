//! Fleet as a library: [`query`] runs an agent and streams its [`Message`]s.

mod message;
mod options;
mod projection;
mod query;

pub use fleet_protocol::{Effort, Money, PermissionMode};
pub use fleet_runtime::{Config, Endpoint, Interrupter};
pub use message::*;
pub use options::{DEFAULT_MODEL, Options};
pub use query::{MAX_PROMPT_BYTES, Query, QueryError, query};
