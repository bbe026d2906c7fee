//! Agent and worker actors: the shells that give the pure loop a journal, a model, tools and a supervisor.

mod agent_actor;
mod budget;
mod call;
mod config;
mod fleet;
mod gate;
mod hooks;
mod host;
mod joined;
mod restart;
mod salvage;
mod sandboxed;
mod site;
mod slot;
mod worker;

use std::{collections::HashMap, sync::Arc};

pub use budget::Budget;
pub use config::{Config, SetupError, Variables};
pub use fleet::{Fleet, Mailer, Order, RunHandle};
use fleet_budget::Catalog;
use fleet_bus::Bus;
pub use fleet_coordinator::Unavailable;
use fleet_model::Model;
pub use fleet_model::{Endpoint, Provider};
use fleet_protocol::{AgentId, Record};
pub use hooks::{Speaker, run_hooks};
pub use host::{Approval, ApprovalRequest, Approver, HookCallback, Host};
use parking_lot::Mutex;
pub use restart::{MAX_DEATHS, MAX_RESTARTS};
pub use salvage::Salvager;
pub use site::{Keeper, Site, Sites, Unplaced};
pub use worker::Worker;

/// What a worker's agents reach the world through.
#[derive(Clone)]
struct Ports {
    bus: Arc<dyn Bus>,
    budget: Arc<dyn Budget>,
    model: Arc<Model>,
    catalog: Arc<Catalog>,
    host: Arc<Host>,
    /// The journals that were read before their agents started.
    recalled: Arc<Mutex<HashMap<AgentId, Vec<Record>>>>,
}

impl Ports {
    fn new(
        bus: Arc<dyn Bus>,
        budget: Arc<dyn Budget>,
        model: Model,
        config: &Config,
        host: Host,
    ) -> Self {
        Self {
            bus,
            budget,
            model: model.into(),
            catalog: config.catalog.clone(),
            host: host.into(),
            recalled: Arc::default(),
        }
    }
}
