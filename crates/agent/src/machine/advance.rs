//! What to start when nothing is under way: a hook, a summary, a call, or the end.

use fleet_protocol::{Ending, Event, HookEvent, STRUCTURED_OUTPUT_TOOL, TeamRole};
use serde_json::json;

use super::Agent;
use crate::{Effect, HookJob, OutOfOrder, compaction, size::Size, state::Phase};

const MAX_STOP_BLOCKS: u32 = 8;
const MAX_INVALID_ANSWERS: u32 = 5;

const NUDGE: &str = "Only an answer given through the StructuredOutput tool is read. Call it now.";

impl Agent {
    /// Starts whatever the state calls for and is not yet under way.
    pub(super) fn advance(&mut self) -> Result<(), OutOfOrder> {
        if self.state.outcome.is_some() {
            return Ok(());
        }
        self.advance_tools()?;
        let (state, task) = (&self.state, &self.state.task);
        let is_compacting = task.asked_summary().is_some();
        let has_work = match state.phase {
            _ if is_compacting => !task.has_compacted && state.history.has_replies(),
            Phase::Idle if state.has_team_news || !task.is_sent => true,
            Phase::Idle => !state.notices.is_empty() && !state.has_plain_subagents(),
            _ => true,
        };
        let ending = match (&state.phase, &state.halt) {
            (Phase::Calling { .. } | Phase::Tools(_), _) => return Ok(()),
            _ if state.hook_is_running => return Ok(()),
            (Phase::Ended(ending), _) => ending.clone(),
            (_, Some(halt)) => Ending::Halted(halt.clone()),
            _ if task.invalid_answers >= MAX_INVALID_ANSWERS => Ending::NoStructuredOutput,
            _ if has_work => return self.prepare_call(),
            _ if state.has_busy_subagents() => return Ok(()),
            _ => {
                let owes_answer = !is_compacting
                    && task.structured.is_none()
                    && state.spec.tools.iter().any(|tool| tool.name == STRUCTURED_OUTPUT_TOOL);
                match (owes_answer, task.nudged) {
                    (true, false) => {
                        return self
                            .record(Event::Nudged(NUDGE.to_owned()))
                            .and_then(|()| self.advance());
                    }
                    (true, true) => Ending::NoStructuredOutput,
                    (false, _) if self.start_due_hook()? || self.waits_on_team()? => return Ok(()),
                    (false, _) => Ending::Completed,
                }
            }
        };
        if self.state.subagents.is_empty() {
            return self.record(Event::Finished(self.state.outcome_for(ending)));
        }
        self.orphan_subagents();
        Ok(())
    }

    /// For an agent that would otherwise end with its answer.
    fn waits_on_team(&mut self) -> Result<bool, OutOfOrder> {
        match self.state.spec.team {
            Some(TeamRole::Teammate) => self.stand_by(),
            Some(TeamRole::Lead) | None => self.dismiss_team(),
        }
    }

    fn prepare_call(&mut self) -> Result<(), OutOfOrder> {
        let (state, task) = (&self.state, &self.state.task);
        let asked = task.asked_summary();
        let tokens = (state.history.size + state.notices.iter().map(Size::of_block).sum()).estimate;
        let is_full = state.spec.compact_at.is_some_and(|most| tokens >= most)
            && !matches!(state.phase, Phase::Paused);
        if task.compaction.is_none()
            && (asked.is_some() || task.overflowed || is_full)
            && state.history.has_replies()
        {
            let request = compaction::request(asked.unwrap_or_default());
            self.record(Event::CompactionStarted { manual: asked.is_some(), request, tokens })?;
        }
        // An agent that has been woken again is not stopping.
        let is_stop =
            matches!(self.state.due_hook, Some(HookEvent::Stop | HookEvent::SubagentStop));
        if !is_stop && self.start_due_hook()? { Ok(()) } else { self.plan_call() }
    }

    /// Says whether there was one to start.
    fn start_due_hook(&mut self) -> Result<bool, OutOfOrder> {
        let (spec, task) = (self.state.spec.clone(), &self.state.task);
        let kind = spec.kind.clone().unwrap_or_default();
        let Some(event) = self.state.due_hook else { return Ok(false) };
        let (subject, fields) = match event {
            HookEvent::Stop | HookEvent::SubagentStop if task.stop_blocks >= MAX_STOP_BLOCKS => {
                let remark = format!(
                    "A {event} hook sent the agent back {MAX_STOP_BLOCKS} times, and was not asked again."
                );
                self.step.effects.push(Effect::Remark(remark));
                return Ok(false);
            }
            HookEvent::Stop | HookEvent::SubagentStop => (
                kind,
                json!({"stop_hook_active": task.stop_blocks > 0, "last_assistant_message": task.text}),
            ),
            HookEvent::PreCompact => {
                let asked = task.asked_summary();
                let trigger = if asked.is_some() { "manual" } else { "auto" };
                (
                    trigger.to_owned(),
                    json!({"trigger": trigger, "custom_instructions": asked.filter(|text| !text.is_empty())}),
                )
            }
            HookEvent::SessionStart => ("compact".to_owned(), json!({"source": "compact"})),
            _ => (kind, json!({})),
        };
        if fleet_policy::matching(&spec.hooks, event, &subject).next().is_none() {
            return Ok(false);
        }
        self.record(Event::HookStarted(event))?;
        self.step.effects.push(Effect::RunHooks(HookJob { event, subject, fields, spec }));
        Ok(true)
    }
}
