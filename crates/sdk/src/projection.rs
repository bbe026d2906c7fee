//! The one projection from journal records to messages.

mod tasks;

use std::{collections::HashMap, time::Duration};

use fleet_budget::{Catalog, Spend};
use fleet_protocol::{
    AgentId, Block, BlockView, CallError, Ending, Errand, Event, Moment, News, Outcome,
    PermissionUpdate, Record, Recourse, Reply, Role, Sequel, TeamEvent, ToolCall, ToolOutput,
    ToolStatus, canonical_tool_name,
};
use serde_json::Value;
use tasks::Task;

use crate::{Body, CompactMetadata, Denial, Message, ReplyPart, RunResult, System};

pub(crate) struct Projection {
    session: AgentId,
    pub(crate) max_retries: u32,
    forwards_subagent_text: bool,
    /// Whether to tell when each call of the root begins.
    pub(crate) shows_requests: bool,
    tasks: HashMap<AgentId, Task>,
    /// Each agent's calls that have no result yet.
    open_calls: HashMap<AgentId, Vec<ToolCall>>,
    /// The agents whose calls now ask for a summary.
    compacting: HashMap<AgentId, CompactMetadata>,
    so_far: SoFar,
}

/// What the result of the current prompt has to tell, and the root's outcome does not.
#[derive(Default)]
struct SoFar {
    halted_in_tools: bool,
    denials: Vec<Denial>,
    nudges: u32,
    /// The root's latest notice, which is a Stop hook's reason if that hook blocks.
    notice: String,
    api_error_status: Option<u16>,
}

impl Projection {
    pub(crate) fn new(session: AgentId, max_retries: u32, forwards_subagent_text: bool) -> Self {
        let (tasks, open_calls, compacting) = (HashMap::new(), HashMap::new(), HashMap::new());
        Self {
            session,
            max_retries,
            forwards_subagent_text,
            shows_requests: false,
            tasks,
            open_calls,
            compacting,
            so_far: SoFar::default(),
        }
    }

    /// Learns of the calls and subagents that an earlier process left unfinished.
    pub(crate) fn recall(&mut self, journal: &[Record]) {
        let completes = |record: &Record| match &record.event {
            Event::Finished(outcome) => outcome.ending == Ending::Completed,
            _ => false,
        };
        for record in &journal[journal.iter().rposition(completes).unwrap_or(0)..] {
            self.bodies_for(News::Recorded(self.session.clone(), record.clone()));
        }
        self.begin_prompt();
    }

    /// Forgets what the last prompt's result had to tell.
    pub(crate) fn begin_prompt(&mut self) {
        self.so_far = SoFar::default();
    }

    pub(crate) fn stamp(&self, body: Body) -> Message {
        Message::new(body, &self.session.to_string())
    }

