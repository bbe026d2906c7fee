//! The one projection from journal records to messages.

use std::{collections::HashMap, time::Duration};

use fleet_budget::{Catalog, Spend};
use fleet_protocol::{
    AGENT_TOOL, AgentId, Block, Ending, Event, FailureKind, Halt, Moment, Outcome, Record,
    Recourse, Reply, Role, Sequel, Subagent, ToolCall, ToolOutput, ToolStatus,
};
use jiff::Timestamp;
use uuid::Uuid;

use crate::{Body, Denial, Message, ModelUsage, ReplyPart, RunResult, Subtype, System};

pub(crate) struct Projection {
    session: AgentId,
    max_retries: u32,
    subagents: HashMap<AgentId, Subagent>,
    /// The calls of each agent's last reply, to describe one that is denied.
    calls: HashMap<AgentId, Vec<ToolCall>>,
    denials: Vec<Denial>,
}

impl Projection {
    pub(crate) fn new(session: AgentId) -> Self {
        Self {
            session,
            max_retries: 0,
            subagents: HashMap::new(),
            calls: HashMap::new(),
            denials: Vec::new(),
        }
    }

    pub(crate) fn messages_for(&mut self, agent: &AgentId, record: Record) -> Vec<Message> {
        self.bodies_for(agent, record).into_iter().map(|body| self.stamp(body)).collect()
    }

    fn stamp(&self, body: Body) -> Message {
        Message { body, session_id: self.session.to_string(), uuid: Uuid::new_v4().to_string() }
    }

    fn bodies_for(&mut self, agent: &AgentId, Record { at, event }: Record) -> Vec<Body> {
        match event {
            Event::Started { spec, run, .. } if *agent == self.session => {
                self.max_retries = spec.max_retries;
                // The SDKs list this tool by its older name.
                let listed = |name: &str| if name == AGENT_TOOL { "Task" } else { name }.to_owned();
                vec![Body::System(System::Init {
                    cwd: run.workspace.root.display().to_string(),
                    model: spec.model.id.clone(),
                    permission_mode: spec.permissions.mode,
                    tools: spec.tools.iter().map(|tool| listed(&tool.name)).collect(),
                    agents: spec
                        .subagents
                        .iter()
                        .map(|definition| definition.name.clone())
                        .collect(),
                })]
            }
            Event::Replied { sequel: Sequel::AskAgain { .. }, .. } => Vec::new(),
            Event::Replied { reply, .. } => self.reply(agent, &reply, at),
            Event::CallFailed { error, recourse: Recourse::Retry { attempt, delay_ms } } => {
                let (max_retries, error_status) = (self.max_retries, error.status);
                vec![Body::System(System::ApiRetry {
                    attempt,
                    max_retries,
                    retry_delay_ms: delay_ms,
                    error_status,
                    error: error.message,
                })]
            }
            Event::ToolFinished { call, output } => {
                vec![self.tool_result(agent, &call, output, at)]
            }
            Event::SubagentStarted(subagent) => {
                self.subagents.insert(subagent.agent.clone(), subagent.clone());
                vec![Body::System(System::TaskStarted {
                    task_id: subagent.agent.to_string(),
                    tool_use_id: subagent.call,
                    description: subagent.description,
                    subagent_type: subagent.kind,
                    is_backgrounded: subagent.background,
                })]
            }
            Event::SubagentFinished { agent: child, outcome, report } => {
                self.calls.remove(&child);
                let Some(subagent) = self.subagents.remove(&child) else { return Vec::new() };
                let (status, summary) = match &outcome.ending {
                    Ending::Completed => ("completed", outcome.text),
                    ending @ Ending::Halted(_) => ("stopped", ending.to_string()),
                    ending @ (Ending::MaxTurns(_) | Ending::Failed(..)) => {
                        ("failed", ending.to_string())
                    }
                };
                let (task_id, tool_use_id) = (child.to_string(), subagent.call.clone());
                let notice = Body::System(System::TaskNotification {
                    task_id,
                    tool_use_id,
                    status,
                    summary,
                });
                let result = (!subagent.background)
                    .then(|| self.tool_result(agent, &subagent.call, report, at));
                std::iter::once(notice).chain(result).collect()
            }
            Event::Started { .. }
            | Event::Resumed(_)
            | Event::CallPlanned
            | Event::CallFailed { .. }
            | Event::ToolStarted(_)
            | Event::Halted(_)
            | Event::Finished(_) => Vec::new(),
        }
    }

