//! Workers, approvals, the pause and readiness.

use std::{sync::Arc, time::Duration};

use axum::extract::State;
use fleet_api::{Approvals, Decision, Nothing, Pause, Workers};
use fleet_budget::Command;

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

pub(crate) async fn pause(caller: Caller, pause: Pause) -> Result<Pause, Problem> {
    Ok(caller.link.command(Command::Suspend(pause.paused)).await.map(|()| pause)?)
}

pub(crate) async fn approvals(caller: Caller, _: Nothing) -> Result<Approvals, Problem> {
    Ok(Approvals { approvals: caller.link.approvals(caller.only_team()).await? })
}

pub(crate) async fn decide(caller: Caller, decision: Decision) -> Result<Nothing, Problem> {
    caller.link.decide((caller.target(), decision)).await??;
    Ok(Nothing {})
}
