//! The one projection from journal records to messages.

use std::{collections::HashMap, time::Duration};

use fleet_budget::{Catalog, Spend};
use fleet_protocol::{
    AgentId, Block, BlockView, Ending, Errand, Event, Moment, News, Outcome, Record, Recourse,
    Reply, Role, Sequel, Subagent, ToolCall, ToolOutput, ToolStatus, canonical_tool_name,
};
use serde_json::Value;
use uuid::Uuid;

use crate::{Body, CompactMetadata, Denial, Message, ReplyPart, RunResult, System, TaskUsage};

struct Task {
    subagent: Subagent,
    started: Moment,
    usage: TaskUsage,
}

pub(crate) struct Projection {
    session: AgentId,
    max_retries: u32,
    forwards_subagent_text: bool,
    tasks: HashMap<AgentId, Task>,
    /// Each agent's calls that have no result yet.
    open_calls: HashMap<AgentId, Vec<ToolCall>>,
    /// The agents whose calls now ask for a summary.
    compacting: HashMap<AgentId, CompactMetadata>,
    halted_in_tools: bool,
    denials: Vec<Denial>,
}

impl Projection {
    pub(crate) fn new(session: AgentId, max_retries: u32, forwards_subagent_text: bool) -> Self {
        let (tasks, open_calls, compacting) = (HashMap::new(), HashMap::new(), HashMap::new());
        Self {
            session,
            max_retries,
            forwards_subagent_text,
            tasks,
            open_calls,
            compacting,
            halted_in_tools: false,
            denials: Vec::new(),
        }
    }

    /// Learns of the calls and subagents that an earlier process left unfinished.
    pub(crate) fn recall(&mut self, journal: &[Record]) {
        let unfinished = journal.iter().rposition(|record| matches!(&record.event, Event::Finished(outcome) if outcome.ending == Ending::Completed));
        for record in &journal[unfinished.unwrap_or(0)..] {
            self.bodies_for(News::Recorded(self.session.clone(), record.clone()));
        }
        (self.halted_in_tools, self.denials) = (false, Vec::new());
    }

    pub(crate) fn stamp(&self, body: Body) -> Message {
        Message { body, session_id: self.session.to_string(), uuid: Uuid::new_v4().to_string() }
    }

    pub(crate) fn result(
        &mut self,
        outcome: Outcome,
        spend: &Spend,
        catalog: &Catalog,
        took: Duration,
    ) -> Body {
        let result = RunResult::new(
            outcome,
            std::mem::take(&mut self.halted_in_tools),
            spend,
            catalog,
            took,
        );
        Body::Result(Box::new(RunResult {
            permission_denials: std::mem::take(&mut self.denials),
            ..result
        }))
    }

    pub(crate) fn bodies_for(&mut self, news: News) -> Vec<Body> {
        match news {
            News::Recorded(agent, record)
                if self.is_helper(&agent) && !matches!(record.event, Event::CallFailed { .. }) =>
            {
                Vec::new()
            }
            News::Recorded(agent, record) => self.recorded(&agent, record),
            News::Streamed(agent, _)
                if self.is_helper(&agent) || self.compacting.contains_key(&agent) =>
            {
                Vec::new()
            }
            News::Streamed(agent, event) => {
                vec![Body::StreamEvent { event, parent_tool_use_id: self.parent_call(&agent) }]
            }
            News::Remark(content) => vec![Body::System(System::Informational { content })],
            News::ReplyBegan(_) | News::Restarting(..) | News::Ended(_) => Vec::new(),
        }
    }

    /// The agents behind the web tools are those tools' own business.
    fn is_helper(&self, agent: &AgentId) -> bool {
        self.tasks.get(agent).is_some_and(|task| !matches!(task.subagent.errand, Errand::Task(_)))
    }

    /// A resumed grandchild's call is in a journal that was not recalled, so its own id stands in.
    fn parent_call(&self, agent: &AgentId) -> Option<String> {
        (*agent != self.session).then(|| {
            self.tasks
                .get(agent)
                .map_or_else(|| agent.to_string(), |task| task.subagent.call.clone())
        })
    }

