//! A lead and its teammates, with the mail between them in the test's hands.

use std::collections::{BTreeMap, VecDeque};

use fleet_agent::{Agent, Call, Effect, Input, Remarks, Step, ToolEnd};
use fleet_protocol::*;
use serde_json::{Value, json};

use crate::{recover, replied, reply, ticket};

pub(crate) type Use = (&'static str, Value);

pub(crate) fn start(name: &str) -> Use {
    ("Agent", json!({"description": "Help", "prompt": "Help.", "name": name}))
}

pub(crate) fn send(to: &str, message: &str) -> Use {
    ("SendMessage", json!({"to": to, "message": message}))
}

pub(crate) fn set(task: u64, status: &str) -> Use {
    ("TaskUpdate", json!({"taskId": task, "status": status}))
}

/// An agent whose ticket is out.
pub(crate) struct Node {
    pub(crate) ticket: Ticket,
    agent: Agent,
    /// All its mail in this run, which a restart replays.
    pub(crate) mailbox: Vec<Mail>,
    /// What it has yet to be handed.
    pub(crate) inputs: VecDeque<Input>,
    pub(crate) call: Option<Call>,
}

#[derive(Default)]
pub(crate) struct World {
    pub(crate) journals: BTreeMap<AgentId, Vec<Record>>,
    pub(crate) nodes: BTreeMap<AgentId, Node>,
    /// The text blocks of each agent's last request.
    pub(crate) read: BTreeMap<AgentId, Vec<String>>,
    /// The lead's, once the run has ended.
    pub(crate) outcome: Option<Outcome>,
    runs: usize,
}

pub(crate) fn lead() -> AgentId {
    AgentId::new("root")
}

impl World {
    /// Starts a run. Whatever was running dies, with its mail.
    pub(crate) fn run(&mut self, prompt: usize) {
        self.runs += 1;
        let mut ticket = ticket(self.runs, prompt);
        let spec = std::sync::Arc::make_mut(&mut ticket.spec);
        (spec.tools, spec.team) = (fleet_agent::lead_tools(&spec.subagents), Some(TeamRole::Lead));
        spec.hooks.retain(|hook| hook.event == HookEvent::Stop);
        spec.hooks.push(Hook { event: HookEvent::SubagentStop, ..spec.hooks[0].clone() });
        self.nodes.clear();
        self.outcome = None;
        self.submit(ticket);
    }

    fn submit(&mut self, ticket: Ticket) {
        if !self.nodes.contains_key(&ticket.agent) {
            self.wake(ticket, Vec::new(), 0);
        }
    }

    /// The first `early` letters come with the waking, and the rest after it.
    pub(crate) fn wake(&mut self, ticket: Ticket, mailbox: Vec<Mail>, early: usize) {
        let agent = recover(&ticket, self.journals.entry(ticket.agent.clone()).or_default());
        let mut inputs: VecDeque<_> = mailbox[early..].iter().cloned().map(Input::Mail).collect();
        inputs.push_front(Input::Woken(mailbox[..early].to_vec()));
        self.nodes
            .insert(ticket.agent.clone(), Node { ticket, agent, mailbox, inputs, call: None });
    }

    pub(crate) fn post(&mut self, to: &AgentId, mail: Mail) {
        if let Some(node) = self.nodes.get_mut(to) {
            node.mailbox.push(mail.clone());
            node.inputs.push_back(Input::Mail(mail));
        }
    }

    /// Hands an agent its next input. Nothing of the step is stored or carried out yet.
    pub(crate) fn step(&mut self, id: &AgentId) -> Step {
        let node = self.nodes.get_mut(id).unwrap();
        node.agent.handle(node.inputs.pop_front().unwrap(), Moment(0)).unwrap()
    }

    pub(crate) fn carry_out(&mut self, id: &AgentId, step: Step) {
        self.journals.get_mut(id).unwrap().extend(step.records);
        for effect in step.effects {
            let node = self.nodes.get_mut(id).unwrap();
            match effect {
                Effect::Call(call) => {
                    let said = call.request.messages.iter().filter(|said| said.role == Role::User);
                    let texts = said.flat_map(|said| said.content.chunks(1).map(Block::texts));
                    self.read.insert(id.clone(), texts.collect());
                    assert!(node.call.replace(call).is_none());
                }
                Effect::RunTool(job) => {
                    let cleared = ToolEnd::Cleared(job.call.input, None);
                    node.inputs.push_back(Input::ToolEnded(job.slot, cleared, Remarks::default()))
                }
                Effect::RunHooks(_) => {
                    node.inputs.push_back(Input::HookEnded(None, Remarks::default()))
                }
                Effect::StopWork { .. } => node
                    .inputs
                    .retain(|input| matches!(input, Input::Mail(_) | Input::CallEnded(_))),
                Effect::StartSubagent(ticket) => self.submit(ticket),
                Effect::Tell(to, mail) => self.post(&to, mail),
                Effect::Close(..) | Effect::Pause(..) | Effect::Remark(_) => {}
            }
        }
    }

    /// As a worker does after each step.
    pub(crate) fn reap(&mut self, id: &AgentId) {
        let Some(outcome) = self.nodes[id].agent.outcome().cloned() else { return };
        match self.nodes.remove(id).unwrap().ticket.parent {
            Some(parent) => self.post(&parent, Mail::SubagentEnded(id.clone(), outcome.into())),
            None => self.outcome = Some(outcome),
        }
    }

    /// Ends an agent's model call with these tool calls, or with an answer if there are none.
    pub(crate) fn answer(&mut self, id: &AgentId, uses: Vec<Use>) {
        let node = self.nodes.get_mut(id).unwrap();
        let position = node.call.take().unwrap().hold.id.position;
        node.inputs.push_back(replied(reply(position, "Done.", uses)));
    }

    /// Ends an agent's model call with an error that it cannot get past.
    pub(crate) fn fail(&mut self, id: &AgentId) {
        let node = self.nodes.get_mut(id).unwrap();
        node.call.take().unwrap();
        let end = fleet_agent::CallEnd::Failed(CallError::unsent("Broken"));
        node.inputs.push_back(Input::CallEnded(end));
    }

    pub(crate) fn events(&self, id: &AgentId) -> impl Iterator<Item = &Event> {
        self.journals.get(id).into_iter().flatten().map(|record| &record.event)
    }

    /// Each tool call of an agent that has its result.
    pub(crate) fn results(&self, id: &AgentId) -> Vec<(ToolCall, ToolOutput)> {
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for event in self.events(id) {
            match event {
                Event::Replied { reply, .. } => calls = reply.read().1,
                Event::ToolFinished { call, output, .. } => {
                    let call = calls.iter().find(|made| made.id == *call).unwrap();
                    results.push((call.clone(), output.clone()));
                }
                _ => {}
            }
        }
        results
    }

    /// The latest agent to have this name.
    pub(crate) fn named(&self, name: &str) -> AgentId {
        let lead = lead();
        let started = self.events(&lead).filter_map(|event| match event {
            Event::SubagentStarted(it) if it.name.as_deref() == Some(name) => {
                Some(it.agent.clone())
            }
            _ => None,
        });
        if name == LEAD { lead.clone() } else { started.last().unwrap() }
    }
}
