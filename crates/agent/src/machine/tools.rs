//! Answering the tool calls of one reply.

use fleet_protocol::{
    AGENT_TOOL, Ending, Event, FailureKind, Outcome, Prompt, Subagent, Ticket, ToolCall, ToolOutput,
};

use super::Agent;
use crate::{
    Effect, MAX_OPEN_SUBAGENTS, OutOfOrder,
    state::Phase,
    subagent,
    turn::{Progress, Slot, Turn, find_tool},
};

const MAY_HAVE_RUN: &str =
    "This call was stopped part-way and may have had effects. Check before you repeat it.";

impl Agent {
    pub(super) fn advance_tools(&mut self) -> Result<(), OutOfOrder> {
        while let Phase::Tools(turn) = &self.state.phase {
            if let Some((call, output)) =
                turn.slots.iter().find_map(|slot| self.answer_without_running(slot))
            {
                self.record(Event::ToolFinished { call, output })?;
            } else if let Some(index) = turn.next(&self.state.spec) {
                self.take_up(index, turn.slots[index].call.clone())?;
            } else {
                break;
            }
        }
        Ok(())
    }

    fn answer_without_running(&self, slot: &Slot) -> Option<(String, ToolOutput)> {
        let output = match (&slot.progress, &self.state.halt) {
            (Progress::Answered(_), _) | (Progress::Fresh, None) => return None,
            (Progress::Delegated(agent), _) => match self.state.subagents.get(agent) {
                Some(Subagent { background: false, .. }) => return None,
                _ => subagent::launched(agent),
            },
            (Progress::Incomplete(notice), _) => ToolOutput::failed(notice),
            (Progress::Started, None) if slot.running => return None,
            (Progress::Started, _) => ToolOutput::failed(MAY_HAVE_RUN),
            (Progress::Fresh, Some(halt)) => {
                ToolOutput::failed(Ending::Halted(halt.clone()).to_string())
            }
        };
        Some((slot.call.id.clone(), output))
    }

    fn take_up(&mut self, index: usize, call: ToolCall) -> Result<(), OutOfOrder> {
        let spec = self.state.spec.clone();
        let output = match find_tool(&spec, &call)
            .map(|tool| (tool, fleet_policy::judge(&spec.permissions, tool)))
        {
            None => ToolOutput::failed(format!("There is no tool named `{}`.", call.name)),
            Some((_, Err(reason))) => ToolOutput::denied(reason),
            Some((tool, Ok(()))) if tool.name == AGENT_TOOL => match self.admit_subagent(&call) {
                Ok(subagent) => {
                    self.record(Event::SubagentStarted(subagent.clone()))?;
                    return self.start_subagent(&subagent);
                }
                Err(reason) => ToolOutput::failed(reason),
            },
            Some((tool, Ok(()))) => {
                if !tool.read_only {
                    self.record(Event::ToolStarted(call.id.clone()))?;
                }
                let position = self.state.position;
                self.state.turn().ok_or(OutOfOrder(position))?.slots[index].running = true;
                self.step.effects.push(Effect::RunTool(index, call));
                return Ok(());
            }
        };
        self.record(Event::ToolFinished { call: call.id, output })
    }

    /// An answer that comes after a halt finds its call already answered, and is dropped.
    pub(super) fn end_tool(&mut self, index: usize, output: ToolOutput) -> Result<(), OutOfOrder> {
        let Phase::Tools(Turn { slots }) = &self.state.phase else { return Ok(()) };
        match slots.get(index).filter(|slot| slot.running) {
            Some(slot) => self.record(Event::ToolFinished { call: slot.call.id.clone(), output }),
            None => Ok(()),
        }
    }

    fn admit_subagent(&self, call: &ToolCall) -> Result<Subagent, String> {
        if self.state.subagents.len() >= MAX_OPEN_SUBAGENTS {
            return Err(format!(
                "{MAX_OPEN_SUBAGENTS} subagents are already running. Wait for some to end."
            ));
        }
        let subagent = subagent::requested(call, self.id.child(self.state.position))?;
        subagent::spec_of(&subagent, &self.state.spec, &self.catalog).map(|_| subagent)
    }

    pub(super) fn start_subagent(&mut self, subagent: &Subagent) -> Result<(), OutOfOrder> {
        match subagent::spec_of(subagent, &self.state.spec, &self.catalog) {
            Ok(spec) => {
                self.step.effects.push(Effect::StartSubagent(Ticket {
                    agent: subagent.agent.clone(),
                    parent: Some(self.id.clone()),
                    run: self.run.clone(),
                    spec,
                    prompt: Prompt::new(subagent.prompt.clone()),
                    background: self.background || subagent.background,
                }));
                Ok(())
            }
            // It was admitted once, so the table of models has changed since.
            Err(reason) => self.end_subagent(
                subagent.agent.clone(),
                Outcome::bare(Ending::Failed(FailureKind::ApiError, reason)),
            ),
        }
    }
}
