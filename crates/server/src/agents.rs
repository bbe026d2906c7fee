//! The agents of a run or a review: their tree and timeline, and each one's transcript.

use fleet_api::{Nothing, ReviewStep, StepStatus};
use fleet_bus::{Bus, BusError};
use fleet_chronicle::{Chronicle, Timeline, Transcript, read_agent, read_family};
use fleet_docket::Review;
use fleet_protocol::AgentId;
use fleet_registry::Refusal;
use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{access::Caller, problem::Problem, reviews};

const MAX_ID_BYTES: usize = 200;
const STEPS_AT_ONCE: usize = 16;

/// The kind of an agent that did all its work for an earlier review.
pub(crate) const REUSED: &str = "reused";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Place {
    /// The agent's id.
    agent: String,
    /// The first step to give, from 0.
    #[serde(default)]
    from: usize,
}

pub(crate) async fn of_run(caller: Caller, _: Nothing) -> Result<Timeline, Problem> {
    let run = caller.link.run(caller.target()).await??;
    let family =
        if run.is_joined() { Vec::new() } else { read_family(&*caller.link.0, run.id).await? };
    Ok(family.into_iter().collect())
}

pub(crate) async fn steps_in_run(caller: Caller, place: Place) -> Result<Transcript, Problem> {
    let run = caller.link.run(caller.target()).await??;
    let is_below = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let is_ours = place.agent.strip_prefix(run.id.as_str()).is_some_and(is_below);
    steps(&caller, place, is_ours).await
}

pub(crate) async fn of_review(caller: Caller, _: Nothing) -> Result<Timeline, Problem> {
    let (review, dossier) = reviews::find(&caller).await?;
    Ok(read_reviewers(&*caller.link.0, &review, dossier.steps).await?.into_iter().collect())
}

pub(crate) async fn steps_in_review(caller: Caller, place: Place) -> Result<Transcript, Problem> {
    let is_ours = reviews::find(&caller).await?.1.steps.iter().any(|it| it.agent == place.agent);
    steps(&caller, place, is_ours).await
}

/// Reviews share the agents of steps that they reuse or resume, and each has only the calls of its own time.
pub(crate) async fn read_reviewers(
    bus: &dyn Bus,
    review: &Review,
    steps: Vec<ReviewStep>,
) -> Result<Vec<Chronicle>, BusError> {
    let read = |step: ReviewStep| async move {
        let mut chronicle = read_agent(bus, &AgentId::new(step.agent)).await?;
        let until = match (step.status, review.is_live()) {
            (StepStatus::Running, true) => u64::MAX,
            (StepStatus::Running, false) => review.updated.0,
            _ => step.updated_ms,
        };
        let has_calls = chronicle.keep_within(step.began_ms..=until);
        let (agent, is_reused) =
            (&mut chronicle.agent, step.status == StepStatus::Reused && !has_calls);
        (agent.name, agent.kind) =
            (Some(step.name), Some(if is_reused { REUSED.to_owned() } else { step.stage }));
        agent.reason = step.reason.or(agent.reason.take());
        Ok(chronicle)
    };
    stream::iter(steps).map(read).buffered(STEPS_AT_ONCE).try_collect().await
}

async fn steps(caller: &Caller, place: Place, is_ours: bool) -> Result<Transcript, Problem> {
    if !is_ours || place.agent.len() > MAX_ID_BYTES {
        return Err(Refusal::Unknown("agent".to_owned()).into());
    }
    Ok(Transcript::new(read_agent(&*caller.link.0, &AgentId::new(place.agent)).await?, place.from))
}
