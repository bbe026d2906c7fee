//! An agent's state: a fold over its journal, which makes no decisions of its own.

use std::{collections::BTreeMap, sync::Arc};

use fleet_budget::Closing;
use fleet_protocol::{
    AgentId, AgentSpec, Block, BlockView, Ending, Event, Halt, Money, Outcome, Prompt, Recourse,
    Reply, Run, Sequel, StopReason, Subagent, Tally, ToolOutput,
};

use crate::{
    history::History,
    turn::{Progress, Turn},
};

/// A record or an input that cannot follow what came before it.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("record {0} of the journal cannot follow the records before it")]
pub struct OutOfOrder(pub u64);

#[derive(Debug)]
pub(crate) enum Phase {
    /// The model speaks next.
    Ready,
    /// The model carries on from its own paused reply, so nothing may be added.
    Paused,
    /// A call was planned at this position.
    Calling {
        position: u64,
        paused: bool,
    },
    Tools(Turn),
    Answered,
    Ended(Ending),
}

/// Replies and failures in a row that brought no progress.
#[derive(Debug, Default)]
pub(crate) struct Streaks {
    pub(crate) failures: u32,
    pub(crate) billed_failures: u32,
    pub(crate) dropped: u32,
    pub(crate) continued: u32,
    pub(crate) sent_back: u32,
    /// The floor for the next hold, after a reduced limit cut a reply.
    pub(crate) at_least: Option<u64>,
    pub(crate) delay_ms: u64,
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) spec: Arc<AgentSpec>,
    pub(crate) run: Arc<Run>,
    /// Where the next record goes.
    pub(crate) position: u64,
    pub(crate) history: History,
    pub(crate) phase: Phase,
    /// Text that the model has yet to see. It follows the tool results.
    pub(crate) notices: Vec<Block>,
    pub(crate) subagents: BTreeMap<AgentId, Subagent>,
    pub(crate) streaks: Streaks,
    pub(crate) tool_turns: u32,
    /// The last call that ended, by position. A crash may have come before the ledger heard of it.
    pub(crate) last_closing: Option<(u64, Closing)>,
    pub(crate) halt: Option<Halt>,
    pub(crate) outcome: Option<Outcome>,
    text: String,
    stop_reason: Option<StopReason>,
    tally: Tally,
}

impl State {
    pub(crate) fn new(spec: Arc<AgentSpec>, run: Arc<Run>, prompt: &Prompt) -> Self {
        Self {
            history: History::new(&spec, prompt),
            spec,
            run,
            position: 1,
            phase: Phase::Ready,
            notices: Vec::new(),
            subagents: BTreeMap::new(),
            streaks: Streaks::default(),
            tool_turns: 0,
            last_closing: None,
            halt: None,
            outcome: None,
            text: String::new(),
            stop_reason: None,
            tally: Tally::default(),
        }
    }

    pub(crate) fn apply(&mut self, event: &Event) -> Result<(), OutOfOrder> {
        self.fold(event).ok_or(OutOfOrder(self.position))?;
        self.position += 1;
        Ok(())
    }

    pub(crate) fn outcome_for(&self, ending: Ending) -> Outcome {
        Outcome {
            ending,
            text: self.text.clone(),
            stop_reason: self.stop_reason.clone(),
            tally: self.tally,
        }
    }

