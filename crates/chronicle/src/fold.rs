//! From an agent's records to its steps.

use fleet_protocol::{
    AgentId, Block, Envelope, Event, Letter, Money, Record, Reply, Ruling, Sequel, Subagent,
    TeamEvent, ToolOutput, ToolStatus,
};
use serde::Deserialize;

use crate::{Child, Chronicle, ModelCall, Standing, Step, Times, ToolUse, What, clip};

const MAX_REASON_BYTES: usize = 200;

#[derive(Default)]
struct Fold {
    chronicle: Chronicle,
    now: u64,
    cost: Money,
    /// The step of the last model call. Every tool call without an answer comes after it.
    turn: usize,
}

impl Chronicle {
    pub(crate) fn of(agent: &AgentId, journal: Vec<Record>) -> Self {
        let mut fold = Fold::default();
        for record in journal {
            fold.now = record.at.0;
            fold.take(record.event);
        }
        let Fold { mut chronicle, now, cost, .. } = fold;
        // Subagents of one reply start in whichever order their guards clear them, and are shown in that of their calls.
        chronicle.children.sort_by_key(|child| child.step);
        chronicle.agent.id = agent.to_string();
        (chronicle.agent.updated_ms, chronicle.agent.cost_usd) = (now, cost.dollars());
        chronicle
    }
}

impl Fold {
    fn take(&mut self, event: Event) {
        let (now, agent) = (self.now, &mut self.chronicle.agent);
        match event {
            Event::Started { spec, .. } => {
                (agent.kind, agent.model) = (spec.kind.clone(), spec.model.id.clone());
                (agent.status, agent.started_ms) = (Standing::Running, now);
            }
            Event::Resumed(_) => (agent.status, agent.reason) = (Standing::Running, None),
            Event::Prompted(prompt) => {
                self.add(What::Prompt { text: Block::texts(&prompt.content) })
            }
            Event::CallPlanned => {
                self.turn = self.chronicle.steps.len();
                self.begin(What::Model(ModelCall::default()));
            }
            Event::Replied { reply, cost, duration_ms, sequel } => {
                self.take_reply(&reply, cost, duration_ms, &sequel);
            }
            Event::CallFailed { error, .. } => {
                self.end_call(
                    ModelCall { error: Some(error.message), ..ModelCall::default() },
                    None,
                );
            }
            Event::ToolStarted(call) => self.with_tool(&call, |times, tool| {
                if std::mem::take(&mut tool.is_waiting) {
                    times.waited_ms = now.saturating_sub(times.at_ms);
                } else if times.waited_ms == 0 {
                    times.at_ms = now;
                }
            }),
            Event::ToolWaiting(call) => self.with_tool(&call, |_, tool| tool.is_waiting = true),
            Event::ToolCleared { call, ruling } => {
                self.with_tool(&call, |_, tool| rule(tool, *ruling))
            }
            Event::ToolFinished { call, output, ruling } => self.with_tool(&call, |times, tool| {
                times.ended_ms = Some(now);
                answer(tool, output, ruling);
            }),
            Event::SubagentStarted(subagent) => self.take_subagent(subagent),
            Event::SubagentFinished { agent, outcome, .. } => {
                if let Some(child) = self.chronicle.children.iter_mut().rfind(|it| it.id == agent) {
                    child.ending = Some(outcome.ending);
                }
            }
            Event::Finished(outcome) => {
                agent.end(&outcome.ending);
                let status = agent.status;
                self.add(What::End { status, text: outcome.ending.to_string() });
            }
            Event::Noticed(text)
            | Event::Nudged(text)
            | Event::Placed { notice: Some(text), .. }
            | Event::Team(TeamEvent::Received(Envelope { body: Letter::Message(text), .. })) => {
                self.add(What::Note { text });
            }
            Event::ModelChanged { model, .. } => {
                self.add(What::Note { text: format!("Switched to {}.", model.id) });
            }
            Event::CompactionStarted { tokens, .. } => {
                self.add(What::Note {
                    text: format!("Summarising about {tokens} tokens of history."),
                });
            }
            _ => {}
        }
    }

