//! The HTTP API. A server keeps nothing itself: any number can stand behind one address.

mod access;
mod agents;
mod audit;
mod budget;
mod connections;
mod dashboard;
mod events;
mod fleet;
mod joins;
mod metrics;
mod overview;
mod problem;
mod reviews;
mod routes;
mod routing;
mod runs;
mod trends;
mod webhooks;
mod worker_port;

use std::sync::Arc;

pub use access::{AdminToken, check_team, new_secret};
use fleet_api::Ceiling;
use fleet_budget::Catalog;
use fleet_registry::Link;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
pub use worker_port::serve_worker;

/// A server.
pub struct Server {
    /// The token that is an admin's without being stored.
    pub admin: AdminToken,
    /// The token that opens `/metrics` and nothing else.
    pub metrics_token: Option<AdminToken>,
    /// Where people find Jaeger.
    pub jaeger_url: Option<String>,
    /// What submitters may ask for.
    pub ceiling: Ceiling,
    /// The forges whose webhooks it takes.
    pub webhooks: fleet_forge::Webhooks,
    /// Models and prices.
    pub catalog: Arc<Catalog>,
    /// Its way to the coordinator, while it has one.
    pub link: Mutex<Option<Link>>,
    /// Ends [`serve`](Self::serve).
    pub stop: CancellationToken,
}

impl Server {
    /// Answers until it is stopped, and the requests in progress have their answers.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let stop = self.stop.clone();
        connections::serve(listener, routes::router().with_state(self), stop).await
    }

    fn trace_url(&self, trace_id: Option<&str>) -> Option<String> {
        Some(format!("{}/trace/{}", self.jaeger_url.as_ref()?, trace_id?))
    }

    fn link(&self) -> Result<Link, problem::Problem> {
        self.link.lock().clone().ok_or_else(problem::Problem::no_coordinator)
    }
}
