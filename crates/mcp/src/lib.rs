//! Tools from MCP servers: child processes, streamable HTTP, and servers inside the host program.
//!
//! Nothing that a server sends is trusted to be acceptable to the model's API: names, schemas and images are
//! checked here.

mod clients;
mod connection;
mod diagnosis;
mod hosted;
mod http;
pub mod limits;
mod link;
mod names;
mod result;
mod schema;
mod stdio;
mod text;
mod tool;

pub use clients::{McpClients, ServerStatus};
pub use hosted::Relay;
pub use stdio::Launcher;
