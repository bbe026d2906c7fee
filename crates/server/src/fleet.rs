//! Workers, their queue, approvals, the pause and readiness.

use std::{sync::Arc, time::Duration};

use axum::extract::State;
use fleet_api::{Approvals, Decision, Nothing, Pause, Workers};
use fleet_budget::Command;
use fleet_docket::desk;
use fleet_protocol::check_nesting;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Server, access::Caller, problem::Problem};

const READY_WITHIN: Duration = Duration::from_secs(2);

pub(crate) async fn ready(State(server): State<Arc<Server>>) -> Result<&'static str, Problem> {
    let asked = tokio::time::timeout(READY_WITHIN, server.link()?.holder(String::new())).await;
    asked.map_err(|_| Problem::no_coordinator())??;
    Ok("ok\n")
}

pub(crate) async fn workers(caller: Caller, _: Nothing) -> Result<Workers, Problem> {
    Ok(caller.link.workers(()).await?)
}

/// What waits for a worker, in the whole fleet.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Queue {
    /// How many runs.
    runs: usize,
    /// How many reviews.
    reviews: usize,
}

pub(crate) async fn queue(caller: Caller, _: Nothing) -> Result<Queue, Problem> {
    let runs = caller.link.workers(()).await?.queued_runs;
    let (reviews, _running) = desk::QUEUED.ask(&*caller.link.0, &()).await?;
    Ok(Queue { runs, reviews })
}

pub(crate) async fn pause(caller: Caller, pause: Pause) -> Result<Pause, Problem> {
    Ok(caller.link.command(Command::Suspend(pause.paused)).await.map(|()| pause)?)
}

pub(crate) async fn approvals(caller: Caller, _: Nothing) -> Result<Approvals, Problem> {
    Ok(Approvals { approvals: caller.link.approvals(caller.only_team()).await? })
}

pub(crate) async fn decide(caller: Caller, decision: Decision) -> Result<Nothing, Problem> {
    if let Decision::Allow { updated_input: Some(input) } = &decision {
        check_nesting(input).map_err(|cause| Problem::bad(format!("updatedInput: {cause}")))?;
    }
    caller.link.decide((caller.target(), decision)).await??;
    Ok(Nothing {})
}
