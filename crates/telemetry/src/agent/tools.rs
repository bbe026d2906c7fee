//! Tool calls.

use fleet_protocol::{Moment, Reply, ToolOutput, ToolStatus, Trace, canonical_tool_name};

use super::{AgentWatch, abandoned};
use crate::{Past, content, log, metrics};

/// A call that has no answer yet.
pub(super) struct OpenTool {
    id: String,
    /// Names its span below the agent's.
    key: String,
    /// A name that the agent has no tool for is the model's own text, and is not repeated.
    name: String,
    arguments: Option<String>,
    since: Moment,
    /// Only a call that may have effects has its start journalled.
    has_started: bool,
}

impl OpenTool {
    pub(super) fn reopen(&mut self, since: Moment) {
        (self.since, self.has_started) = (since, false);
    }
}

impl AgentWatch {
    /// The span of the call with this id.
    pub fn place_of_tool(&self, call: &str) -> Option<Trace> {
        Some(self.place()?.child(&self.tools.iter().find(|tool| tool.id == call)?.key))
    }

    pub(super) fn ask_for_tools(&mut self, since: Moment, reply: &Reply) {
        let known = || self.spec.tools.iter().chain(&self.spec.deferred_tools);
        let calls = reply.read().1.into_iter().enumerate().map(|(index, call)| {
            let name = canonical_tool_name(&call.name);
            OpenTool {
                key: format!("{}/{index}", self.position),
                name: if known().any(|tool| tool.name == name) { name } else { "unknown" }
                    .to_owned(),
                arguments: content::is_wanted().then(|| content::clipped(&call.input.to_string())),
                id: call.id,
                since,
                has_started: false,
            }
        });
        self.tools = calls.collect();
    }

    pub(super) fn start_tool(&mut self, at: Moment, call: &str) {
        let tool = self.tools.iter_mut().find(|tool| tool.id == call);
        if let Some(tool) = tool.filter(|tool| !tool.has_started) {
            (tool.since, tool.has_started) = (at, true);
        }
    }

    pub(super) fn finish_tool(&mut self, at: Moment, call: &str, output: &ToolOutput) {
        let Some(index) = self.tools.iter().position(|tool| tool.id == call) else { return };
        let tool = self.tools.remove(index);
        // The calls behind one with effects have waited for it.
        let waiting =
            self.tools[index..].iter_mut().filter(|it| tool.has_started && !it.has_started);
        waiting.for_each(|later| later.since = at);
        let outcome = match output.status {
            ToolStatus::Ok => "ok",
            ToolStatus::Failed => "failed",
            ToolStatus::Denied => "denied",
        };
        if self.is_news {
            metrics::tool_ended(&tool.name, outcome, at.since(tool.since));
            if output.status == ToolStatus::Denied {
                log::info(
                    self.place(),
                    format_args!("agent {} was denied {}", self.agent, tool.name),
                );
            }
        }
        let Some(span) = self.span_of(&tool, at) else { return };
        let result = content::is_wanted().then(|| content::clipped(&output.text));
        let span = span.with_some("gen_ai.tool.call.result", result);
        if output.status == ToolStatus::Ok { span } else { span.failed(outcome, outcome) }.export();
    }

    /// They stay open, because a later run may take them up.
    pub(super) fn abandon_tools(&self, at: Moment) {
        let spans = self.tools.iter().filter_map(|tool| self.span_of(tool, at));
        spans.for_each(|span| abandoned(span).export());
    }

    fn span_of(&self, tool: &OpenTool, end: Moment) -> Option<Past> {
        let (parent, name) = (self.exporting()?, format!("execute_tool {}", tool.name));
        let span = Past::new(parent, &tool.key, name, tool.since, end)
            .with("gen_ai.operation.name", "execute_tool")
            .with("gen_ai.tool.name", tool.name.clone())
            .with("gen_ai.agent.name", self.name().to_owned())
            .with("gen_ai.tool.type", "function")
            .with("gen_ai.tool.call.id", tool.id.clone())
            .with_some("gen_ai.conversation.id", self.conversation())
            .with_some("gen_ai.tool.call.arguments", tool.arguments.clone());
        Some(span)
    }
}
