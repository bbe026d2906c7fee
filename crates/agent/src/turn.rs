//! The tool calls of one reply, and the order in which they may run.

use fleet_protocol::{
    AGENT_TOOL, AgentId, AgentSpec, Block, Ruling, TEAM_TOOLS, TOOL_SEARCH_TOOL, ToolCall,
    ToolOutput, ToolSpec, WEB_SEARCH_TOOL, canonical_tool_name,
};

use crate::size::Size;

/// The most tool calls of one agent that are judged or run at once. Running subagents are not counted.
const MAX_TOOLS_AT_ONCE: usize = 64;

/// Whether calls of this tool come back to the loop once they are cleared, instead of running in a toolbox.
pub fn is_answered_by_the_loop(tool: &str) -> bool {
    [AGENT_TOOL, WEB_SEARCH_TOOL, TOOL_SEARCH_TOOL].contains(&tool) || TEAM_TOOLS.contains(&tool)
}

#[derive(Debug)]
pub(crate) enum Progress {
    /// Nothing is recorded. A read-only tool may be running all the same.
    Fresh,
    /// The reply was cut in the middle of this call, which is answered with this text.
    Incomplete(String),
    /// It may have had effects.
    Started,
    Delegated(AgentId),
    /// It went to the lead, in the envelope with this number.
    Asked(u64),
    /// Its subagent has ended or the lead has answered, and only the hooks that follow a call are left.
    Reported(ToolOutput),
    Answered(Block, Size),
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) call: ToolCall,
    pub(crate) progress: Progress,
    /// Whether this incarnation of the agent has a job on it. Never stored.
    pub(crate) running: bool,
    /// Not stored yet. That of a call without effects goes with its answer, which spares a write.
    pub(crate) ruling: Option<Box<Ruling>>,
    alone: bool,
}

#[derive(Debug)]
pub(crate) struct Turn {
    pub(crate) slots: Vec<Slot>,
}

/// A deferred tool may be called without being loaded, if the model can guess its input.
pub(crate) fn find_tool<'a>(spec: &'a AgentSpec, call: &ToolCall) -> Option<&'a ToolSpec> {
    spec.tools
        .iter()
        .chain(&spec.deferred_tools)
        .find(|tool| tool.name == canonical_tool_name(&call.name))
}

impl Turn {
    pub(crate) fn new(calls: Vec<ToolCall>, spec: &AgentSpec) -> Self {
        let slot = |call: ToolCall| {
            let only_looks = || {
                call.name == "Bash"
                    && call.input["command"]
                        .as_str()
                        .is_some_and(fleet_policy::is_read_only_command)
            };
            // Calls on the team are safe to restart, but their order matters.
            let alone = find_tool(spec, &call)
                .is_some_and(|tool| !tool.read_only || TEAM_TOOLS.contains(&tool.name.as_str()))
                && !only_looks();
            Slot { call, progress: Progress::Fresh, running: false, ruling: None, alone }
        };
        Self { slots: calls.into_iter().map(slot).collect() }
    }

    /// The call with this id, if it has no answer yet.
    pub(crate) fn unanswered(&mut self, id: &str) -> Option<&mut Slot> {
        self.slots
            .iter_mut()
            .find(|slot| slot.call.id == id && !matches!(slot.progress, Progress::Answered(..)))
    }

    /// Every result in call order, once there is one for each call.
    pub(crate) fn results(&self) -> Option<(Vec<Block>, Size)> {
        let result = |slot: &Slot| match &slot.progress {
            Progress::Answered(block, size) => Some((block.clone(), *size)),
            _ => None,
        };
        let (blocks, sizes): (Vec<_>, Vec<_>) =
            self.slots.iter().map(result).collect::<Option<_>>()?;
        Some((blocks, sizes.into_iter().sum()))
    }

    /// The next call to take up. Read-only calls overlap; any other waits for those before it and runs alone.
    pub(crate) fn next(&self) -> Option<usize> {
        let (mut busy, mut running) = (false, 0);
        for (index, slot) in self.slots.iter().enumerate() {
            match slot.progress {
                Progress::Answered(..) => {}
                _ if slot.running && slot.alone => return None,
                _ if slot.running => (busy, running) = (true, running + 1),
                Progress::Fresh if slot.alone => return (!busy).then_some(index),
                Progress::Fresh => return (running < MAX_TOOLS_AT_ONCE).then_some(index),
                Progress::Asked(_) => return None,
                Progress::Incomplete(_)
                | Progress::Started
                | Progress::Delegated(_)
                | Progress::Reported(_) => busy = true,
            }
        }
        None
    }
}
