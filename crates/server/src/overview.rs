//! All that the dashboard's first page shows. A browser spends longer on each request than the server does on them all.

use fleet_api::{
    BudgetReport, Nothing, ReviewFilter, ReviewStatus, ReviewSummary, RunFilter, RunSummary,
    Status, Workers,
};
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    access::Caller,
    budget,
    fleet::{self, Queue},
    problem::Problem,
    reviews, runs,
    trends::{self, Trends},
};

const MOST_RUNNING: usize = 100;
const MOST_TROUBLED: usize = 6;

/// The fleet at a glance. Each part holds what its own path would show to the same token.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Overview {
    /// Only the fleet's scope and that of the token's team.
    budget: BudgetReport,
    trends: Trends,
    workers: Workers,
    queue: Queue,
    /// The newest 100 of each that are running.
    running: Work,
    /// The newest 6 of each status that needs attention.
    troubled: Work,
}

/// Runs and reviews.
#[derive(Serialize, JsonSchema)]
struct Work {
    runs: Vec<RunSummary>,
    reviews: Vec<ReviewSummary>,
}

async fn newest(
    caller: &Caller,
    most: usize,
    of_runs: &[Status],
    of_reviews: &[ReviewStatus],
) -> Result<Work, Problem> {
    let limit = Some(most);
    let runs = of_runs.iter().map(|it| {
        runs::list(caller.clone(), RunFilter { status: Some(*it), limit, ..Default::default() })
    });
    let reviews = of_reviews.iter().map(|it| {
        reviews::list(
            caller.clone(),
            ReviewFilter { status: Some(*it), limit, ..Default::default() },
        )
    });
    let (runs, reviews) = tokio::try_join!(try_join_all(runs), try_join_all(reviews))?;
    Ok(Work {
        runs: runs.into_iter().flat_map(|page| page.runs).collect(),
        reviews: reviews.into_iter().flat_map(|page| page.reviews).collect(),
    })
}

pub(crate) async fn report(caller: Caller, _: Nothing) -> Result<Overview, Problem> {
    let troubles = [ReviewStatus::Failed, ReviewStatus::Partial, ReviewStatus::Deferred];
    let (mut budget, trends, workers, queue, running, troubled) = tokio::try_join!(
        budget::report(caller.clone(), Nothing {}),
        trends::report(caller.clone(), Nothing {}),
        fleet::workers(caller.clone(), Nothing {}),
        fleet::queue(caller.clone(), Nothing {}),
        newest(&caller, MOST_RUNNING, &[Status::Running], &[ReviewStatus::Running]),
        newest(&caller, MOST_TROUBLED, &[Status::Failed, Status::OverBudget], &troubles),
    )?;
    let own = format!("team:{}", caller.holder.team);
    budget.scopes.retain(|it| it.scope == "fleet" || it.scope == own);
    Ok(Overview { budget, trends, workers, queue, running, troubled })
}
