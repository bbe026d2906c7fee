//! The part of the fold that follows a model call and its tools.

use std::sync::Arc;

use fleet_budget::Closing;
use fleet_protocol::{
    Block, BlockView, CallError, HookEvent, Money, Recourse, Reply, STRUCTURED_OUTPUT_TOOL, Sequel,
    ToolOutput, ToolStatus,
};

use super::{Phase, State, Streaks};
use crate::{
    history::History,
    size::Size,
    turn::{Progress, Turn},
};

impl State {
    pub(super) fn plan_call(&mut self) -> Option<()> {
        let paused = match self.phase {
            Phase::Ready | Phase::Idle => false,
            Phase::Paused => true,
            Phase::Calling { .. } | Phase::Tools(_) | Phase::Ended(_) => return None,
        };
        self.history.adopt(&self.spec);
        if !paused && self.task.compaction.is_none() {
            // Before the prompt, so that it stays if that is withdrawn.
            self.history.add_from_user(self.untold_move.take().into_iter().collect());
            if !std::mem::replace(&mut self.task.is_sent, true) {
                self.task.on_trial = Some((self.history.clone(), self.notices.clone()));
            }
            self.history.add_from_user(std::mem::take(&mut self.notices));
            (self.has_team_news, self.uplink.has_worked) = (false, true);
        }
        (self.phase, self.due_hook) = (Phase::Calling { position: self.position, paused }, None);
        Some(())
    }

    /// Leaves the agent ready to make the call again.
    fn end_call(&mut self, closing: Closing) -> Option<()> {
        let Phase::Calling { position, paused } = self.phase else { return None };
        self.last_closing = Some((position, closing));
        self.phase = if paused { Phase::Paused } else { Phase::Ready };
        self.task.streaks.delay_ms = 0;
        Some(())
    }

    fn shrink(&mut self) {
        self.phase = Phase::Ready;
        match &mut self.task.compaction {
            Some(compaction) => compaction.level += 1,
            None => self.task.overflowed = true,
        }
        // A prompt that the model has not seen follows the summary whole, instead of being summarised.
        if let Some((history, prompt)) = self.task.on_trial.take() {
            (self.history, self.task.is_sent) = (history, false);
            self.notices.splice(..0, prompt);
        }
    }

    pub(super) fn take_failure(&mut self, error: &CallError, recourse: &Recourse) -> Option<()> {
        self.end_call(if error.maybe_billed { Closing::Unconfirmed } else { Closing::Released })?;
        match recourse {
            Recourse::Retry { attempt, delay_ms } => {
                let streaks = &mut self.task.streaks;
                (streaks.failures, streaks.delay_ms) = (*attempt, *delay_ms);
                streaks.billed_failures += u32::from(error.maybe_billed);
            }
            Recourse::Replan => {}
            Recourse::Shrink => self.shrink(),
            Recourse::End(ending) => self.phase = Phase::Ended(ending.clone()),
        }
        Some(())
    }

    pub(super) fn take_reply(
        &mut self,
        reply: &Reply,
        cost: Option<Money>,
        duration_ms: u64,
        sequel: &Sequel,
    ) -> Option<()> {
        self.end_call(
            cost.zip(reply.usage)
                .map_or(Closing::Unconfirmed, |(cost, usage)| Closing::Settled(cost, usage)),
        )?;
        let task = &mut self.task;
        task.tally.api_ms += duration_ms;
        task.tally.usage += reply.usage.unwrap_or_default();
        if task.compaction.is_none() {
            task.on_trial.take_if(|_| *sequel != Sequel::Shrink);
            task.tally.replies += 1;
            task.stop_reason = Some(reply.stop_reason.clone());
            self.history.add_reply(reply, sequel.keeps_reply());
        }
        let (before, (text, calls)) = (std::mem::take(&mut task.streaks), reply.read());
        if sequel.keeps_reply() {
            if before.continued + before.sent_back == 0 {
                task.text.clear();
            }
            task.text.push_str(&text);
        }
        match sequel {
            Sequel::Answer => self.come_to_rest(),
            Sequel::RunTools => self.begin(Turn::new(calls, &self.spec)),
            Sequel::Continue(notice) => {
                task.streaks.continued = before.continued + 1;
                let mut turn = Turn::new(calls, &self.spec);
                match (turn.slots.last_mut(), reply.content.last().map(Block::view)) {
                    (Some(cut), Some(BlockView::ToolUse(_))) => {
                        cut.progress = Progress::Incomplete(notice.clone())
                    }
                    _ => self.notices.push(Block::text(notice)),
                }
                self.begin(turn);
            }
            Sequel::SendBack => {
                (self.phase, task.streaks.sent_back) = (Phase::Paused, before.sent_back + 1)
            }
            Sequel::AskAgain { at_least } => {
                let (dropped, at_least) = (before.dropped + 1, at_least.or(before.at_least));
                task.streaks =
                    Streaks { dropped, at_least, failures: 0, billed_failures: 0, ..before };
            }
            Sequel::Summary(opening) => {
                self.phase =
                    if task.compaction.take()?.manual { Phase::Idle } else { Phase::Ready };
                (task.has_compacted, self.due_hook) = (true, Some(HookEvent::SessionStart));
                self.history = History::new(self.spec.clone());
                self.history.add_from_user(vec![Block::text(opening)]);
            }
            Sequel::Shrink => self.shrink(),
            Sequel::End(ending) => self.phase = Phase::Ended(ending.clone()),
        }
        Some(())
    }

    fn come_to_rest(&mut self) {
        self.phase = Phase::Idle;
        self.due_hook =
            Some(if self.spec.depth == 0 { HookEvent::Stop } else { HookEvent::SubagentStop });
    }

    fn begin(&mut self, turn: Turn) {
        self.task.tool_turns += u32::from(!turn.slots.is_empty());
        self.phase = if turn.slots.is_empty() { Phase::Ready } else { Phase::Tools(turn) };
    }

    pub(super) fn answer(&mut self, call: &str, output: &ToolOutput) -> Option<()> {
        let Phase::Tools(turn) = &mut self.phase else { return None };
        let (slot, block) = (turn.unanswered(call)?, Block::tool_result(call, output));
        let size = Size::of_result(&block, output);
        (slot.progress, slot.running) = (Progress::Answered(block, size), false);
        match (slot.call.name == STRUCTURED_OUTPUT_TOOL, output.status) {
            // One that the last prompt left unfinished does not answer this one.
            (true, ToolStatus::Ok) if self.task.is_sent => {
                self.task.structured = Some(output.data.clone())
            }
            (true, _) => self.task.invalid_answers += 1,
            (false, _) => {}
        }
        self.task.tally.tool_uses += 1;
        self.has_tool_results = true;
        if !output.remember.is_empty() {
            Arc::make_mut(&mut self.memory).extend(output.remember.clone());
        }
        if let Some((results, size)) = turn.results() {
            let has_answered = self.task.structured.is_some()
                && turn.slots.iter().any(|slot| slot.call.name == STRUCTURED_OUTPUT_TOOL);
            self.history.add_sized(results, size);
            self.phase = Phase::Ready;
            if has_answered {
                self.come_to_rest();
            }
        }
        Some(())
    }
}
