//! A scripted model and other help for tests, benchmarks and the demo.
//!
//! [`ScriptedModel`] serves the Messages API on loopback. A script chooses each reply; the server checks the
//! request as the API would, streams the reply, keeps a prompt cache and adds up a bill. It shares no code or
//! price with the rest of Fleet, so a test can hold Fleet's accounts against it.
//!
//! ```no_run
//! use fleet_testkit::{Reply, ScriptedModel};
//! use serde_json::json;
//!
//! let model = ScriptedModel::start(|request| match request.turn() {
//!     0 => Reply::tool("Read", json!({"file_path": "README.md"})),
//!     _ => Reply::text("It is a README."),
//! });
//! // Run an agent against `model.url()`, then:
//! assert_eq!(model.calls().len(), 2);
//! assert!(model.rejections().is_empty());
//! ```

mod cluster;
pub mod forge;
mod model;
mod nats;
mod relay;
pub mod scripts;
pub mod traces;

pub use cluster::{ADMIN_TOKEN, Api, Process, Streamed, eventually};
pub use model::{API_KEY, Call, Ending, Gate, Reply, Request, ScriptedModel, ToolResult, Usage};
pub use nats::{NatsServer, free_port, service};
pub use relay::Relay;
