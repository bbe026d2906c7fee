//! Planning a model call, and recording how it ended.

use fleet_budget::HoldRequest;
use fleet_protocol::{CallError, Event, Halt, Mail, Money, Recourse};

use super::Agent;
use crate::{Call, CallEnd, Effect, OutOfOrder, retry, sequel};

const OVERLOADED: u16 = 529;
const RATE_LIMITED: u16 = 429;
const OVERLOADS_BEFORE_FALLBACK: u32 = 3;

impl Agent {
    pub(super) fn plan_call(&mut self) -> Result<(), OutOfOrder> {
        let id = self.hold(self.state.position);
        self.record(Event::CallPlanned)?;
        let (state, run) = (&self.state, &self.ticket.run);
        let for_summary =
            state.task.compaction.as_ref().map(|compaction| compaction.history(&state.history));
        let history = for_summary.as_ref().unwrap_or(&state.history);
        let (spec, streaks) = (&history.spec, &state.task.streaks);
        let hold = HoldRequest {
            id,
            run: run.id.clone(),
            shared_scopes: run.shared_scopes.clone(),
            model: spec.model.id.clone(),
            input_tokens: history.size.ceiling,
            can_tighten: history.is_worth_counting(),
            allowance: if spec.server_tool.is_some() { spec.search_allowance } else { Money::ZERO },
            max_tokens: spec.model.max_tokens,
            at_least: streaks.at_least,
            background: self.ticket.background,
        };
        self.step.effects.push(Effect::Call(Call {
            delay_ms: streaks.delay_ms,
            hold,
            request: history.request(),
        }));
        Ok(())
    }

    pub(super) fn end_call(&mut self, end: CallEnd) -> Result<(), OutOfOrder> {
        let model = self.state.history.spec.model.id.clone();
        match end {
            CallEnd::Replied { reply, max_tokens, duration_ms } => {
                let price = self.catalog.price(&model).ok();
                let cost = reply.usage.map(|usage| {
                    price.map_or(Money::ZERO, |price| price.cost(&usage, reply.us_only))
                });
                let sequel = sequel::decide(&self.state, &reply, max_tokens);
                self.record(Event::Replied { reply, cost, duration_ms, sequel })
            }
            CallEnd::Failed(error) => self.fail_call(error, model),
            CallEnd::Withdrawn(reason) => self.record(Event::CallFailed {
                error: CallError::unsent(reason),
                recourse: Recourse::Replan,
            }),
            CallEnd::Refused(reason) => {
                let (error, halt) = (CallError::unsent(reason.clone()), Halt::Budget(reason));
                self.record(Event::CallFailed { error, recourse: Recourse::Replan })?;
                self.tell_root(Mail::Halt(halt.clone()));
                self.halt(halt)
            }
        }
    }

    fn fail_call(&mut self, error: CallError, model: String) -> Result<(), OutOfOrder> {
        let (spec, attempt) = (&self.state.spec, self.state.task.streaks.failures + 1);
        let stays_overloaded = error.status == Some(OVERLOADED)
            && (attempt >= OVERLOADS_BEFORE_FALLBACK || attempt > spec.max_retries);
        let fallback =
            spec.fallback_model.clone().filter(|fallback| stays_overloaded && fallback.id != model);
        let recourse = match self.state.halt {
            None if fallback.is_none() => retry::decide(&self.state, &self.ticket.agent, &error),
            _ => Recourse::Replan,
        };
        // The pause comes first: closing the hold lets the next in the queue through.
        if let (Recourse::Retry { delay_ms, .. }, Some(RATE_LIMITED)) = (&recourse, error.status) {
            self.step.effects.push(Effect::Pause(model, *delay_ms));
        }
        let is_refused = matches!(recourse, Recourse::End(_)) && retry::is_about_content(&error);
        self.record(Event::CallFailed { error, recourse })?;
        if is_refused && self.state.task.on_trial.is_some() {
            self.record(Event::PromptWithdrawn)?;
        }
        fallback.map_or(Ok(()), |model| self.record(Event::ModelChanged { model, fallback: true }))
    }
}
