//! The review service's part in a server and in a worker.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use clap::Args;
use fleet_bus::{Bus, BusError};
use fleet_docket::Policy;
use fleet_forge::Forges;
use fleet_jobs::Workshop;
use fleet_pulls::MOST_COMMENTS;
use fleet_review::DEFAULT_MODEL;
use fleet_sdk::{Config, Variables};
use fleet_worker::{Premises, Terms};
use tokio_util::sync::CancellationToken;

use super::{RETRY_DELAY, WorkerFlags, log};

#[derive(Args)]
#[command(next_help_heading = "Reviews")]
pub(crate) struct ReviewFlags {
    /// A repository whose pull requests are reviewed, or the start of some and a *
    #[arg(long, value_name = "URL", env = "FLEET_REVIEW_REPOSITORIES", value_delimiter = ',')]
    review_repository: Vec<String>,
    /// A file that says which are reviewed, how, and which team pays
    #[arg(long, value_name = "FILE", env = "FLEET_REVIEWS")]
    reviews: Option<PathBuf>,
}

impl ReviewFlags {
    /// A mistake stops the server now, instead of failing every review later.
    pub(super) fn policy(
        &self,
        variables: &Variables,
        runs: &fleet_registry::Policy,
    ) -> anyhow::Result<Policy> {
        let policy = Policy::read(&self.review_repository, self.reviews.as_deref())?;
        let (forges, catalog) =
            (Forges::from_variables(&|name| variables.text(name))?, variables.catalog()?);
        let servers: Vec<_> = forges.servers().map(|(server, _)| server).collect();
        policy.check_patterns(&servers).map_err(|cause| anyhow!(cause))?;
        for (pattern, rules) in &policy.entries {
            let check = || {
                catalog.price(
                    &catalog.choose(rules.model.as_deref().unwrap_or(DEFAULT_MODEL), None)?.id,
                )?;
                ensure!(
                    rules.max_budget_usd != Some(fleet_protocol::Money::ZERO),
                    "max_budget_usd must be above 0"
                );
                ensure!(
                    rules.max_comments <= Some(MOST_COMMENTS),
                    "max_comments is at most {MOST_COMMENTS}"
                );
                rules
                    .team
                    .iter()
                    .try_for_each(|team| fleet_server::check_team(team).map_err(|it| anyhow!(it)))
            };
            check().map_err(|cause| anyhow!("the rules for {pattern}: {cause}"))?;
        }
        Ok(Policy { max_queue: runs.max_queue, keep: runs.keep, ..policy })
    }
}

/// Stands for keeper of the docket, and ends only if what is stored cannot be read.
pub(super) async fn keep_docket(bus: Arc<dyn Bus>, policy: &Policy) -> anyhow::Error {
    loop {
        let Err(error) = Box::pin(fleet_docket::keep(bus.clone(), policy.clone())).await;
        match error {
            BusError::Busy(_) => {}
            BusError::Nats(_) | BusError::LeaseLost => {
                log(format!("cannot keep the record of reviews: {error}"))
            }
            lasting => return lasting.into(),
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

/// A worker's reviews, if it has a credential for any forge.
pub(super) struct Reviewing(Option<Arc<Workshop>>, Duration);

impl Reviewing {
    pub(super) fn open(
        flags: &WorkerFlags,
        config: &Config,
        premises: &Premises,
        terms: &Terms,
    ) -> anyhow::Result<Self> {
        let shop =
            Workshop::open(config, premises.folder(), &terms.name, flags.review_slots.into());
        let shop = shop.map_err(|cause| anyhow!("cannot review pull requests: {cause}"))?;
        shop.iter().for_each(|shop| {
            log(format!("it reviews pull requests of {}", shop.servers().join(" and ")))
        });
        Ok(Self(shop, terms.grace))
    }

    /// Reviews for as long as `runs` goes on, and through its drain.
    pub(super) async fn beside<E>(
        &self,
        bus: Arc<dyn Bus>,
        stop: &CancellationToken,
        runs: impl Future<Output = Result<(), E>>,
    ) -> Result<(), E> {
        let drain = stop.child_token();
        let reviews = async {
            if let Some(shop) = self.0.clone() {
                Box::pin(shop.work(bus, self.1, &drain)).await;
            }
            Ok(())
        };
        let runs = async {
            let _drain = drain.drop_guard_ref();
            runs.await
        };
        tokio::try_join!(Box::pin(runs), reviews).map(drop)
    }
}
