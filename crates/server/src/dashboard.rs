//! What the dashboard needs to know of its visitor.

use fleet_api::{Holder, Nothing};
use fleet_bus::now;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{access::Caller, problem::Problem};

/// Whom a token speaks for, and what a page needs to know of the server.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Visitor {
    #[serde(flatten)]
    holder: Holder,
    /// The server's clock, in milliseconds since the Unix epoch.
    now_ms: u64,
}

pub(crate) async fn visitor(caller: Caller, _: Nothing) -> Result<Visitor, Problem> {
    Ok(Visitor { holder: caller.holder, now_ms: now().0 })
}
