//! Carries out reviews of pull requests on a worker.
//!
//! A review's steps share its checkout, so they run on its worker. All that they record is on the bus and all that is
//! posted is read back from the forge, so any other worker can take over.

mod annex;
mod diary;
mod job;
mod lease;
mod pacer;
mod poll;
mod purse;
mod steps;
mod triage;

use std::{collections::HashMap, panic::AssertUnwindSafe, path::Path, sync::Arc, time::Duration};

use fleet_bus::{Bus, BusError};
use fleet_docket::{Orders, Roll, desk};
use fleet_forge::{ForgeError, Forges};
use fleet_pulls::{PullError, Surroundings};
use fleet_registry::{Link, Refusal};
use fleet_review::ReviewError;
use fleet_runtime::{Config, SetupError, Unavailable};
use futures::FutureExt;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// Why a review, or this worker, cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// The forge, git or the repository's settings.
    #[error(transparent)]
    Pull(#[from] PullError),
    /// The bus.
    #[error(transparent)]
    Bus(#[from] BusError),
    /// The model's client.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The docket takes no more.
    #[error(transparent)]
    Refused(Refusal),
}

impl From<ForgeError> for JobError {
    fn from(error: ForgeError) -> Self {
        Self::Pull(error.into())
    }
}

impl From<ReviewError> for JobError {
    fn from(error: ReviewError) -> Self {
        Self::Pull(error.into())
    }
}

impl From<Unavailable> for JobError {
    fn from(error: Unavailable) -> Self {
        ReviewError::from(error).into()
    }
}

/// What a worker reviews with. It outlasts a lease.
pub struct Workshop {
    forges: Forges,
    around: Surroundings,
    config: Config,
    name: String,
    slots: usize,
}

/// What the reviews under one lease share.
struct Shift {
    shop: Arc<Workshop>,
    link: Link,
    forges: Forges,
    id: String,
    /// Cancelled when the worker drains.
    stop: CancellationToken,
}

impl Shift {
    fn bus(&self) -> &dyn Bus {
        &*self.link.0
    }
}

impl Workshop {
    /// Gives nothing if there are no `slots`, or no credential for any forge. No other process may use `folder`.
    pub fn open(
        config: &Config,
        folder: &Path,
        name: &str,
        slots: usize,
    ) -> Result<Option<Arc<Self>>, JobError> {
        let forges = Forges::from_variables(&|name| config.variables.text(name))?;
        if slots == 0 || !forges.servers().any(|(_, has_credential)| has_credential) {
            return Ok(None);
        }
        let around =
            Surroundings::open(folder, config.variables.pairs().collect(), config.catalog.clone())?;
        let config = Config { state_dir: folder.to_owned(), ..config.clone() };
        Ok(Some(Arc::new(Self { forges, around, config, name: name.to_owned(), slots })))
    }

    /// The forges whose pull requests it reviews.
    pub fn servers(&self) -> Vec<String> {
        self.forges
            .servers()
            .filter(|(_, has_credential)| *has_credential)
            .map(|it| it.0.to_owned())
            .collect()
    }

    /// Reviews until `stop` is cancelled and its reviews are handed on, for which they get `grace`, or until its lease is lost.
    pub async fn work(
        self: Arc<Self>,
        bus: Arc<dyn Bus>,
        grace: Duration,
        stop: &CancellationToken,
    ) {
        let forges = self.forges.paced_by(Arc::new(pacer::Shared(bus.clone())));
        let (id, link) = (Uuid::new_v4().to_string(), Link(bus));
        let shift = Arc::new(Shift { shop: self, link, forges, id, stop: stop.clone() });
        let out_of_time = stop.cancelled().then(|()| tokio::time::sleep(grace));
        tokio::select! { _ = take_orders(shift) => {}, () = out_of_time => {} }
    }
}

async fn take_orders(shift: Arc<Shift>) -> Result<(), BusError> {
    let (mut jobs, mut polls) = (JoinSet::new(), JoinSet::new());
    // For each review here, the newest of its pull request.
    let mut held = HashMap::<u64, watch::Sender<u64>>::new();
    loop {
        while let Some(ended) = jobs.try_join_next() {
            ended.into_iter().for_each(|number| drop(held.remove(&number)));
        }
        while polls.try_join_next().is_some() {}
        let is_draining = shift.stop.is_cancelled();
        if is_draining && jobs.is_empty() {
            return Ok(());
        }
        let roll = Roll {
            worker: shift.id.clone(),
            servers: shift.shop.servers(),
            slots: if is_draining { 0 } else { shift.shop.slots },
            held: held.iter().map(|(number, newest)| (*number, *newest.borrow())).collect(),
            can_poll: polls.is_empty() && !is_draining,
        };
        let Orders { offers, doubts, poll } = tokio::select! {
            orders = desk::ROLL.ask(shift.bus(), &roll) => orders?,
            () = shift.stop.cancelled(), if !is_draining => continue,
        };
        for (number, newest) in doubts {
            held.get(&number).map(|news| news.send_replace(newest));
        }
        for (number, address) in offers {
            let (news, doubts) = watch::channel(number);
            held.insert(number, news);
            // One that panics is offered again, and that counts as a death.
            let job = AssertUnwindSafe(Box::pin(job::run(shift.clone(), number, address, doubts)));
            jobs.spawn(job.catch_unwind().map(move |_| number));
        }
        if let Some(poll) = poll {
            polls.spawn(Box::pin(poll::run(shift.clone(), poll)));
        }
    }
}