    fn parent_call(&self, agent: &AgentId) -> Option<String> {
        self.subagents.get(agent).map(|subagent| subagent.call.clone())
    }

    fn reply(&mut self, agent: &AgentId, reply: &Reply, at: Moment) -> Vec<Body> {
        self.calls.insert(agent.clone(), reply.read().1);
        let part = |(number, block): (usize, &Block)| Body::Assistant {
            message: ReplyPart {
                id: reply.id.clone(),
                role: Role::Assistant,
                model: reply.model.clone(),
                content: [block.clone()],
                stop_reason: (number == reply.content.len()).then(|| reply.stop_reason.clone()),
                usage: reply.usage.unwrap_or_default().into(),
            },
            parent_tool_use_id: self.parent_call(agent),
            timestamp: timestamp(at),
        };
        (1..).zip(&reply.content).map(part).collect()
    }

    fn tool_result(&mut self, agent: &AgentId, id: &str, output: ToolOutput, at: Moment) -> Body {
        let call = self.calls.get(agent).into_iter().flatten().find(|call| call.id == id);
        if let (ToolStatus::Denied, Some(ToolCall { id, name, input })) = (output.status, call) {
            self.denials.push(Denial {
                tool_name: name.clone(),
                tool_use_id: id.clone(),
                tool_input: input.clone(),
            });
        }
        Body::User {
            message: fleet_protocol::Message {
                role: Role::User,
                content: vec![Block::tool_result(id, &output)],
            },
            parent_tool_use_id: self.parent_call(agent),
            tool_use_result: if output.status == ToolStatus::Ok {
                output.data
            } else {
                output.text.into()
            },
            timestamp: timestamp(at),
        }
    }

    pub(crate) fn result(
        &mut self,
        outcome: Outcome,
        spend: &Spend,
        catalog: &Catalog,
        took: Duration,
    ) -> Message {
        let Outcome { ending, text, stop_reason, tally } = outcome;
        let (subtype, terminal_reason) = match &ending {
            Ending::Completed => (Subtype::Success, "completed"),
            Ending::MaxTurns(_) => (Subtype::ErrorMaxTurns, "max_turns"),
            Ending::Halted(Halt::Budget(_)) => (Subtype::ErrorMaxBudgetUsd, "budget_exhausted"),
            Ending::Halted(Halt::Interrupted | Halt::Orphaned) => {
                (Subtype::ErrorDuringExecution, "aborted_streaming")
            }
            Ending::Failed(FailureKind::PromptTooLong, _) => {
                (Subtype::ErrorDuringExecution, "prompt_too_long")
            }
            Ending::Failed(FailureKind::Crashed, _) => (Subtype::ErrorDuringExecution, "crashed"),
            Ending::Failed(
                FailureKind::ApiError | FailureKind::Unauthorized | FailureKind::Refusal,
                _,
            ) => (Subtype::ErrorDuringExecution, "api_error"),
        };
        let model_usage = spend.by_model.iter().map(|(model, (usage, cost))| {
            let usage = ModelUsage {
                input_tokens: usage.input,
                output_tokens: usage.output,
                cache_read_input_tokens: usage.cache_read,
                cache_creation_input_tokens: usage.cache_write(),
                cost_usd: cost.dollars(),
                context_window: catalog.context_window(model),
                max_output_tokens: catalog.max_output(model),
            };
            (model.clone(), usage)
        });
        let is_error = subtype != Subtype::Success;
        let result = RunResult {
            subtype,
            is_error,
            result: (!is_error).then_some(text),
            errors: is_error.then(|| ending.to_string()).into_iter().collect(),
            stop_reason,
            terminal_reason,
            num_turns: 1 + if let Ending::MaxTurns(limit) = ending {
                limit
            } else {
                tally.tool_uses
            },
            duration_ms: u64::try_from(took.as_millis()).unwrap_or(u64::MAX),
            duration_api_ms: tally.api_ms,
            total_cost_usd: spend.total().dollars(),
            unconfirmed_cost_usd: (spend.total() - spend.confirmed).dollars(),
            overrun_usd: spend.overrun.dollars(),
            usage: tally.usage.into(),
            model_usage: model_usage.collect(),
            permission_denials: std::mem::take(&mut self.denials),
        };
        self.stamp(Body::Result(Box::new(result)))
    }
}

fn timestamp(at: Moment) -> String {
    let instant =
        i64::try_from(at.0).ok().and_then(|millis| Timestamp::from_millisecond(millis).ok());
    format!("{:.3}", instant.unwrap_or(Timestamp::MAX))
}
