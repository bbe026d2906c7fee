//! Deleting runs that ended long ago. What they spent stays in their team's, repository's and fleet's totals.

use std::time::Duration;

use fleet_budget::Command;
use fleet_bus::{Bus, BusError, read_journal, steady_clock};
use fleet_protocol::{AGENT_JOURNAL, Event, Record};

use crate::{Document, Run, book::Change, leader::Desk};

const LOOK_EVERY: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 100;

/// Ends only with the office. A run that could not be deleted is tried again.
pub(crate) async fn enforce(bus: &dyn Bus, desk: &Desk) {
    let Some(steady_now) = desk.with_book(|book| book.inherited_at).await.map(steady_clock) else {
        return;
    };
    loop {
        let at_latest = steady_now();
        let Some(expired) = desk.with_book(move |book| book.expire(AT_ONCE, at_latest)).await
        else {
            return;
        };
        let mut deleted = 0;
        for run in expired {
            if erase(bus, &run).await.is_ok()
                && desk.command(Command::Forget(run.scope())).await.is_some()
            {
                desk.with_book(|book| book.record(Change::Forgotten(run.id))).await;
                deleted += 1;
            }
        }
        if deleted < AT_ONCE {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

async fn erase(bus: &dyn Bus, run: &Run) -> Result<(), BusError> {
    if run.is_joined() {
        return Ok(());
    }
    let (id, mut names) = (&run.id, vec![run.id.to_string()]);
    let mut read = 0;
    while let Some(agent) = names.get(read) {
        let records = match read_journal::<Record>(bus, agent, AGENT_JOURNAL).await {
            // It will never be readable, and must not keep its run, or the runs behind it, for ever.
            Err(BusError::Damaged { .. }) => Vec::new(),
            records => records?,
        };
        read += 1;
        for record in records {
            if let Event::SubagentStarted(subagent) = record.event {
                names.push(subagent.agent.to_string());
            }
        }
    }
    names.extend([Document::order(id).0, Document::base(id).0, Document::notes(id).0]);
    names.push(Document::snapshot_journal(id));
    names.extend(run.prompts.iter().map(|prompt| Document::prompt(id, prompt).0));
    for result in run.conclusions.iter().filter_map(|conclusion| conclusion.result.as_ref()) {
        names.extend([Document::result(id, result).0, Document::patch(id, result).0]);
    }
    // A parent goes after its subagents, because only its journal names them.
    for name in names.iter().rev() {
        bus.remove_journal(name).await?;
    }
    Ok(())
}
