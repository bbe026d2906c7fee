//! Exports the spans that an agent's last process may have taken with it.

use fleet_bus::{Bus, read_journal};
use fleet_protocol::{AGENT_JOURNAL, AgentId, Event, Moment, Record, Run, Ticket, Trace};
use fleet_telemetry::{AgentWatch, Unconfirmed, is_tracing, unsure_since};

use crate::{Budget, Ports};

/// Reads spans from journals, and the cost of lost calls from the ledger. What it cannot read is left out.
pub struct Salvager<'a> {
    /// Has the journals.
    pub bus: &'a dyn Bus,
    /// Has the ledger.
    pub budget: &'a dyn Budget,
    /// The [name](crate::Provider::name) of the API that was called.
    pub provider: &'static str,
}

impl Ports {
    pub(crate) fn salvager(&self) -> Salvager<'_> {
        Salvager { bus: &*self.bus, budget: &*self.budget, provider: self.model.provider() }
    }
}

/// The run that last took the agent up, and when.
fn last_run(records: &[Record]) -> Option<(&Run, Moment)> {
    records.iter().rev().find_map(|record| match &record.event {
        Event::Started { run, .. } | Event::Resumed(run) => Some((&**run, record.at)),
        _ => None,
    })
}

impl Salvager<'_> {
    /// A watch that has read the journal so far.
    pub(crate) async fn watch(&self, ticket: &Ticket, records: &[Record]) -> Option<AgentWatch> {
        let (mut watch, now) = (AgentWatch::new(&ticket.agent, self.provider)?, &ticket.run);
        let Some(((run, began), last)) = last_run(records).zip(records.last()) else {
            return Some(watch);
        };
        let was_cut_off = run.id == now.id || !matches!(last.event, Event::Finished(_));
        // A fork's journal begins with another agent's records.
        let is_unsure = is_tracing() && run.trace.is_some() && run.root == now.root && was_cut_off;
        match is_unsure.then(|| began.max(unsure_since(last.at))) {
            Some(since) => drop(self.replay(&mut watch, &ticket.agent, records, since).await),
            None => watch.recall(records, None, &Unconfirmed::new()),
        }
        Some(watch)
    }

    /// Exports the spans of those of these agents that a dead process had, under `parent`, and that nobody has taken up
    /// since `death`.
    pub async fn salvage_left(&self, agents: &[AgentId], parent: Trace, death: Moment) {
        let mut left = Vec::new();
        for agent in agents {
            let records = self.journal(agent).await.unwrap_or_default();
            if last_run(&records).is_some_and(|(run, at)| run.trace == Some(parent) && at < death) {
                left.extend(records.last().map(|last| (agent, last.at)));
            }
        }
        let since = unsure_since(left.iter().map(|(_, last)| *last).max().unwrap_or_default());
        for (agent, _) in left {
            self.salvage(agent, since).await;
        }
    }

    /// Exports an agent's spans that ended at `since` or later, and closes any that are open.
    pub(crate) async fn salvage(&self, agent: &AgentId, since: Moment) -> Option<()> {
        let records = self.journal(agent).await?;
        let (mut watch, began) = (AgentWatch::new(agent, self.provider)?, last_run(&records)?.1);
        let unconfirmed = self.replay(&mut watch, agent, &records, since.max(began)).await;
        watch.abandon(&unconfirmed);
        Some(())
    }

    async fn journal(&self, agent: &AgentId) -> Option<Vec<Record>> {
        is_tracing().then(|| read_journal(self.bus, agent.as_str(), AGENT_JOURNAL))?.await.ok()
    }

    async fn replay(
        &self,
        watch: &mut AgentWatch,
        agent: &AgentId,
        records: &[Record],
        since: Moment,
    ) -> Unconfirmed {
        let unconfirmed = self.unconfirmed(agent).await;
        watch.recall(records, Some(since), &unconfirmed);
        // Nobody takes up a subagent that has reported.
        for record in records.iter().filter(|record| record.at >= since) {
            if let Event::SubagentFinished { agent, .. } = &record.event {
                Box::pin(self.salvage(agent, since)).await;
            }
        }
        fleet_telemetry::hurry();
        unconfirmed
    }

    pub(crate) async fn unconfirmed(&self, agent: &AgentId) -> Unconfirmed {
        let holds = self.budget.unconfirmed().await.unwrap_or_default();
        let own = holds.into_iter().filter(|(id, _)| id.agent == *agent);
        own.map(|(id, hold)| (id.position, hold.amount)).collect()
    }
}
