//! Exports the spans that an agent's last process may have taken with it.

use fleet_bus::read_journal;
use fleet_protocol::{AGENT_JOURNAL, AgentId, Event, Moment, Record, Run, Ticket};
use fleet_telemetry::{AgentWatch, Unconfirmed};

use crate::Ports;

/// The run that last took the agent up, and when.
pub(crate) fn last_run(records: &[Record]) -> Option<(&Run, Moment)> {
    records.iter().rev().find_map(|record| match &record.event {
        Event::Started { run, .. } | Event::Resumed(run) => Some((&**run, record.at)),
        _ => None,
    })
}

fn has_ended(records: &[Record]) -> bool {
    matches!(records.last(), Some(Record { event: Event::Finished(_), .. }))
}

impl Ports {
    /// A watch that has read the journal so far.
    pub(crate) async fn watch(&self, ticket: &Ticket, records: &[Record]) -> Option<AgentWatch> {
        let watch = AgentWatch::new(&ticket.agent, self.model.provider())?;
        // A fork's journal begins with another agent's records.
        let was_cut_off = last_run(records).filter(|(run, _)| {
            run.root == ticket.run.root && (run.id == ticket.run.id || !has_ended(records))
        });
        let since = was_cut_off.zip(records.last()).map(|((_, began), last)| {
            began.max(Moment(last.at.0.saturating_sub(fleet_telemetry::unsure_millis())))
        });
        Some(self.recall(watch, &ticket.agent, records, since).await.0)
    }

    /// Exports an agent's spans that ended at `since` or later, and closes any that are open.
    pub(crate) async fn salvage(&self, agent: &AgentId, since: Moment) -> Option<()> {
        let watch = AgentWatch::new(agent, self.model.provider());
        let watch = watch.filter(|_| fleet_telemetry::is_tracing())?;
        let records = read_journal(&*self.bus, agent.as_str(), AGENT_JOURNAL).await.ok()?;
        let since = since.max(last_run(&records)?.1);
        let (watch, unconfirmed) = self.recall(watch, agent, &records, Some(since)).await;
        watch.abandon(&unconfirmed);
        Some(())
    }

    async fn recall(
        &self,
        mut watch: AgentWatch,
        agent: &AgentId,
        records: &[Record],
        since: Option<Moment>,
    ) -> (AgentWatch, Unconfirmed) {
        let since = since.filter(|_| fleet_telemetry::is_tracing());
        let unconfirmed = self.unconfirmed(agent, since.is_some()).await;
        watch.recall(records, since, &unconfirmed);
        // Nobody takes up a subagent that has reported.
        for record in records.iter().filter(|record| since.is_some_and(|it| record.at >= it)) {
            if let (Event::SubagentFinished { agent, .. }, Some(since)) = (&record.event, since) {
                Box::pin(self.salvage(agent, since)).await;
            }
        }
        since.inspect(|_| fleet_telemetry::hurry());
        (watch, unconfirmed)
    }

    pub(crate) async fn unconfirmed(&self, agent: &AgentId, is_needed: bool) -> Unconfirmed {
        let holds = if is_needed { self.budget.unconfirmed().await.ok() } else { None };
        let own = holds.into_iter().flatten().filter(|(id, _)| id.agent == *agent);
        own.map(|(id, hold)| (id.position, hold.amount)).collect()
    }
}
