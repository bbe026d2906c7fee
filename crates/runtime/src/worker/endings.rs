//! The ways in which an agent leaves a worker.

use std::panic::AssertUnwindSafe;

use fleet_budget::Command;
use fleet_bus::{Journal, now};
use fleet_protocol::{
    AGENT_JOURNAL, Address, Ending, Event, FailureKind, Halt, Mail, Moment, News, Outcome, Record,
    ScopeId, Ticket,
};
use fleet_telemetry::{log, metrics};
use futures::FutureExt;
use ractor::ActorProcessingErr;
use tokio::time::Instant;

use super::{
    Message,
    roster::{Life, Roster, Supervised},
};
use crate::{Ports, Unplaced};

fn crashed(cause: String) -> Outcome {
    Outcome::bare(Ending::Failed(FailureKind::Crashed, cause))
}

impl Roster {
    pub(super) fn fail(&mut self, agent: Address, cause: String) {
        let (bus, me) = (self.ports.bus.clone(), self.me.clone());
        let Some(supervised) = self.find(&agent) else { return };
        let Some(delay) = supervised.restarts.after_failure(Instant::now()) else {
            return self.give_up(agent, cause);
        };
        supervised.life = Life::Starting;
        metrics::agent_restarted("failure");
        let trace = supervised.ticket.run.trace;
        log::warn(trace, format_args!("agent {} is restarted: {cause}", agent.agent));
        self.errands.spawn(async move {
            bus.publish(&agent.run, News::Restarting(agent.agent.clone(), cause)).await;
            tokio::time::sleep(delay).await;
            let _ = me.cast(Message::Restart(agent));
        });
    }

    pub(super) fn give_up(&mut self, agent: Address, cause: String) {
        let (ports, me) = (self.ports.clone(), self.me.clone());
        let Some(supervised) = self.find(&agent) else { return };
        let ticket = supervised.ticket.clone();
        (supervised.life, supervised.was_cut_short) = (Life::Burying, true);
        self.orphan_subagents(&agent);
        self.errands.spawn(async move {
            let outcome = crashed(format!("The agent kept failing: {cause}"));
            // Whatever failed the agent may fail this too. Its parent must hear all the same.
            let _ = AssertUnwindSafe(bury(&ports, &ticket, &outcome)).catch_unwind().await;
            let _ = me.cast(Message::Buried(agent, outcome));
        });
    }

    /// Its journal is left as it is, so that it can be resumed once the cause is mended.
    pub(super) fn turn_away(&mut self, agent: Address, why: Unplaced) {
        self.orphan_subagents(&agent);
        self.find(&agent).into_iter().for_each(|supervised| supervised.was_cut_short = true);
        match why {
            Unplaced::Over => self.end(agent, None),
            Unplaced::Failed(cause) => self.end(agent, Some(crashed(cause))),
        }
    }

    fn orphan_subagents(&mut self, of: &Address) {
        for agent in self.find(of).map(|parent| parent.subagents.clone()).unwrap_or_default() {
            self.deliver(&Address { agent, ..of.clone() }, Mail::Halt(Halt::Orphaned));
        }
    }

    pub(super) fn end(
        &mut self,
        Address { run: id, mut agent }: Address,
        outcome: Option<Outcome>,
    ) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        if let Some(supervised) = run.get_mut(&agent) {
            supervised.life = Life::Ended(outcome.map(Box::new));
        }
        let is_done =
            |it: &Supervised| matches!(it.life, Life::Ended(_)) && it.subagents.is_empty();
        let mut done = Vec::new();
        while run.get(&agent).is_some_and(is_done) {
            done.extend(run.remove(&agent));
            let parent = done.last().and_then(|done| run.get_mut(done.ticket.parent.as_ref()?));
            let Some(parent) = parent else { break };
            parent.subagents.remove(&agent);
            agent = parent.ticket.agent.clone();
        }
        done.into_iter().for_each(|supervised| self.see_off(supervised));
        self.hand_on_if_quiet(&id);
    }

    pub(super) fn park(&mut self, agent: &Address) {
        if let Some(supervised) = self.find(agent) {
            supervised.life = Life::Parked;
        }
        self.hand_on_if_quiet(&agent.run);
    }

    /// A run's agents leave together, because they may share a folder.
    fn hand_on_if_quiet(&mut self, id: &ScopeId) {
        let is_quiet = |it: &Supervised| matches!(it.life, Life::Parked | Life::Ended(_));
        if self.runs.get(id).is_some_and(|run| run.values().all(is_quiet)) {
            let run = self.runs.remove(id).unwrap_or_default();
            run.into_values().for_each(|supervised| self.see_off(supervised));
        }
    }

    /// The ticket is finished last, so a worker that dies on the way leaves the report to another.
    fn see_off(&mut self, supervised: Supervised) {
        let (ports, sites) = (self.ports.clone(), self.sites.clone());
        let Ports { bus, host, .. } = ports.clone();
        let site = supervised.site.lock().clone();
        let host = site.as_ref().map_or(host, |site| site.host.clone());
        let placed = site.as_ref().map_or(&supervised.ticket, |site| &site.ticket).clone();
        // A root's background commands are still wanted for its next prompt.
        if placed.parent.is_some() {
            host.release(&placed);
        }
        self.errands.spawn(async move {
            let Supervised { ticket, life, was_queued, was_cut_short, .. } = &mut { supervised };
            if *was_cut_short {
                if let Life::Ended(Some(outcome)) = life {
                    metrics::agent_ended(outcome.ending.kind());
                    let Outcome { ending, .. } = &**outcome;
                    log::warn(
                        ticket.run.trace,
                        format_args!("agent {} ended: {ending}", ticket.agent),
                    );
                }
                Box::pin(ports.salvager().salvage(&ticket.agent, Moment::default())).await;
            }
            if let Life::Ended(Some(outcome)) = life {
                host.discharge(&placed, outcome, &*bus).await;
            }
            match (life, &ticket.parent) {
                (Life::Ended(None), _) => {}
                (Life::Ended(Some(outcome)), Some(parent)) => {
                    let report = Mail::SubagentEnded(ticket.agent.clone(), outcome.clone());
                    bus.post(&ticket.address_of(parent), report).await;
                }
                (Life::Ended(Some(outcome)), None) => {
                    if let Some(sites) = &sites {
                        sites.conclude(ticket, outcome).await;
                    }
                    bus.publish(&ticket.run.id, News::Ended(Outcome::clone(outcome))).await;
                }
                _ if *was_queued => return bus.hand_back(ticket).await,
                _ => {}
            }
            // Until the collector has its spans, the ticket is what would have another worker export them.
            if sites.is_some() && ticket.run.trace.is_some() {
                fleet_telemetry::flush().await;
            }
            bus.finish(&ticket.address()).await;
        });
    }
}

/// Closes the books and the journal of an agent that cannot do so itself, and stops its subagents wherever they are.
async fn bury(ports: &Ports, ticket: &Ticket, outcome: &Outcome) -> Result<(), ActorProcessingErr> {
    ports.budget.send(Command::Abandon(Some(ticket.agent.clone()))).await?;
    let (mut journal, records) =
        Journal::<Record>::open(&*ports.bus, ticket.agent.as_str(), AGENT_JOURNAL).await?;
    for record in &records {
        if let Event::SubagentStarted(subagent) = &record.event {
            ports.bus.post(&ticket.address_of(&subagent.agent), Mail::Halt(Halt::Orphaned)).await;
        }
    }
    if !records.is_empty() {
        journal.append(&[Record { at: now(), event: Event::Finished(outcome.clone()) }]).await?;
    }
    Ok(())
}
