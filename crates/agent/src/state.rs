//! An agent's state: a fold over its journal, which makes no decisions of its own.

use std::{collections::BTreeMap, sync::Arc};

use fleet_budget::Closing;
use fleet_protocol::{
    AgentId, AgentSpec, Block, Ending, Event, Halt, HookEvent, Memory, Outcome, Prompt, Record,
    Run, StopReason, Subagent, Tally,
};
use serde_json::Value;

use crate::{
    compaction::Compaction,
    history::History,
    placement::{self, Placement},
    team::{Presence, Team, Uplink},
    turn::{Progress, Turn},
};

mod calls;
mod team;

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
    /// The model has nothing to do, unless there are notices.
    Idle,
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

/// Everything that starts afresh with each prompt.
#[derive(Debug, Default)]
pub(crate) struct Task {
    pub(crate) prompt: Option<Prompt>,
    /// Whether the prompt has joined the history.
    pub(crate) is_sent: bool,
    /// The history without the prompt, and what was added with it, until a reply shows that the API takes it.
    pub(crate) on_trial: Option<(History, Vec<Block>)>,
    pub(crate) streaks: Streaks,
    pub(crate) tool_turns: u32,
    pub(crate) stop_blocks: u32,
    pub(crate) nudged: bool,
    pub(crate) structured: Option<Value>,
    pub(crate) invalid_answers: u32,
    pub(crate) compaction: Option<Compaction>,
    /// Whether the history was found too large, and no compaction has started for it.
    pub(crate) overflowed: bool,
    pub(crate) has_compacted: bool,
    pub(crate) text: String,
    pub(crate) stop_reason: Option<StopReason>,
    pub(crate) tally: Tally,
}

impl Task {
    /// The user's instructions, if the prompt asks only for a summary of the history.
    pub(crate) fn asked_summary(&self) -> Option<&str> {
        self.prompt.as_ref()?.compact.as_deref()
    }
}

#[derive(Debug)]
pub(crate) struct State {
    /// As tickets and mail gave it.
    pub(crate) given: Arc<AgentSpec>,
    /// The same, with the tools that were loaded since.
    pub(crate) spec: Arc<AgentSpec>,
    loaded: Vec<String>,
    pub(crate) run: Arc<Run>,
    /// Where the next record goes.
    pub(crate) position: u64,
    pub(crate) history: History,
    pub(crate) phase: Phase,
    pub(crate) task: Task,
    /// What the model has yet to see. It follows the tool results.
    pub(crate) notices: Vec<Block>,
    pub(crate) subagents: BTreeMap<AgentId, Subagent>,
    /// Empty unless it is a lead.
    pub(crate) team: Team,
    /// Unused unless it is a teammate.
    pub(crate) uplink: Uplink,
    /// Whether any notice is from the team. Those do not wait for subagents to end.
    pub(crate) has_team_news: bool,
    pub(crate) memory: Arc<Memory>,
    pub(crate) has_tool_results: bool,
    pub(crate) placement: Option<Placement>,
    /// Word of the last move. Unlike a notice, it is no reason to call the model.
    untold_move: Option<Block>,
    pub(crate) due_hook: Option<HookEvent>,
    pub(crate) hook_is_running: bool,
    /// The last call that ended, by position. A crash may have come before the ledger heard of it.
    pub(crate) last_closing: Option<(u64, Closing)>,
    pub(crate) halt: Option<Halt>,
    pub(crate) outcome: Option<Outcome>,
}

/// What an agent was when its journal ended.
pub fn stored_spec(journal: &[Record]) -> Option<Arc<AgentSpec>> {
    journal.iter().fold(None, |spec, record| match (&record.event, spec) {
        (Event::Started { spec, .. }, _) => Some(spec.clone()),
        (event, Some(spec)) => Some(changed_spec(&spec, event).unwrap_or(spec)),
        (_, None) => None,
    })
}

fn changed_spec(spec: &AgentSpec, event: &Event) -> Option<Arc<AgentSpec>> {
    match event {
        Event::Reconfigured(spec) => Some(spec.clone()),
        Event::ModelChanged { model, .. } => {
            Some(Arc::new(AgentSpec { model: model.clone(), ..spec.clone() }))
        }
        Event::Permitted(update) => {
            let mut spec = spec.clone();
            spec.permissions.update(update);
            Some(spec.into())
        }
        _ => None,
    }
}

impl State {
    pub(crate) fn new(spec: Arc<AgentSpec>, run: Arc<Run>) -> Self {
        Self {
            history: History::new(spec.clone()),
            due_hook: spec.kind.is_some().then_some(HookEvent::SubagentStart),
            given: spec.clone(),
            spec,
            loaded: Vec::new(),
            run,
            position: 1,
            phase: Phase::Idle,
            task: Task::default(),
            notices: Vec::new(),
            subagents: BTreeMap::new(),
            team: Team::default(),
            uplink: Uplink::default(),
            has_team_news: false,
            memory: Arc::default(),
            has_tool_results: false,
            placement: None,
            untold_move: None,
            hook_is_running: false,
            last_closing: None,
            halt: None,
            outcome: None,
        }
    }

