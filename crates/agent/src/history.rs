//! The conversation sent to the model, and a bound on its size in tokens.
//!
//! It only grows, because the API binds each thinking block to everything before it.

use std::sync::Arc;

use fleet_protocol::{AgentSpec, Block, Message, Prompt, Reply, Request, Role};

/// Covers the text that the API wraps round tools and the system prompt.
const FRAMING_TOKENS: u64 = 1_024;

/// Counting the input is worth a request only when the bound guesses at more bytes than this.
const WORTH_COUNTING_BYTES: u64 = 8_192;

#[derive(Debug)]
pub(crate) struct History {
    messages: Vec<Arc<Message>>,
    shared_opening: bool,
    /// Tokens that the API has counted.
    measured_tokens: u64,
    /// Bytes added since. No token is shorter than a byte.
    unmeasured_bytes: u64,
}

impl History {
    pub(crate) fn new(spec: &AgentSpec, prompt: &Prompt) -> Self {
        let tools = spec.tools.iter().map(|tool| {
            tool.name.len() + tool.description.len() + tool.input_schema.to_string().len()
        });
        let mut history = Self {
            messages: Vec::new(),
            shared_opening: prompt.shared.is_some(),
            measured_tokens: FRAMING_TOKENS,
            unmeasured_bytes: (spec.system.len() + tools.sum::<usize>()) as u64,
        };
        history.add_user(
            prompt
                .shared
                .as_deref()
                .into_iter()
                .chain([prompt.text.as_str()])
                .map(Block::text)
                .collect(),
        );
        history
    }

    pub(crate) fn add_user(&mut self, content: Vec<Block>) {
        self.unmeasured_bytes += content.iter().map(|block| block.json().len() as u64).sum::<u64>();
        match self.messages.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == Role::User => Arc::make_mut(last).content.extend(content),
            _ => self.messages.push(Arc::new(Message { role: Role::User, content })),
        }
    }

    /// Learns from a reply's usage, and adds the reply if it is `kept`.
    pub(crate) fn add_reply(&mut self, reply: &Reply, kept: bool, max_tokens: u64) {
        if let Some(usage) = reply.usage {
            (self.measured_tokens, self.unmeasured_bytes) = (usage.whole_input(), 0);
        }
        if kept && !reply.content.is_empty() {
            // Hidden thinking comes back as input, so a reply's bytes say nothing about its tokens.
            self.measured_tokens = self
                .measured_tokens
                .saturating_add(reply.usage.map_or(max_tokens, |usage| usage.output));
            self.measured_tokens = self.measured_tokens.saturating_add(framing_of(&reply.content));
            self.messages
                .push(Arc::new(Message { role: Role::Assistant, content: reply.content.clone() }));
        }
    }

    pub(crate) fn input_bound(&self) -> u64 {
        self.measured_tokens.saturating_add(self.unmeasured_bytes)
    }

    pub(crate) fn is_worth_counting(&self) -> bool {
        self.unmeasured_bytes > WORTH_COUNTING_BYTES
    }

    pub(crate) fn request(&self, spec: &Arc<AgentSpec>) -> Request {
        Request {
            spec: spec.clone(),
            messages: self.messages.clone(),
            shared_opening: self.shared_opening,
        }
    }
}

/// A block read as input has ids and markers that were not billed as output.
fn framing_of(content: &[Block]) -> u64 {
    32 * content.len() as u64
}
