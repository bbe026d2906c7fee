//! Deleting the reviews of a pull request that has long had none. They go together, because they share steps.

use fleet_budget::Command;
use fleet_bus::BusError;
use fleet_registry::Link;

use crate::{Dossier, Review, pull_journal};

/// What they spent stays in their team's, repository's and fleet's totals.
pub(crate) async fn erase(link: &Link, reviews: &[Review]) -> Result<(), BusError> {
    let bus = &*link.0;
    for review in reviews {
        for step in Dossier::read(bus, review).await?.steps {
            bus.remove_journal(&step.agent).await?;
        }
        bus.remove_journal(&Dossier::name(review)).await?;
        link.command(Command::Forget(review.scope())).await?;
    }
    match reviews.first() {
        Some(review) => bus.remove_journal(&pull_journal(&review.address)).await,
        None => Ok(()),
    }
}
