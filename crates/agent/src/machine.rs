//! The loop's decisions: each input becomes records, and the state then says what to start.

use std::{path::PathBuf, sync::Arc};

use fleet_budget::{Catalog, Closing};
use fleet_protocol::{
    AgentId, AgentSpec, CallError, Ending, Event, Halt, HoldId, Mail, Moment, Outcome,
    PermissionUpdate, Record, Recourse, TeamRole, Ticket,
};

use crate::{
    Effect, Input, OutOfOrder, Remarks, Step, placement,
    state::{Phase, State},
};

mod advance;
mod calls;
mod lead;
mod subagents;
mod teammate;
mod tools;

/// One agent's loop.
#[derive(Debug)]
pub struct Agent {
    ticket: Arc<Ticket>,
    catalog: Arc<Catalog>,
    state: State,
    step: Step,
    now: Moment,
    has_orphaned: bool,
    is_dismissed: bool,
}

impl Agent {
    /// Folds an agent's journal. An empty one is begun from the ticket.
    pub fn recover(
        ticket: Arc<Ticket>,
        journal: &[Record],
        catalog: Arc<Catalog>,
        now: Moment,
    ) -> Result<Self, OutOfOrder> {
        let mut step = Step::default();
        if journal.is_empty() {
            step.records.push(Record {
                at: now,
                event: Event::Started { spec: ticket.spec.clone(), run: ticket.run.clone() },
            });
        }
        let mut events = journal.iter().chain(&step.records).map(|record| &record.event);
        let Some(Event::Started { spec, run }) = events.next() else { return Err(OutOfOrder(0)) };
        let mut state = State::new(spec.clone(), run.clone());
        events.try_for_each(|event| state.apply(event))?;
        Ok(Self { ticket, catalog, state, step, now, has_orphaned: false, is_dismissed: false })
    }

    /// The end of the last recorded call. It must reach the ledger before [`Input::Woken`], which may record another.
    pub fn last_closing(&self) -> Option<(HoldId, Closing)> {
        self.state.last_closing.map(|(position, closing)| (self.hold(position), closing))
    }

