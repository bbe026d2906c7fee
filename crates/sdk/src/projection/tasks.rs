//! A subagent's start, progress and end, as the SDKs' task messages.

use fleet_protocol::{AgentId, Block, Ending, Errand, Moment, Outcome, Reply, Subagent, ToolCall};
use serde_json::{Value, json};

use super::Projection;
use crate::{Body, System, TaskUsage};

pub(super) struct Task {
    pub(super) subagent: Subagent,
    started: Moment,
    usage: TaskUsage,
}

impl Projection {
    pub(super) fn task_started(&mut self, subagent: Subagent, started: Moment) -> Vec<Body> {
        let Subagent { agent, call, errand, description, prompt, background, .. } =
            subagent.clone();
        self.tasks.insert(agent.clone(), Task { subagent, started, usage: TaskUsage::default() });
        let Errand::Task(subagent_type) = errand else { return Vec::new() };
        let (task_id, task_type) = (agent.to_string(), "local_agent");
        let task = (!background)
            .then(|| self.user(&agent, vec![Block::text(&prompt)], Value::Null, started));
        let began = Body::System(System::TaskStarted {
            task_id,
            tool_use_id: call,
            description,
            task_type,
            subagent_type,
            is_backgrounded: background,
            prompt,
        });
        std::iter::once(began).chain(task).collect()
    }

    pub(super) fn task_progressed(
        &mut self,
        agent: &AgentId,
        reply: &Reply,
        calls: &[ToolCall],
        at: Moment,
    ) -> Option<Body> {
        let Task { subagent, started, usage } = self.tasks.get_mut(agent)?;
        let Errand::Task(subagent_type) = &subagent.errand else { return None };
        usage.total_tokens += reply.usage.unwrap_or_default().total();
        usage.tool_uses += calls.len() as u64;
        usage.duration_ms = at.since(*started);
        Some(Body::System(System::TaskProgress {
            task_id: agent.to_string(),
            tool_use_id: subagent.call.clone(),
            description: subagent.description.clone(),
            subagent_type: subagent_type.clone(),
            last_tool_name: calls.last()?.name.clone(),
            usage: *usage,
        }))
    }

    pub(super) fn task_ended(
        &mut self,
        agent: &AgentId,
        outcome: Outcome,
        at: Moment,
    ) -> Vec<Body> {
        self.open_calls.remove(agent);
        let Some(Task { subagent: Subagent { errand: Errand::Task(_), call, .. }, started, usage }) =
            self.tasks.remove(agent)
        else {
            return Vec::new();
        };
        let (status, summary) = match &outcome.ending {
            Ending::Completed => ("completed", outcome.text),
            ending @ Ending::Halted(_) => ("stopped", ending.to_string()),
            ending => ("failed", ending.to_string()),
        };
        let (task_id, usage) =
            (agent.to_string(), TaskUsage { duration_ms: at.since(started), ..usage });
        let patch = json!({"status": if status == "stopped" { "killed" } else { status }, "end_time": at.0});
        let updated = System::TaskUpdated { task_id: task_id.clone(), patch };
        vec![
            Body::System(updated),
            Body::System(System::TaskNotification {
                task_id,
                tool_use_id: call,
                status,
                output_file: String::new(),
                summary,
                usage,
            }),
        ]
    }
}
