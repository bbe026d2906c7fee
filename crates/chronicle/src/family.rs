//! Reading the journals of an agent and of all below it.

use fleet_bus::{Bus, BusError, read_journal};
use fleet_protocol::{AGENT_JOURNAL, AgentId};
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};

use crate::{Agent, Child, Chronicle, Standing};

const SIBLINGS_AT_ONCE: usize = 16;

/// One agent. If its journal is damaged it is [`Standing::Unreadable`], so that the others can still be shown.
pub async fn read_agent(bus: &dyn Bus, id: &AgentId) -> Result<Chronicle, BusError> {
    match read_journal(bus, id.as_str(), AGENT_JOURNAL).await {
        Err(error @ (BusError::Damaged { .. } | BusError::Format { .. })) => {
            let (id, status, reason) =
                (id.to_string(), Standing::Unreadable, Some(error.to_string()));
            Ok(Chronicle {
                agent: Agent { id, status, reason, ..Agent::default() },
                ..Chronicle::default()
            })
        }
        journal => Ok(Chronicle::of(id, journal?)),
    }
}

/// An agent, and after it the family of each of its subagents.
pub fn read_family<'a>(
    bus: &'a dyn Bus,
    root: AgentId,
) -> BoxFuture<'a, Result<Vec<Chronicle>, BusError>> {
    async move {
        let mut head = read_agent(bus, &root).await?;
        let children = stream::iter(std::mem::take(&mut head.children));
        let families =
            children.map(|child| read_child(bus, &root, child)).buffered(SIBLINGS_AT_ONCE);
        let below: Vec<_> = families.try_concat().await?;
        Ok(std::iter::once(head).chain(below).collect())
    }
    .boxed()
}

async fn read_child(
    bus: &dyn Bus,
    parent: &AgentId,
    child: Child,
) -> Result<Vec<Chronicle>, BusError> {
    let mut family = read_family(bus, child.id).await?;
    let agent = &mut family[0].agent;
    (agent.parent, agent.name) = (Some(parent.to_string()), Some(child.name));
    if agent.started_ms == 0 {
        (agent.started_ms, agent.updated_ms) = (child.asked_ms, child.asked_ms);
    }
    // One that crashed for good, or never started, could not record its own end.
    let has_no_end = agent.status == Standing::Queued
        || (agent.status == Standing::Running
            && child.ending.as_ref().map(Standing::from) == Some(Standing::Failed));
    if let Some(ending) = child.ending.filter(|_| has_no_end) {
        agent.end(&ending);
    }
    Ok(family)
}