    pub(crate) fn apply(&mut self, event: &Event) -> Result<(), OutOfOrder> {
        self.fold(event).ok_or(OutOfOrder(self.position))?;
        self.position += 1;
        Ok(())
    }

    pub(crate) fn outcome_for(&self, ending: Ending) -> Outcome {
        let Task { text, structured, stop_reason, tally, .. } = &self.task;
        let tally = Tally { context_tokens: self.history.size.estimate, ..*tally };
        Outcome {
            ending,
            text: text.clone(),
            structured: structured.clone(),
            stop_reason: stop_reason.clone(),
            tally,
        }
    }

    pub(crate) fn turn(&mut self) -> Option<&mut Turn> {
        match &mut self.phase {
            Phase::Tools(turn) => Some(turn),
            _ => None,
        }
    }

    fn fold(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Started { .. } => return None,
            Event::Resumed(run) => {
                (self.run, self.halt, self.outcome) = (run.clone(), None, None);
                self.team.roster.move_all(Presence::Left, Presence::Resting);
                self.team.messages = 0;
            }
            Event::Placed { copy, folder, notice } => {
                let here = Placement { copy: copy.clone(), folder: folder.clone() };
                if let Some(last) = self.placement.replace(here) {
                    self.memory = placement::moved(&self.memory, &last.folder, folder).into();
                }
                self.untold_move = notice.as_deref().map(Block::text);
            }
            Event::Prompted(prompt) => {
                if let Phase::Ended(_) | Phase::Paused = self.phase {
                    self.phase = Phase::Ready;
                }
                self.notices.extend(prompt.content.iter().cloned());
                self.due_hook.take_if(|due| *due != HookEvent::SubagentStart);
                self.task = Task { prompt: Some(prompt.clone()), ..Task::default() };
            }
            Event::PromptWithdrawn => self.history = self.task.on_trial.take()?.0,
            Event::Reconfigured(_) | Event::Permitted(_) | Event::ModelChanged { .. } => {
                self.given = changed_spec(&self.given, event)?;
                self.load_tools(&[]);
            }
            Event::ToolsLoaded(names) => self.load_tools(names),
            Event::Noticed(text) => self.notices.push(Block::text(text)),
            Event::Nudged(text) => {
                self.notices.push(Block::text(text));
                self.task.nudged = true;
            }
            Event::HookStarted(_) => (self.due_hook, self.hook_is_running) = (None, true),
            Event::HookFinished { blocked } => {
                self.hook_is_running = false;
                if *blocked {
                    // The answer that was sent back is no longer the answer.
                    (self.task.structured, self.task.nudged) = (None, false);
                    self.task.stop_blocks += 1;
                }
            }
            Event::CompactionStarted { manual, request, .. } => {
                let level = usize::from(std::mem::take(&mut self.task.overflowed));
                self.task.compaction =
                    Some(Compaction { manual: *manual, request: request.clone(), level });
                self.due_hook = Some(HookEvent::PreCompact);
            }
            Event::CallPlanned => self.plan_call()?,
            Event::Replied { reply, cost, duration_ms, sequel } => {
                self.take_reply(reply, *cost, *duration_ms, sequel)?
            }
            Event::CallFailed { error, recourse } => self.take_failure(error, recourse)?,
            Event::ToolStarted(call) => self.turn()?.unanswered(call)?.progress = Progress::Started,
            Event::ToolWaiting(call) => self.turn()?.unanswered(call)?.progress = Progress::Fresh,
            Event::ToolCleared { call, .. } => self.turn()?.unanswered(call)?.ruling = None,
            Event::ToolFinished { call, output, .. } => self.answer(call, output)?,
            Event::SubagentStarted(subagent) => {
                self.move_call(&subagent.call, Progress::Delegated(subagent.agent.clone()))?;
                subagent.name.iter().for_each(|name| self.team.roster.enrol(name, subagent));
                self.subagents.insert(subagent.agent.clone(), subagent.clone());
            }
            Event::SubagentFinished { agent, report, stays_on_team, .. } => match self
                .subagents
                .remove(agent)?
            {
                Subagent { name: Some(_), .. } => {
                    self.end_teammate(agent, report, *stays_on_team)?
                }
                Subagent { background: true, .. } => self.notices.push(Block::text(&report.text)),
                Subagent { call, .. } => {
                    self.move_call(&call, Progress::Reported(report.clone()))?
                }
            },
            Event::Team(event) => self.fold_team(event)?,
            Event::Halted(halt) => self.halt = Some(halt.clone()),
            Event::Finished(outcome) => self.outcome = Some(outcome.clone()),
        }
        Some(())
    }

    /// A call has left its job, and waits for something else.
    fn move_call(&mut self, call: &str, progress: Progress) -> Option<()> {
        let slot = self.turn()?.unanswered(call)?;
        (slot.progress, slot.running) = (progress, false);
        Some(())
    }

    fn load_tools(&mut self, names: &[String]) {
        self.loaded.extend_from_slice(names);
        self.spec = self.given.clone();
        for name in &self.loaded {
            if let Some(index) = self.spec.deferred_tools.iter().position(|tool| tool.name == *name)
            {
                let spec = Arc::make_mut(&mut self.spec);
                spec.tools.push(spec.deferred_tools.remove(index));
            }
        }
    }
}
