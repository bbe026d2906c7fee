//! Answering the tool calls of one reply.

use fleet_protocol::{
    AGENT_TOOL, AgentId, AgentSpec, Caller, Ending, Errand, Event, HookEvent, Post, Ruling,
    Subagent, TEAM_TOOLS, TOOL_SEARCH_TOOL, TeamRole, ToolCall, ToolOutput, ToolSpec, ToolStatus,
    WEB_SEARCH_TOOL, canonical_tool_name,
};
use serde_json::Value;

use super::Agent;
use crate::{
    Effect, OutOfOrder, Remarks, ToolEnd, ToolJob, ToolStage,
    state::Phase,
    subagent,
    team::{self, wording},
    tool_search,
    turn::{Progress, Slot, find_tool},
    web,
};

const DID_NOT_RUN: &str =
    "This call did not run: the session stopped before it, and has a new prompt now.";

const AFTER: [HookEvent; 2] = [HookEvent::PostToolUse, HookEvent::PostToolUseFailure];
const BEFORE: [HookEvent; 2] = [HookEvent::PreToolUse, HookEvent::PermissionRequest];

fn has_hooks(spec: &AgentSpec, events: &[HookEvent], call: &ToolCall) -> bool {
    events
        .iter()
        .any(|event| fleet_policy::matching(&spec.hooks, *event, &call.name).next().is_some())
}

fn may_have_effects(spec: &AgentSpec, tool: &ToolSpec, call: &ToolCall) -> bool {
    !tool.read_only || has_hooks(spec, &BEFORE, call) || has_hooks(spec, &AFTER, call)
}

/// What the loop has to say to a call without a job's help.
enum Verdict {
    /// The answer, as it is.
    Final(ToolOutput),
    /// The answer, once the hooks that follow a call have seen it.
    Draft(ToolOutput),
}

impl Agent {
    fn slots(&self) -> &[Slot] {
        match &self.state.phase {
            Phase::Tools(turn) => &turn.slots,
            _ => &[],
        }
    }

    pub(super) fn advance_tools(&mut self) -> Result<(), OutOfOrder> {
        while let Phase::Tools(turn) = &self.state.phase {
            match turn
                .slots
                .iter()
                .enumerate()
                .find_map(|(index, slot)| Some((index, self.verdict_on(slot)?)))
            {
                Some((index, Verdict::Final(output))) => self.finish_tool(index, output)?,
                Some((index, Verdict::Draft(output))) => self.finish_with_hooks(index, output)?,
                None => match turn.next() {
                    Some(index) => self.take_up(index)?,
                    None => break,
                },
            }
        }
        Ok(())
    }

    fn verdict_on(&self, slot: &Slot) -> Option<Verdict> {
        let failed = |text: &str| Some(Verdict::Final(ToolOutput::failed(text)));
        match (&slot.progress, &self.state.halt) {
            (Progress::Answered(..), _) | (Progress::Fresh | Progress::Asked(_), None) => None,
            (_, None) if slot.running => None,
            (Progress::Incomplete(notice), _) => failed(notice),
            (Progress::Started | Progress::Asked(_), _) => {
                Some(Verdict::Final(ToolOutput::cut_off()))
            }
            (Progress::Delegated(agent), _)
                if self.state.subagents.get(agent).is_some_and(|subagent| !subagent.background) =>
            {
                None
            }
            (Progress::Delegated(agent), None) => Some(Verdict::Draft(self.launched(agent))),
            (Progress::Delegated(agent), Some(_)) => Some(Verdict::Final(self.launched(agent))),
            (Progress::Reported(report), None) => Some(Verdict::Draft(report.clone())),
            (Progress::Reported(report), Some(_))
                if report.status != ToolStatus::Ok
                    || !has_hooks(&self.state.spec, &AFTER, &slot.call) =>
            {
                Some(Verdict::Final(report.clone()))
            }
            (Progress::Fresh | Progress::Reported(_), Some(halt)) => {
                failed(&Ending::Halted(halt.clone()).to_string())
            }
        }
    }

    fn launched(&self, agent: &AgentId) -> ToolOutput {
        match self.state.team.roster.name_of(agent) {
            Some(name) => wording::launched(name, agent),
            None => subagent::launched(agent),
        }
    }

    /// With a new prompt, a change that the last one left undone is no longer known to be wanted.
    pub(super) fn give_up_tools(&mut self, has_new_prompt: bool) -> Result<(), OutOfOrder> {
        let changes = |slot: &Slot| {
            find_tool(&self.state.spec, &slot.call).is_some_and(|tool| !tool.read_only)
        };
        let undone = self.slots().iter().filter(|slot| {
            has_new_prompt && matches!(slot.progress, Progress::Fresh) && changes(slot)
        });
        for call in undone.map(|slot| slot.call.id.clone()).collect::<Vec<_>>() {
            let output = ToolOutput::failed(DID_NOT_RUN);
            self.record(Event::ToolFinished { call, output, ruling: None })?;
        }
        Ok(())
    }

    fn take_up(&mut self, index: usize) -> Result<(), OutOfOrder> {
        let (spec, call) = (&self.state.spec, &self.slots()[index].call);
        let Some(tool) = find_tool(spec, call) else {
            return self.finish_tool(
                index,
                ToolOutput::failed(format!("There is no tool named `{}`.", call.name)),
            );
        };
        let once_only = may_have_effects(spec, tool, call);
        self.start_job(index, ToolStage::Run(self.state.memory.clone()), once_only)
    }

