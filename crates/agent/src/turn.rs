//! The tool calls of one reply, and the order in which they may run.

use fleet_protocol::{
    AGENT_TOOL, AgentId, AgentSpec, Block, ToolCall, ToolOutput, ToolSpec, canonical_tool_name,
};

/// The most tools of one agent that run at once. Subagents are not counted.
const MAX_TOOLS_AT_ONCE: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) enum Progress {
    /// Nothing is recorded. A read-only tool may be running all the same.
    Fresh,
    /// The reply was cut in the middle of this call, which is answered with this text.
    Incomplete(String),
    /// It may have had effects.
    Started,
    Delegated(AgentId),
    Answered(Block),
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) call: ToolCall,
    pub(crate) progress: Progress,
    /// Whether this incarnation of the agent is running it. Never stored.
    pub(crate) running: bool,
}

#[derive(Debug)]
pub(crate) struct Turn {
    pub(crate) slots: Vec<Slot>,
}

pub(crate) fn find_tool<'a>(spec: &'a AgentSpec, call: &ToolCall) -> Option<&'a ToolSpec> {
    spec.tools.iter().find(|tool| tool.name == canonical_tool_name(&call.name))
}

impl Turn {
    pub(crate) fn new(calls: Vec<ToolCall>) -> Self {
        Self {
            slots: calls
                .into_iter()
                .map(|call| Slot { call, progress: Progress::Fresh, running: false })
                .collect(),
        }
    }

    /// The first call with this id that has no answer yet.
    pub(crate) fn unanswered(&mut self, id: &str) -> Option<&mut Slot> {
        self.slots
            .iter_mut()
            .find(|slot| slot.call.id == id && !matches!(slot.progress, Progress::Answered(_)))
    }

    pub(crate) fn answer(&mut self, id: &str, output: &ToolOutput) -> Option<()> {
        let slot = self.unanswered(id)?;
        (slot.progress, slot.running) = (Progress::Answered(Block::tool_result(id, output)), false);
        Some(())
    }

    /// Every result in call order, once there is one for each call.
    pub(crate) fn results(&self) -> Option<Vec<Block>> {
        let result = |slot: &Slot| match &slot.progress {
            Progress::Answered(block) => Some(block.clone()),
            _ => None,
        };
        self.slots.iter().map(result).collect()
    }

    /// The next call to take up. Read-only calls overlap; any other waits for those before it and runs alone.
    pub(crate) fn next(&self, spec: &AgentSpec) -> Option<usize> {
        let (mut busy, mut running) = (false, 0);
        for (index, slot) in self.slots.iter().enumerate() {
            let alone = || find_tool(spec, &slot.call).is_some_and(|tool| !tool.read_only);
            match slot.progress {
                Progress::Answered(_) => {}
                Progress::Delegated(_) => busy = true,
                _ if slot.running && alone() => return None,
                _ if slot.running => (busy, running) = (true, running + 1),
                _ if alone() => return (!busy).then_some(index),
                _ if canonical_tool_name(&slot.call.name) == AGENT_TOOL => return Some(index),
                _ => return (running < MAX_TOOLS_AT_ONCE).then_some(index),
            }
        }
        None
    }
}
