//! A run's agents: their tree and timeline, and each one's transcript.

use fleet_api::Nothing;
use fleet_chronicle::{Timeline, Transcript, read_agent, read_family};
use fleet_protocol::AgentId;
use fleet_registry::Refusal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{access::Caller, problem::Problem};

const MAX_ID_BYTES: usize = 200;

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

async fn steps(caller: &Caller, place: Place, is_ours: bool) -> Result<Transcript, Problem> {
    if !is_ours || place.agent.len() > MAX_ID_BYTES {
        return Err(Refusal::Unknown("agent".to_owned()).into());
    }
    Ok(Transcript::new(read_agent(&*caller.link.0, &AgentId::new(place.agent)).await?, place.from))
}
