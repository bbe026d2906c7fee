//! Starting subagents, and hearing from them.

use fleet_protocol::{
    AgentId, Ending, Event, FailureKind, Halt, Mail, Outcome, Prompt, Subagent, Ticket,
};

use super::Agent;
use crate::{Effect, MAX_OPEN_SUBAGENTS, OutOfOrder, subagent, team::wording};

impl Agent {
    /// Says why the subagent cannot start, if it cannot.
    pub(super) fn admit(&self, subagent: Subagent) -> Result<Subagent, String> {
        if self.state.subagents.len() >= MAX_OPEN_SUBAGENTS {
            return Err(format!(
                "{MAX_OPEN_SUBAGENTS} subagents are already running. Wait for some to end."
            ));
        }
        subagent.name.iter().try_for_each(|name| self.state.team.roster.check_vacant(name))?;
        subagent::spec_of(&subagent, &self.state.spec, &self.catalog).map(|_| subagent)
    }

    pub(super) fn start_subagent(&mut self, subagent: &Subagent) -> Result<(), OutOfOrder> {
        let spec =
            match subagent.agent.is_child_of(&self.ticket.agent) {
                true => subagent::spec_of(subagent, &self.state.spec, &self.catalog),
                false => Err("The subagent stayed with the session that this one was forked from."
                    .to_owned()),
            };
        match spec {
            Ok(spec) => self.step.effects.push(Effect::StartSubagent(Ticket {
                agent: subagent.agent.clone(),
                parent: Some(self.ticket.agent.clone()),
                run: self.ticket.run.clone(),
                spec,
                prompt: match &subagent.name {
                    Some(name) => Prompt::only(&wording::prompt(name, &subagent.prompt)),
                    None => Prompt::only(&subagent.prompt),
                },
                background: self.ticket.background || subagent.background,
            })),
            // It was admitted once, so a resume has changed the definitions or the models.
            Err(reason) => self.end_subagent(
                subagent.agent.clone(),
                Outcome::bare(Ending::Failed(FailureKind::ApiError, reason)),
            )?,
        }
        Ok(())
    }

    /// One that is running is left alone, and one that has ended reports again.
    pub(super) fn restart_subagents(&mut self) -> Result<(), OutOfOrder> {
        for subagent in self.state.subagents.values().cloned().collect::<Vec<_>>() {
            self.start_subagent(&subagent)?;
        }
        if let Some(halt) = self.state.halt.clone() {
            self.tell_subagents(&Mail::Halt(halt));
        }
        Ok(())
    }

    /// Stops the subagents of an agent that is ending, unless a halt has done so.
    pub(super) fn orphan_subagents(&mut self) {
        if self.state.halt.is_none() && !std::mem::replace(&mut self.has_orphaned, true) {
            self.tell_subagents(&Mail::Halt(Halt::Orphaned));
        }
    }

    pub(super) fn end_subagent(
        &mut self,
        agent: AgentId,
        outcome: Outcome,
    ) -> Result<(), OutOfOrder> {
        let Some(subagent) = self.state.subagents.get(&agent).cloned() else { return Ok(()) };
        if let Ending::Halted(halt @ (Halt::Budget(_) | Halt::ByHook(_))) = &outcome.ending {
            self.halt(halt.clone())?;
        }
        let (report, stays_on_team) = match &subagent.name {
            Some(name) => self.judge_teammate(name, &outcome),
            None => (subagent::report(&subagent, &outcome), false),
        };
        self.record(Event::SubagentFinished { agent, outcome, report, stays_on_team })
    }
}