    fn begin(&mut self, what: What) {
        let times = Times { at_ms: self.now, waited_ms: 0, ended_ms: None };
        self.chronicle.steps.push(Step { times, what });
    }

    fn add(&mut self, what: What) {
        let times = Times { at_ms: self.now, waited_ms: 0, ended_ms: Some(self.now) };
        self.chronicle.steps.push(Step { times, what });
    }

    fn end_call(&mut self, call: ModelCall, duration_ms: Option<u64>) {
        if let Some(Step { times, what }) = self.chronicle.steps.get_mut(self.turn) {
            let sent = duration_ms.map_or(times.at_ms, |took| self.now.saturating_sub(took));
            (times.waited_ms, times.ended_ms) = (sent.saturating_sub(times.at_ms), Some(self.now));
            *what = What::Model(call);
        }
    }

    fn take_reply(
        &mut self,
        reply: &Reply,
        cost: Option<Money>,
        duration_ms: u64,
        sequel: &Sequel,
    ) {
        let ((text, calls), usage) = (reply.read(), reply.usage.unwrap_or_default());
        let call = ModelCall {
            model: Some(reply.model.clone()),
            cost_usd: cost.map(Money::dollars),
            cost: cost.unwrap_or_default(),
            input_tokens: usage.whole_input(),
            cached_tokens: usage.cache_read,
            output_tokens: usage.output,
            thinking: reply.content.iter().filter_map(thinking_of).collect(),
            text,
            error: None,
        };
        self.cost += call.cost;
        self.end_call(call, Some(duration_ms));
        if matches!(sequel, Sequel::RunTools | Sequel::Continue(_)) {
            for call in calls {
                let tool = ToolUse {
                    call: call.id,
                    tool: call.name,
                    input: call.input,
                    ..ToolUse::default()
                };
                self.begin(What::Tool(tool.into()));
            }
        }
    }

    fn take_subagent(&mut self, Subagent { agent, call, name, description, .. }: Subagent) {
        let step = self.unanswered(&call);
        self.with_tool(&call, |_, tool| tool.subagent = Some(agent.to_string()));
        let name = name.unwrap_or(description);
        self.chronicle.children.push(Child {
            id: agent,
            name,
            step,
            asked_ms: self.now,
            ending: None,
        });
    }

    /// The step of the first call with this id that has no answer yet.
    fn unanswered(&self, call: &str) -> Option<usize> {
        let is_it = |Step { times, what }: &Step| {
            times.ended_ms.is_none() && matches!(what, What::Tool(tool) if tool.call == call)
        };
        (self.turn..self.chronicle.steps.len()).find(|index| is_it(&self.chronicle.steps[*index]))
    }

    fn with_tool(&mut self, call: &str, change: impl FnOnce(&mut Times, &mut ToolUse)) {
        if let Some(index) = self.unanswered(call)
            && let Step { times, what: What::Tool(tool) } = &mut self.chronicle.steps[index]
        {
            change(times, tool);
        }
    }
}

fn thinking_of(block: &Block) -> Option<String> {
    #[derive(Deserialize)]
    struct Thought {
        thinking: String,
    }
    serde_json::from_str(block.json()).ok().map(|Thought { thinking }| thinking)
}

fn rule(tool: &mut ToolUse, Ruling { is_allowed, by, reason, input }: Ruling) {
    (tool.decided_by, tool.reason) = (Some(by.to_string()), Some(reason));
    (tool.decision, tool.rewritten_input) = (Some(crate::audit::decision(is_allowed)), input);
}

fn answer(tool: &mut ToolUse, output: ToolOutput, ruling: Option<Box<Ruling>>) {
    match ruling {
        Some(ruling) => rule(tool, *ruling),
        None if tool.decision.is_none() => {
            clip(tool.reason.insert(output.text.clone()), MAX_REASON_BYTES)
        }
        None => {}
    }
    tool.result = Some(match output.status {
        ToolStatus::Ok => "ok",
        ToolStatus::Failed if output.is_cut_off() => "stopped",
        ToolStatus::Failed => "failed",
        ToolStatus::Denied => "denied",
    });
    tool.output = output.text;
}