    pub(crate) fn result(
        &mut self,
        outcome: Outcome,
        spend: &Spend,
        catalog: &Catalog,
        took: Duration,
    ) -> Body {
        let SoFar { halted_in_tools, denials, nudges, api_error_status, .. } =
            std::mem::take(&mut self.so_far);
        let nudges = if matches!(outcome.ending, Ending::MaxTurns(_)) { 0 } else { nudges };
        let result = RunResult::new(outcome, halted_in_tools, spend, catalog, took);
        Body::Result(Box::new(RunResult {
            permission_denials: denials,
            num_turns: result.num_turns + nudges,
            api_error_status,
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
            News::Grew(_) | News::ReplyBegan(_) | News::Restarting(..) | News::Ended(_) => {
                Vec::new()
            }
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
                let mut bodies = self.reply(agent, &reply, sequel.keeps_reply(), at);
                if let Sequel::Continue(text) = sequel {
                    bodies.extend(self.nudge(agent, &text, at));
                }
                bodies
            }
            Event::Nudged(text) => self.nudge(agent, &text, at),
            Event::Noticed(notice) if *agent == self.session => {
                self.so_far.notice = notice;
                Vec::new()
            }
            Event::HookFinished { blocked: true } if *agent == self.session => {
                let notice = std::mem::take(&mut self.so_far.notice);
                self.nudge(agent, &notice, at)
            }
            Event::CallPlanned
                if self.shows_requests
                    && *agent == self.session
                    && !self.compacting.contains_key(agent) =>
            {
                system(System::status("requesting"))
            }
            Event::Permitted(PermissionUpdate::SetMode(mode)) if *agent == self.session => {
                system(System::mode_changed(mode))
            }
            Event::CallFailed { error, recourse: Recourse::End(_) } if *agent == self.session => {
                self.so_far.api_error_status = error.status;
                Vec::new()
            }
            Event::CallFailed { error, recourse: Recourse::Retry { attempt, delay_ms } } => {
                let (max_retries, error_status) = (self.max_retries, error.status);
                system(System::ApiRetry {
                    attempt,
                    max_retries,
                    retry_delay_ms: delay_ms,
                    error_status,
                    error: error_code(&error),
                    message: error.message,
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
                    system(System::status("compacting"))
                } else {
                    Vec::new()
                }
            }
            Event::ToolFinished { call, output, .. } => self.tool_result(agent, &call, &output, at),
            Event::SubagentStarted(subagent) | Event::Team(TeamEvent::Recalled(subagent)) => {
                self.task_started(subagent, at)
            }
            Event::SubagentFinished { agent: child, outcome, .. } => {
                self.task_ended(&child, outcome, at)
            }
            Event::Halted(_) if *agent == self.session => {
                self.so_far.halted_in_tools =
                    self.open_calls.get(agent).is_some_and(|calls| !calls.is_empty())
                        || !self.so_far.denials.is_empty();
                Vec::new()
            }
            Event::Finished(_) | Event::Prompted(_) => {
                self.compacting.remove(agent);
                Vec::new()
            }
            Event::Started { .. }
            | Event::Resumed(_)
            | Event::Placed { .. }
            | Event::PromptWithdrawn
            | Event::Reconfigured(_)
            | Event::Permitted(_)
            | Event::ModelChanged { .. }
            | Event::ToolsLoaded(_)
            | Event::Noticed(_)
            | Event::HookStarted(_)
            | Event::HookFinished { .. }
            | Event::CallPlanned
            | Event::CallFailed { .. }
            | Event::ToolStarted(_)
            | Event::ToolWaiting(_)
            | Event::ToolCleared { .. }
            | Event::Team(_)
            | Event::Halted(_) => Vec::new(),
        }
    }

    fn nudge(&mut self, agent: &AgentId, text: &str, at: Moment) -> Vec<Body> {
        if *agent != self.session {
            return Vec::new();
        }
        self.so_far.nudges += 1;
        vec![self.user(agent, vec![Block::text(text)], Value::Null, at)]
    }

    fn summary(&mut self, agent: &AgentId, reply: &Reply, text: &str, at: Moment) -> Vec<Body> {
        let Some(before) = self.compacting.remove(agent).filter(|_| *agent == self.session) else {
            return Vec::new();
        };
        let compact_metadata =
            CompactMetadata { post_tokens: reply.usage.unwrap_or_default().output, ..before };
        let [ended, boundary] = [
            System::Status { status: None, compact_result: Some("success"), permission_mode: None },
            System::CompactBoundary { compact_metadata },
        ]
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
        let parts: Vec<_> = blocks.map(part).collect();
        let progress = self.task_progressed(agent, reply, &calls, at);
        self.open_calls.insert(agent.clone(), if is_kept { calls } else { Vec::new() });
        progress.into_iter().chain(parts).collect()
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
        let block = output.shown_block(id, &tool_name);
        let facts = output.structured(&tool_name, &tool_input);
        let mut bodies = vec![self.user(agent, vec![block], facts, at)];
        if output.status == ToolStatus::Denied {
            let (tool_use_id, message) = (id.to_owned(), output.text.clone());
            self.so_far.denials.push(Denial {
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
}

fn error_code(error: &CallError) -> &'static str {
    match error.status {
        Some(429) => "rate_limit",
        Some(500..) => "server_error",
        _ => "unknown",
    }
}

pub(crate) fn timestamp(at: Moment) -> String {
    let instant =
        i64::try_from(at.0).ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    format!("{:.3}", instant.unwrap_or(jiff::Timestamp::MAX))
}
