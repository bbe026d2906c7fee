//! Agent and worker actors: the shells that give the pure loop a journal, a model, tools and a supervisor.

mod agent_actor;
mod call;
mod config;
mod fleet;
mod gate;
mod hooks;
mod host;
mod restart;
mod worker;

use std::sync::Arc;

pub use config::{Config, SetupError, Variables};
pub use fleet::{Fleet, Mailer, Order, RunHandle};
use fleet_budget::Catalog;
use fleet_bus::Bus;
use fleet_coordinator::Coordinator;
pub use fleet_coordinator::Unavailable;
use fleet_model::Model;
pub use fleet_model::{Endpoint, Provider};
pub use hooks::{Speaker, run_hooks};
pub use host::{Approval, ApprovalRequest, Approver, HookCallback, Host};
pub use restart::MAX_RESTARTS;

/// What a worker's agents reach the world through.
struct Ports {
    bus: Arc<dyn Bus>,
    coordinator: Coordinator,
    model: Model,
    catalog: Arc<Catalog>,
    host: Host,
}