    fn fold(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Started { .. } => return None,
            Event::Resumed(run) => (self.run, self.halt, self.outcome) = (run.clone(), None, None),
            Event::CallPlanned => {
                let paused = match self.phase {
                    Phase::Ready | Phase::Answered => false,
                    Phase::Paused => true,
                    Phase::Calling { .. } | Phase::Tools(_) | Phase::Ended(_) => return None,
                };
                if !paused {
                    self.history.add_user(std::mem::take(&mut self.notices));
                }
                self.phase = Phase::Calling { position: self.position, paused };
            }
            Event::Replied { reply, cost, duration_ms, sequel } => {
                self.end_call(closing_of(reply, *cost))?;
                self.tally.api_ms += duration_ms;
                self.take_reply(reply, sequel);
            }
            Event::CallFailed { error, recourse } => {
                self.end_call(if error.maybe_billed {
                    Closing::Unconfirmed
                } else {
                    Closing::Released
                })?;
                match recourse {
                    Recourse::Retry { attempt, delay_ms } => {
                        (self.streaks.failures, self.streaks.delay_ms) = (*attempt, *delay_ms);
                        self.streaks.billed_failures += u32::from(error.maybe_billed);
                    }
                    Recourse::Replan => {}
                    Recourse::End(ending) => self.phase = Phase::Ended(ending.clone()),
                }
            }
            Event::ToolStarted(call) => self.turn()?.unanswered(call)?.progress = Progress::Started,
            Event::ToolFinished { call, output } => self.answer(call, output)?,
            Event::SubagentStarted(subagent) => {
                self.turn()?.unanswered(&subagent.call)?.progress =
                    Progress::Delegated(subagent.agent.clone());
                self.subagents.insert(subagent.agent.clone(), subagent.clone());
            }
            Event::SubagentFinished { agent, report, .. } => match self.subagents.remove(agent)? {
                Subagent { background: true, .. } => self.notices.push(Block::text(&report.text)),
                Subagent { call, .. } => self.answer(&call, report)?,
            },
            Event::Halted(halt) => self.halt = Some(halt.clone()),
            Event::Finished(outcome) => self.outcome = Some(outcome.clone()),
        }
        Some(())
    }

    /// Leaves the agent where it was before the call was planned.
    fn end_call(&mut self, closing: Closing) -> Option<()> {
        let Phase::Calling { position, paused } = self.phase else { return None };
        self.last_closing = Some((position, closing));
        self.phase = if paused { Phase::Paused } else { Phase::Ready };
        self.streaks.delay_ms = 0;
        Some(())
    }

    fn take_reply(&mut self, reply: &Reply, sequel: &Sequel) {
        self.tally.replies += 1;
        self.tally.usage += reply.usage.unwrap_or_default();
        self.stop_reason = Some(reply.stop_reason.clone());
        self.history.add_reply(reply, sequel.keeps_reply(), self.spec.model.max_tokens);
        let before = std::mem::take(&mut self.streaks);
        let (text, calls) = reply.read();
        if sequel.keeps_reply() {
            if before.continued + before.sent_back == 0 {
                self.text.clear();
            }
            self.text.push_str(&text);
        }
        let mut turn = Turn::new(calls);
        match sequel {
            Sequel::Answer => self.phase = Phase::Answered,
            Sequel::RunTools => self.begin(turn),
            Sequel::Continue(notice) => {
                self.streaks.continued = before.continued + 1;
                match (turn.slots.last_mut(), reply.content.last().map(Block::view)) {
                    (Some(cut), Some(BlockView::ToolUse(_))) => {
                        cut.progress = Progress::Incomplete(notice.clone())
                    }
                    _ => self.notices.push(Block::text(notice)),
                }
                self.begin(turn);
            }
            Sequel::SendBack => {
                (self.phase, self.streaks.sent_back) = (Phase::Paused, before.sent_back + 1)
            }
            Sequel::AskAgain { at_least } => {
                let (dropped, at_least) = (before.dropped + 1, at_least.or(before.at_least));
                self.streaks =
                    Streaks { dropped, at_least, failures: 0, billed_failures: 0, ..before };
            }
            Sequel::End(ending) => self.phase = Phase::Ended(ending.clone()),
        }
    }

    fn begin(&mut self, turn: Turn) {
        self.tool_turns += u32::from(!turn.slots.is_empty());
        self.phase = if turn.slots.is_empty() { Phase::Ready } else { Phase::Tools(turn) };
    }

    pub(crate) fn turn(&mut self) -> Option<&mut Turn> {
        match &mut self.phase {
            Phase::Tools(turn) => Some(turn),
            _ => None,
        }
    }

    fn answer(&mut self, call: &str, output: &ToolOutput) -> Option<()> {
        self.turn()?.answer(call, output)?;
        self.tally.tool_uses += 1;
        if let Some(results) = self.turn()?.results() {
            self.history.add_user(results);
            self.phase = Phase::Ready;
        }
        Some(())
    }
}

fn closing_of(reply: &Reply, cost: Option<Money>) -> Closing {
    cost.zip(reply.usage)
        .map_or(Closing::Unconfirmed, |(cost, usage)| Closing::Settled(cost, usage))
}