    /// The agent's result, once it has one.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.state.outcome.as_ref()
    }

    /// Takes one input.
    pub fn handle(&mut self, input: Input, now: Moment) -> Result<Step, OutOfOrder> {
        self.now = now;
        match input {
            Input::Woken(mail) => self.wake(mail)?,
            _ if self.state.outcome.is_some() => {}
            Input::CallEnded(end) => self.end_call(end)?,
            Input::ToolEnded(slot, end, remarks) => self.end_tool(slot, end, remarks)?,
            Input::ToolWaits(slot, waits) => self.note_wait(slot, waits)?,
            Input::ToolRuled(slot, ruling) => self.note_ruling(slot, ruling)?,
            Input::HookEnded(block, remarks) => self.end_hook(block, remarks)?,
            Input::Mail(mail) => self.read(mail)?,
        }
        self.advance()?;
        if self.state.outcome.is_none() {
            self.mail_teammates();
            self.mail_lead();
        }
        Ok(std::mem::take(&mut self.step))
    }

    fn record(&mut self, event: Event) -> Result<(), OutOfOrder> {
        self.state.apply(&event)?;
        let ends_call = matches!(event, Event::Replied { .. } | Event::CallFailed { .. });
        if let (true, Some((hold, closing))) = (ends_call, self.last_closing()) {
            self.step.effects.push(Effect::Close(hold, closing));
        }
        self.step.records.push(Record { at: self.now, event });
        Ok(())
    }

    fn hold(&self, position: u64) -> HoldId {
        HoldId { agent: self.ticket.agent.clone(), position }
    }

    fn wake(&mut self, mail: Vec<Mail>) -> Result<(), OutOfOrder> {
        let ticket = self.ticket.clone();
        let has_new_prompt =
            self.state.task.prompt.as_ref().is_none_or(|prompt| prompt.id != ticket.prompt.id);
        let is_unfinished = match self.state.outcome.as_ref().map(|outcome| &outcome.ending) {
            None | Some(Ending::Halted(_)) => true,
            // A teammate is only ever dismissed for one run.
            Some(Ending::Completed) => self.state.spec.team == Some(TeamRole::Teammate),
            Some(Ending::MaxTurns(_) | Ending::NoStructuredOutput | Ending::Failed(..)) => false,
        };
        if self.state.run.id != ticket.run.id && (has_new_prompt || is_unfinished) {
            // First, so that no crash leaves the new run without its guards.
            self.take_on(&ticket)?;
            self.record(Event::Resumed(ticket.run.clone()))?;
        }
        if self.state.outcome.is_some() {
            return Ok(());
        }
        if let Phase::Calling { .. } = self.state.phase {
            let error = CallError::lost("The agent was restarted during a call");
            self.record(Event::CallFailed { error, recourse: Recourse::Replan })?;
        }
        if self.state.hook_is_running {
            self.record(Event::HookFinished { blocked: false })?;
        }
        self.give_up_tools(has_new_prompt)?;
        if has_new_prompt {
            self.record(Event::Prompted(ticket.prompt.clone()))?;
        }
        self.restart_subagents()?;
        self.tell_the_dismissed();
        mail.into_iter().try_for_each(|mail| self.read(mail))
    }

    /// A root becomes what its ticket says. A subagent stays what it was, under its parent's present guards.
    fn take_on(&mut self, ticket: &Ticket) -> Result<(), OutOfOrder> {
        let mut spec = ticket.spec.clone();
        if ticket.parent.is_some() {
            let (permissions, hooks) = (spec.permissions.clone(), spec.hooks.clone());
            let given = AgentSpec::clone(&self.state.given);
            spec = Arc::new(AgentSpec { permissions, hooks, sandbox: spec.sandbox, ..given });
        }
        if spec == self.state.given { Ok(()) } else { self.record(Event::Reconfigured(spec)) }
    }

    fn read(&mut self, mail: Mail) -> Result<(), OutOfOrder> {
        match mail {
            Mail::Halt(halt) => self.halt(halt),
            Mail::Permit(update) => self.permit(update),
            Mail::SetModel(model) => self.record(Event::ModelChanged { model, fallback: false }),
            Mail::SubagentEnded(agent, outcome) => self.end_subagent(agent, *outcome),
            Mail::FromTeammate(agent, post) => self.take_post(&agent, *post),
            Mail::FromLead(letter) => self.take_letter(*letter),
            Mail::Dismiss => {
                self.is_dismissed = true;
                Ok(())
            }
            Mail::Placed { copy, folder } => self.place(copy, folder),
        }
    }

    fn place(&mut self, copy: String, folder: PathBuf) -> Result<(), OutOfOrder> {
        let last = self.state.placement.as_ref();
        if last.is_some_and(|last| last.copy == copy && last.folder == folder) {
            return Ok(());
        }
        let must_know = last.is_some() && self.state.has_tool_results;
        let notice = must_know.then(|| placement::notice(&folder));
        self.record(Event::Placed { copy, folder, notice })
    }

    fn permit(&mut self, update: PermissionUpdate) -> Result<(), OutOfOrder> {
        self.tell_subagents(&Mail::Permit(update.clone()));
        self.record(Event::Permitted(update))
    }

    /// Records what hooks and approvals said, and returns their order to stop, which the caller obeys last.
    fn note(
        &mut self,
        Remarks { notices, updates, halt }: Remarks,
    ) -> Result<Option<Halt>, OutOfOrder> {
        for notice in notices.into_iter().filter(|notice| !notice.trim().is_empty()) {
            self.record(Event::Noticed(notice))?;
        }
        for update in updates {
            self.tell_root(Mail::Permit(update.clone()));
            self.permit(update)?;
        }
        if let Some(halt) = &halt {
            self.tell_root(Mail::Halt(halt.clone()));
        }
        Ok(halt)
    }

    fn end_hook(&mut self, block: Option<String>, mut remarks: Remarks) -> Result<(), OutOfOrder> {
        if !self.state.hook_is_running {
            return Ok(());
        }
        remarks.notices.extend(
            block.map(|reason| format!("A hook says that you have not finished: {reason}")),
        );
        // Anything said to an agent that has answered sends it back to work, so it counts towards the limit.
        let blocked = !remarks.notices.is_empty()
            && self.state.task.is_sent
            && matches!(self.state.phase, Phase::Idle);
        let halt = self.note(remarks)?;
        self.record(Event::HookFinished { blocked })?;
        halt.map_or(Ok(()), |halt| self.halt(halt))
    }

    /// A granted stream may finish, as it is paid for either way. Only an interrupt does not wait.
    fn halt(&mut self, halt: Halt) -> Result<(), OutOfOrder> {
        if self
            .state
            .halt
            .as_ref()
            .is_some_and(|earlier| *earlier == Halt::Interrupted || halt != Halt::Interrupted)
        {
            return Ok(());
        }
        self.step.effects.push(Effect::StopWork { cut_stream: halt == Halt::Interrupted });
        self.tell_subagents(&Mail::Halt(halt.clone()));
        self.record(Event::Halted(halt))?;
        if self.state.hook_is_running {
            self.record(Event::HookFinished { blocked: false })
        } else {
            Ok(())
        }
    }

    fn tell_root(&mut self, mail: Mail) {
        if self.ticket.parent.is_some() {
            self.step.effects.push(Effect::Tell(self.ticket.run.root.clone(), mail));
        }
    }

    fn tell_subagents(&mut self, mail: &Mail) {
        let tell = |agent: &AgentId| Effect::Tell(agent.clone(), mail.clone());
        self.step.effects.extend(self.state.subagents.keys().map(tell));
    }
}
