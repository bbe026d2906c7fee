//! Agent and worker actors: the shells that give the pure loop a journal, a model, tools and a supervisor.

mod agent_actor;
mod call;
mod config;
mod fleet;
mod restart;
mod worker;

use std::sync::Arc;

pub use config::{Config, SetupError, catalog_from_env};
pub use fleet::{Fleet, Interrupter, Order, RunHandle};
use fleet_budget::Catalog;
use fleet_bus::Bus;
use fleet_coordinator::Coordinator;
pub use fleet_coordinator::Unavailable;
pub use fleet_model::Endpoint;
use fleet_model::Model;
use fleet_tools::Toolbox;
pub use restart::MAX_RESTARTS;

/// What a worker's agents reach the world through.
struct Ports {
    bus: Arc<dyn Bus>,
    coordinator: Coordinator,
    model: Model,
    catalog: Arc<Catalog>,
    toolbox: Toolbox,
}
