//! A worker of a fleet: it gives each run a workspace and tools on this machine, and stores its results.

mod approver;
mod premises;
mod results;
mod sites;
mod workspace;

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use fleet_api::WorkerInfo;
use fleet_bus::Bus;
use fleet_registry::Link;
use fleet_runtime::{Config, SetupError, Worker};
pub use premises::Premises;
use sites::RunSites;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

const HEARTBEAT: Duration = Duration::from_secs(2);

/// A worker cannot start.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// Its folder cannot be used.
    #[error(
        "cannot use {0}: {1}; it must be writable and have room, or set FLEET_STATE_DIR to another folder"
    )]
    Folder(PathBuf, io::Error),
    /// Its repository cache cannot.
    #[error(transparent)]
    Cache(#[from] fleet_git::GitError),
    /// Its settings cannot be used.
    #[error(transparent)]
    Settings(#[from] fleet_sdk::Error),
    /// Its supervisor did not start.
    #[error(transparent)]
    Setup(#[from] SetupError),
}

/// How a worker works.
#[derive(Clone, Debug)]
pub struct Terms {
    /// Its name.
    pub name: String,
    /// How many agents may work at once.
    pub slots: usize,
    /// How long a drain waits for calls and tools.
    pub grace: Duration,
    /// Has its latest heartbeat, for as long as it works.
    pub pulse: watch::Sender<Option<WorkerInfo>>,
}

/// Clears the heartbeat when the work ends, however it does.
struct Flatline<'a>(&'a watch::Sender<Option<WorkerInfo>>);

impl Drop for Flatline<'_> {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

/// Works until `stop` is cancelled and its agents are handed on, or until its lease is lost, which kills them.
pub async fn work(
    bus: Arc<dyn Bus>,
    config: &Config,
    premises: &Premises,
    Terms { name, slots, grace, pulse }: &Terms,
    stop: &CancellationToken,
) -> Result<(), WorkerError> {
    let (link, id) = (Link(bus.clone()), Uuid::new_v4().to_string());
    let sites =
        Arc::new(RunSites::new(link.clone(), config.clone(), premises.clone(), name.clone()));
    let worker = Worker::start(bus, Arc::new(link.clone()), config, sites, *slots).await?;
    let heartbeat = || WorkerInfo {
        id: id.clone(),
        name: name.clone(),
        slots: *slots,
        working: slots - worker.free_slots(),
        agents: worker.agents(),
        draining: stop.is_cancelled(),
    };
    let beating = async {
        while link.hear_worker(heartbeat()).await.is_ok() {
            tokio::time::sleep(HEARTBEAT).await;
        }
    };
    // It does not wait for the coordinator, without which a worker is still ready.
    let pulsing = async {
        let _flat = Flatline(pulse);
        loop {
            pulse.send_replace(Some(heartbeat()));
            tokio::time::sleep(HEARTBEAT).await;
        }
    };
    let draining = async {
        stop.cancelled().await;
        pulse.send_replace(Some(heartbeat()));
        worker.drain(*grace).await;
    };
    tokio::select! { () = beating => {}, () = pulsing => {}, () = draining => {}, () = worker.stopped() => {} }
    Ok(())
}
