//! Runs a plan's steps on this worker, with the fleet's journals and budget.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fleet_budget::{Command, Limit};
use fleet_bus::EmbeddedBus;
use fleet_docket::{Dossier, Review};
use fleet_protocol::{AgentId, Money};
use fleet_review::{Cost, Plan, Report, reviewer_scope, toolbox};
use fleet_runtime::{Budget, Fleet, Salvager};
use tokio_util::sync::CancellationToken;

use crate::{
    JobError, Shift,
    annex::Annex,
    diary::Diary,
    purse::{Purse, Shortage, attempt_scope},
};

/// What an attempt's steps came to.
pub(crate) struct Yield {
    /// Its cost is that of all the review's attempts.
    pub(crate) report: Report,
    pub(crate) shortage: Option<Shortage>,
    pub(crate) costs: BTreeMap<String, Money>,
}

/// Counts the calls that dead workers had in flight as unconfirmed. A step that is resumed corrects that from its journal.
pub(crate) async fn bury_earlier_attempts(shift: &Shift, review: &Review) -> Result<(), JobError> {
    for attempt in (1..review.attempts).rev().take(review.deaths as usize) {
        shift.link.send(Command::Forget(attempt_scope(review, attempt))).await?;
    }
    Ok(())
}

/// Exports the spans that dead workers had not, of the steps that this attempt has not taken up, and gives what all
/// attempts have cost.
pub(crate) async fn salvage(
    shift: &Shift,
    review: &Review,
) -> Result<BTreeMap<String, Money>, JobError> {
    let steps = Dossier::read(shift.bus(), review).await?.steps;
    if let Some(place) = review.place() {
        let agents = Vec::from_iter(steps.iter().map(|step| AgentId::new(step.agent.as_str())));
        let provider = shift.shop.config.endpoint.provider.name();
        let salvager = Salvager { bus: shift.bus(), budget: &shift.link, provider };
        salvager.salvage_left(&agents, place, review.updated).await;
    }
    let reviewers = steps.into_iter().map(|step| step.reviewer).collect();
    costs_of(&Purse::new(shift, review), reviewers).await
}

async fn costs_of(
    purse: &Purse,
    reviewers: BTreeSet<String>,
) -> Result<BTreeMap<String, Money>, JobError> {
    let mut costs = BTreeMap::new();
    for reviewer in reviewers {
        let spend = purse.spend(&reviewer_scope(&reviewer)).await?;
        costs.insert(reviewer, spend.total());
    }
    Ok(costs)
}

pub(crate) async fn carry_out(
    shift: &Shift,
    review: &Review,
    plan: &Plan,
    diary: &Diary,
    interrupt: &CancellationToken,
) -> Result<Yield, JobError> {
    let (config, link) = (&shift.shop.config, &shift.link);
    // One limit for all attempts, so that neither a crash nor a deferral buys more.
    link.send(Command::Limit(review.scope(), Limit::forever(plan.budget()))).await?;
    let annex = Annex { fleet: link.0.clone(), local: EmbeddedBus::open(&config.state_dir)? };
    let purse = Arc::new(Purse::new(shift, review));
    let fleet = Fleet::drawing_on(Arc::new(annex), purse.clone(), config, toolbox().into()).await?;
    let watcher = |progress| diary.note(progress);
    let report = diary
        .during(Box::pin(fleet_review::review(plan, &fleet, config, &watcher, interrupt)))
        .await;
    drop(fleet);
    link.send(Command::Forget(attempt_scope(review, review.attempts))).await?;

    let (mut report, costs) = (report??, costs_of(&purse, diary.reviewers()).await?);
    let Cost { total, unconfirmed, overrun, earlier, earlier_unconfirmed } = report.cost;
    report.cost = Cost {
        total: total + earlier,
        unconfirmed: unconfirmed + earlier_unconfirmed,
        overrun,
        earlier: Money::ZERO,
        earlier_unconfirmed: Money::ZERO,
    };
    Ok(Yield { report, shortage: purse.shortage(), costs })
}