    fn recorded(&mut self, agent: &AgentId, Record { at, event }: Record) -> Vec<Body> {
        let system = |system| vec![Body::System(system)];
        match event {
            Event::Replied { reply, sequel: Sequel::Summary(text), .. } => {
                self.summary(agent, &reply, &text, at)
            }
            Event::Replied { sequel: Sequel::AskAgain { .. } | Sequel::Shrink, .. } => Vec::new(),
            Event::Replied { reply, sequel, .. } => {
                self.reply(agent, &reply, sequel.keeps_reply(), at)
            }
            Event::CallFailed { error, recourse: Recourse::Retry { attempt, delay_ms } } => {
                let (max_retries, error_status) = (self.max_retries, error.status);
                system(System::ApiRetry {
                    attempt,
                    max_retries,
                    retry_delay_ms: delay_ms,
                    error_status,
                    error: error.message,
                })
            }
            Event::ModelChanged { model, fallback: true } => {
                system(System::ModelFallback { trigger: "overloaded", fallback_model: model.id })
            }
            Event::CompactionStarted { manual, tokens, .. } => {
                let trigger = if manual { "manual" } else { "auto" };
                self.compacting.insert(
                    agent.clone(),
                    CompactMetadata { trigger, pre_tokens: tokens, post_tokens: 0 },
                );
                if *agent == self.session {
                    system(System::Status { status: Some("compacting") })
                } else {
                    Vec::new()
                }
            }
            Event::ToolFinished { call, output } => self.tool_result(agent, &call, &output, at),
            Event::SubagentStarted(subagent) => self.task_started(subagent, at),
            Event::SubagentFinished { agent: child, outcome, .. } => {
                self.task_ended(&child, outcome, at)
            }
            Event::Halted(_) if *agent == self.session => {
                self.halted_in_tools =
                    self.open_calls.get(agent).is_some_and(|calls| !calls.is_empty())
                        || !self.denials.is_empty();
                Vec::new()
            }
            Event::Finished(_) | Event::Prompted(_) => {
                self.compacting.remove(agent);
                Vec::new()
            }
            Event::Started { .. }
            | Event::Resumed(_)
            | Event::Reconfigured(_)
            | Event::Permitted(_)
            | Event::ModelChanged { .. }
            | Event::ToolsLoaded(_)
            | Event::Noticed(_)
            | Event::Nudged(_)
            | Event::HookStarted(_)
            | Event::HookFinished { .. }
            | Event::CallPlanned
            | Event::CallFailed { .. }
            | Event::ToolStarted(_)
            | Event::Halted(_) => Vec::new(),
        }
    }

    fn summary(&mut self, agent: &AgentId, reply: &Reply, text: &str, at: Moment) -> Vec<Body> {
        let Some(before) = self.compacting.remove(agent).filter(|_| *agent == self.session) else {
            return Vec::new();
        };
        let compact_metadata =
            CompactMetadata { post_tokens: reply.usage.unwrap_or_default().output, ..before };
        let [ended, boundary] =
            [System::Status { status: None }, System::CompactBoundary { compact_metadata }]
                .map(Body::System);
        vec![ended, boundary, self.user(agent, vec![Block::text(text)], Value::Null, at)]
    }

    pub(crate) fn user(
        &self,
        agent: &AgentId,
        content: Vec<Block>,
        tool_use_result: Value,
        at: Moment,
    ) -> Body {
        let message = fleet_protocol::Message { role: Role::User, content };
        Body::User {
            message,
            parent_tool_use_id: self.parent_call(agent),
            tool_use_result,
            timestamp: timestamp(at),
        }
    }