    fn finish_with_hooks(&mut self, index: usize, output: ToolOutput) -> Result<(), OutOfOrder> {
        match has_hooks(&self.state.spec, &AFTER, &self.slots()[index].call) {
            true => self.start_job(index, ToolStage::Finish(output), true),
            false => self.finish_tool(index, output),
        }
    }

    fn finish_tool(&mut self, index: usize, output: ToolOutput) -> Result<(), OutOfOrder> {
        let Slot { call, ruling, .. } = &self.slots()[index];
        self.record(Event::ToolFinished { call: call.id.clone(), output, ruling: ruling.clone() })
    }

    pub(super) fn note_ruling(
        &mut self,
        index: usize,
        ruling: Box<Ruling>,
    ) -> Result<(), OutOfOrder> {
        let slot = self.state.turn().and_then(|turn| turn.slots.get_mut(index));
        let Some(slot) = slot.filter(|slot| slot.running) else { return Ok(()) };
        let is_due = ruling.is_allowed && matches!(slot.progress, Progress::Started);
        slot.ruling = Some(ruling);
        if is_due { self.store_ruling(index) } else { Ok(()) }
    }

    fn store_ruling(&mut self, index: usize) -> Result<(), OutOfOrder> {
        let Slot { call, ruling: Some(ruling), .. } = &self.slots()[index] else { return Ok(()) };
        self.record(Event::ToolCleared { call: call.id.clone(), ruling: ruling.clone() })
    }

    fn start_job(
        &mut self,
        slot: usize,
        stage: ToolStage,
        once_only: bool,
    ) -> Result<(), OutOfOrder> {
        let (spec, call) = (self.state.spec.clone(), self.slots()[slot].call.clone());
        let Some(tool) = find_tool(&spec, &call).cloned() else {
            return self.finish_tool(
                slot,
                ToolOutput::failed(format!("{} is no longer available.", call.name)),
            );
        };
        if once_only {
            self.record(Event::ToolStarted(call.id.clone()))?;
        }
        if let Some(turn) = self.state.turn() {
            turn.slots[slot].running = true;
        }
        self.step.effects.push(Effect::RunTool(Box::new(ToolJob {
            slot,
            call,
            tool,
            spec,
            stage,
        })));
        Ok(())
    }

    /// A call that a crash or a move finds waiting is asked about again, and not reported as perhaps run.
    pub(super) fn note_wait(&mut self, index: usize, waits: bool) -> Result<(), OutOfOrder> {
        let Some(Slot { call, .. }) = self.slots().get(index).filter(|slot| slot.running) else {
            return Ok(());
        };
        let spec = &self.state.spec;
        match (find_tool(spec, call).is_none_or(|tool| may_have_effects(spec, tool, call)), waits) {
            (true, true) => self.record(Event::ToolWaiting(call.id.clone())),
            (true, false) => self.record(Event::ToolStarted(call.id.clone())),
            (false, _) => Ok(()),
        }
    }

    /// An end that comes after a halt finds its call already answered, and is dropped.
    pub(super) fn end_tool(
        &mut self,
        index: usize,
        end: ToolEnd,
        remarks: Remarks,
    ) -> Result<(), OutOfOrder> {
        if !self.slots().get(index).is_some_and(|slot| slot.running) {
            return Ok(());
        }
        let halt = self.note(remarks)?;
        match end {
            ToolEnd::Answered(output) => self.finish_tool(index, output)?,
            ToolEnd::Cleared(input, page) => self.answer_cleared(index, input, page)?,
        }
        halt.map_or(Ok(()), |halt| self.halt(halt))
    }

    fn answer_cleared(
        &mut self,
        index: usize,
        input: Value,
        page: Option<ToolOutput>,
    ) -> Result<(), OutOfOrder> {
        let (spec, call) = (self.state.spec.clone(), self.slots()[index].call.clone());
        let helper = |(errand, prompt)| Subagent {
            agent: self.ticket.agent.child(self.state.position),
            call: call.id.clone(),
            errand,
            description: call.name.clone(),
            prompt,
            model: None,
            effort: None,
            background: false,
            name: None,
            is_isolated: false,
        };
        let subagent = match (canonical_tool_name(&call.name), page) {
            (_, Some(page)) => Ok(helper(web::read_page(&input, page))),
            (WEB_SEARCH_TOOL, _) => web::search(&input).map(helper),
            (AGENT_TOOL, _) => subagent::requested(
                input,
                helper((Errand::Task(String::new()), String::new())),
                &spec,
            ),
            (TOOL_SEARCH_TOOL, _) => match tool_search::search(&input, &spec.deferred_tools) {
                Ok((names, output)) => {
                    return self
                        .record(Event::ToolsLoaded(names))
                        .and_then(|()| self.finish_with_hooks(index, output));
                }
                Err(reason) => Err(reason),
            },
            (name, None) if TEAM_TOOLS.contains(&name) => match team::read_request(name, &input) {
                Ok(request) if spec.team == Some(TeamRole::Teammate) => {
                    return self.post(Post::Request(call.id.clone(), request));
                }
                Ok(request) => return self.serve(Caller::Lead(call.id.clone()), request),
                Err(reason) => Err(reason),
            },
            (name, None) => Err(format!("The loop cannot answer {name}.")),
        };
        match subagent.and_then(|subagent| self.admit(subagent)) {
            Ok(subagent) => self
                .record(Event::SubagentStarted(subagent.clone()))
                .and_then(|()| self.store_ruling(index))
                .and_then(|()| self.start_subagent(&subagent)),
            Err(reason) => self.finish_with_hooks(index, ToolOutput::failed(reason)),
        }
    }
}
