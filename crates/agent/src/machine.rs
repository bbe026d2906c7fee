//! The loop's decisions: each input becomes records, and the state then says what to start.

use std::sync::Arc;

use fleet_budget::{Catalog, Closing, HoldRequest};
use fleet_protocol::{
    AgentId, CallError, Ending, Event, Halt, HoldId, Mail, Moment, Money, Outcome, Record,
    Recourse, Run, Ticket,
};

use crate::{
    Call, CallEnd, Effect, Input, OutOfOrder, Step, retry, sequel,
    state::{Phase, State},
    subagent,
};

mod tools;

/// One agent's loop.
#[derive(Debug)]
pub struct Agent {
    id: AgentId,
    background: bool,
    /// The run that woke it, which may not be the one that last did.
    run: Arc<Run>,
    catalog: Arc<Catalog>,
    state: State,
    step: Step,
    now: Moment,
}

impl Agent {
    /// Folds an agent's journal. An empty one is begun from the ticket.
    pub fn recover(
        ticket: &Ticket,
        journal: &[Record],
        catalog: Arc<Catalog>,
        now: Moment,
    ) -> Result<Self, OutOfOrder> {
        let mut step = Step::default();
        if journal.is_empty() {
            let event = Event::Started {
                spec: ticket.spec.clone(),
                run: ticket.run.clone(),
                prompt: ticket.prompt.clone(),
            };
            step.records.push(Record { at: now, event });
        }
        let mut events = journal.iter().chain(&step.records).map(|record| &record.event);
        let Some(Event::Started { spec, run, prompt }) = events.next() else {
            return Err(OutOfOrder(0));
        };
        let mut state = State::new(spec.clone(), run.clone(), prompt);
        events.try_for_each(|event| state.apply(event))?;
        Ok(Self {
            id: ticket.agent.clone(),
            background: ticket.background,
            run: ticket.run.clone(),
            catalog,
            state,
            step,
            now,
        })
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
            Input::Woken => self.wake()?,
            _ if self.state.outcome.is_some() => {}
            Input::CallEnded(end) => self.end_call(end)?,
            Input::ToolEnded(slot, output) => self.end_tool(slot, output)?,
            Input::Mail(Mail::Halt(halt)) => self.halt(halt)?,
            Input::Mail(Mail::SubagentEnded(agent, outcome)) => {
                self.end_subagent(agent, outcome)?
            }
        }
        self.advance()?;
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
        HoldId { agent: self.id.clone(), position }
    }

    fn wake(&mut self) -> Result<(), OutOfOrder> {
        let resumable = self
            .state
            .outcome
            .as_ref()
            .is_none_or(|outcome| matches!(outcome.ending, Ending::Halted(_)));
        if resumable && self.state.run.id != self.run.id {
            self.record(Event::Resumed(self.run.clone()))?;
        }
        if let Phase::Calling { .. } = self.state.phase {
            let error = CallError::lost("The agent was restarted during a call");
            self.record(Event::CallFailed { error, recourse: Recourse::Replan })?;
        }
        for subagent in self.state.subagents.values().cloned().collect::<Vec<_>>() {
            self.start_subagent(&subagent)?;
        }
        match (&self.state.halt, &self.state.phase) {
            (Some(halt), _) => self.tell_subagents(&halt.clone()),
            (None, Phase::Ended(_)) => self.tell_subagents(&Halt::Orphaned),
            (None, _) => {}
        }
        Ok(())
    }

    fn end_call(&mut self, end: CallEnd) -> Result<(), OutOfOrder> {
        match end {
            CallEnd::Replied { reply, max_tokens, duration_ms } => {
                let price = self.catalog.price(&self.state.spec.model.id).ok();
                let cost = reply.usage.map(|usage| {
                    price.map_or(Money::ZERO, |price| price.cost(&usage, reply.us_only))
                });
                let sequel = sequel::decide(&self.state, &reply, max_tokens);
                self.record(Event::Replied { reply, cost, duration_ms, sequel })?;
            }
            CallEnd::Failed(error) => {
                let recourse = match self.state.halt {
                    Some(_) => Recourse::Replan,
                    None => retry::decide(&self.state, &self.id, &error),
                };
                // The pause comes first: closing the hold lets the next in the queue through.
                if let (Recourse::Retry { delay_ms, .. }, Some(429)) = (&recourse, error.status) {
                    self.step
                        .effects
                        .push(Effect::Pause(self.state.spec.model.id.clone(), *delay_ms));
                }
                self.record(Event::CallFailed { error, recourse })?;
            }
            CallEnd::Refused(reason) => {
                let (error, halt) = (CallError::unsent(reason.clone()), Halt::Budget(reason));
                self.record(Event::CallFailed { error, recourse: Recourse::Replan })?;
                if self.id != self.run.root {
                    self.step
                        .effects
                        .push(Effect::Tell(self.run.root.clone(), Mail::Halt(halt.clone())));
                }
                self.halt(halt)?;
            }
        }
        if let Phase::Ended(_) = self.state.phase {
            self.tell_subagents(&Halt::Orphaned);
        }
        Ok(())
    }

    fn end_subagent(&mut self, agent: AgentId, outcome: Outcome) -> Result<(), OutOfOrder> {
        let Some(subagent) = self.state.subagents.get(&agent) else { return Ok(()) };
        let report = subagent::report(subagent, &outcome);
        if let Ending::Halted(halt @ Halt::Budget(_)) = &outcome.ending {
            self.halt(halt.clone())?;
        }
        self.record(Event::SubagentFinished { agent, outcome, report })
    }

    /// A granted stream may finish, as it is paid for either way. Only an interrupt does not wait.
    fn halt(&mut self, halt: Halt) -> Result<(), OutOfOrder> {
        if let (Some(Halt::Interrupted), _) | (Some(_), Halt::Budget(_) | Halt::Orphaned) =
            (&self.state.halt, &halt)
        {
            return Ok(());
        }
        self.step.effects.push(Effect::StopWork { cut_stream: halt == Halt::Interrupted });
        self.tell_subagents(&halt);
        self.record(Event::Halted(halt))
    }

    fn tell_subagents(&mut self, halt: &Halt) {
        let tell = |agent: &AgentId| Effect::Tell(agent.clone(), Mail::Halt(halt.clone()));
        self.step.effects.extend(self.state.subagents.keys().map(tell));
    }

    /// Starts whatever the state calls for and is not yet under way.
    fn advance(&mut self) -> Result<(), OutOfOrder> {
        if self.state.outcome.is_some() {
            return Ok(());
        }
        self.advance_tools()?;
        let ending = match (&self.state.phase, &self.state.halt) {
            (Phase::Calling { .. } | Phase::Tools(_), _) => return Ok(()),
            (Phase::Ready | Phase::Paused, None) => return self.plan_call(),
            _ if !self.state.subagents.is_empty() => return Ok(()),
            (Phase::Ended(ending), _) => ending.clone(),
            (_, Some(halt)) => Ending::Halted(halt.clone()),
            (Phase::Answered, None) if self.state.notices.is_empty() => Ending::Completed,
            (Phase::Answered, None) => return self.plan_call(),
        };
        self.record(Event::Finished(self.state.outcome_for(ending)))
    }

    fn plan_call(&mut self) -> Result<(), OutOfOrder> {
        let id = self.hold(self.state.position);
        self.record(Event::CallPlanned)?;
        let State { spec, history, streaks, .. } = &self.state;
        let hold = HoldRequest {
            id,
            run: self.run.id.clone(),
            shared_scopes: self.run.shared_scopes.clone(),
            model: spec.model.id.clone(),
            input_tokens: history.input_bound(),
            can_tighten: history.is_worth_counting(),
            max_tokens: spec.model.max_tokens,
            at_least: streaks.at_least,
            background: self.background,
        };
        self.step.effects.push(Effect::Call(Call {
            delay_ms: streaks.delay_ms,
            hold,
            request: history.request(spec),
        }));
        Ok(())
    }
}
