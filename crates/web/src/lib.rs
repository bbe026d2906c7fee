//! The WebFetch tool: fetches a page as text, and keeps agents away from private networks.

mod address;
mod error;
mod fetch;
mod guard;
mod html;
pub mod limits;
mod page;
mod redirect;
mod tool;

pub use address::{host_and_port, is_public};
pub use fleet_http::Proxies;
pub use guard::{BadPrivateHost, PrivateHosts};
pub use tool::{UrlFilter, WebFetch};