    fn reply(&mut self, agent: &AgentId, reply: &Reply, is_kept: bool, at: Moment) -> Vec<Body> {
        let (calls, parent_tool_use_id) = (reply.read().1, self.parent_call(agent));
        let shows_prose = self.forwards_subagent_text
            || self.tasks.get(agent).is_none_or(|task| task.subagent.background);
        let blocks = (1..)
            .zip(&reply.content)
            .filter(|(_, block)| shows_prose || matches!(block.view(), BlockView::ToolUse(_)));
        let part = |(number, block): (usize, &Block)| Body::Assistant {
            message: ReplyPart {
                id: reply.id.clone(),
                role: Role::Assistant,
                model: reply.model.clone(),
                content: [block.clone()],
                stop_reason: (number == reply.content.len()).then(|| reply.stop_reason.clone()),
                usage: reply.usage.unwrap_or_default().into(),
            },
            parent_tool_use_id: parent_tool_use_id.clone(),
            timestamp: timestamp(at),
        };
        let mut bodies: Vec<_> = blocks.map(part).collect();
        if let Some(Task { subagent, started, usage }) = self.tasks.get_mut(agent) {
            usage.total_tokens += reply.usage.unwrap_or_default().total();
            (usage.tool_uses, usage.duration_ms) =
                (usage.tool_uses + calls.len() as u64, at.since(*started));
            bodies.extend(calls.last().map(|call| {
                let (task_id, tool_use_id, description) =
                    (agent.to_string(), subagent.call.clone(), subagent.description.clone());
                Body::System(System::TaskProgress {
                    task_id,
                    tool_use_id,
                    description,
                    last_tool_name: call.name.clone(),
                    usage: *usage,
                })
            }));
        }
        self.open_calls.insert(agent.clone(), if is_kept { calls } else { Vec::new() });
        bodies
    }

    fn tool_result(
        &mut self,
        agent: &AgentId,
        id: &str,
        output: &ToolOutput,
        at: Moment,
    ) -> Vec<Body> {
        let calls = self.open_calls.entry(agent.clone()).or_default();
        let call = calls.iter().position(|call| call.id == id).map(|index| calls.remove(index));
        let (tool_name, tool_input) = call
            .map(|call| (canonical_tool_name(&call.name).to_owned(), call.input))
            .unwrap_or_default();
        let facts = if output.status == ToolStatus::Ok {
            output.structured(&tool_name)
        } else {
            output.text.as_str().into()
        };
        let mut bodies = vec![self.user(agent, vec![Block::tool_result(id, output)], facts, at)];
        if output.status == ToolStatus::Denied {
            let (tool_use_id, message) = (id.to_owned(), output.text.clone());
            self.denials.push(Denial {
                tool_name: tool_name.clone(),
                tool_use_id: tool_use_id.clone(),
                tool_input,
            });
            bodies.insert(
                0,
                Body::System(System::PermissionDenied { tool_name, tool_use_id, message }),
            );
        }
        bodies
    }

    fn task_started(&mut self, subagent: Subagent, started: Moment) -> Vec<Body> {
        let Subagent { agent, call, errand, description, prompt, background, .. } =
            subagent.clone();
        self.tasks.insert(agent.clone(), Task { subagent, started, usage: TaskUsage::default() });
        let Errand::Task(subagent_type) = errand else { return Vec::new() };
        let (task_id, task_type) = (agent.to_string(), "local_agent");
        vec![Body::System(System::TaskStarted {
            task_id,
            tool_use_id: call,
            description,
            task_type,
            subagent_type,
            is_backgrounded: background,
            prompt,
        })]
    }

    fn task_ended(&mut self, agent: &AgentId, outcome: Outcome, at: Moment) -> Vec<Body> {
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
        vec![Body::System(System::TaskNotification {
            task_id,
            tool_use_id: call,
            status,
            output_file: String::new(),
            summary,
            usage,
        })]
    }
}

pub(crate) fn timestamp(at: Moment) -> String {
    let instant =
        i64::try_from(at.0).ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    format!("{:.3}", instant.unwrap_or(jiff::Timestamp::MAX))
}
