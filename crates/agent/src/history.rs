//! The conversation sent to the model, and its size in tokens.
//!
//! Within an epoch it only grows, because the API binds each thinking block to everything before it. A change of model,
//! system prompt or tools starts a new epoch without the old thinking, and so does a summary.

use std::sync::Arc;

use fleet_protocol::{AgentSpec, Block, BlockView, Message, Reply, Request, Role};

use crate::size::Size;

/// A block read as input has ids and markers that were not billed as output.
const FRAMING_TOKENS_PER_BLOCK: u64 = 32;

/// Counting the input is worth a request only when it can lower the bound by this much.
const WORTH_COUNTING_TOKENS: u64 = 6_000;

#[derive(Clone, Debug)]
pub(crate) struct History {
    /// What the last call was made with.
    pub(crate) spec: Arc<AgentSpec>,
    pub(crate) messages: Vec<Arc<Message>>,
    /// The API's last count, and what was added since.
    pub(crate) size: Size,
    /// The messages' size with no count to go by.
    uncounted: Size,
}

impl History {
    pub(crate) fn new(spec: Arc<AgentSpec>) -> Self {
        let mut history = Self {
            size: Size::of_head(&spec),
            spec,
            messages: Vec::new(),
            uncounted: Size::default(),
        };
        if !history.spec.instructions.is_empty() {
            history.add_from_user(vec![Block::text(&history.spec.instructions)]);
        }
        history
    }

    pub(crate) fn add_from_user(&mut self, content: Vec<Block>) {
        let size = content.iter().map(Size::of_block).sum();
        self.add_sized(content, size);
    }

    pub(crate) fn add_sized(&mut self, content: Vec<Block>, size: Size) {
        (self.size, self.uncounted) = (self.size + size, self.uncounted + size);
        match self.messages.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == Role::User => Arc::make_mut(last).content.extend(content),
            _ => self.messages.push(Arc::new(Message { role: Role::User, content })),
        }
    }

    /// Learns from a reply's usage, and adds the reply if it is `kept`.
    pub(crate) fn add_reply(&mut self, reply: &Reply, kept: bool) {
        if let Some(usage) = reply.usage {
            self.size = Size::exactly(usage.whole_input());
        }
        // The API takes no message that ends in thinking.
        let last = reply.content.iter().rposition(|block| !is_thinking(block));
        if let Some(content) = last.filter(|_| kept).map(|last| &reply.content[..=last]) {
            let bytes = Size::of_bytes(content.iter().map(|block| block.json().len()).sum());
            // Hidden thinking comes back as input, so a reply's bytes do not bound its tokens.
            let output = reply
                .usage
                .map_or(Size { ceiling: self.spec.model.max_tokens, ..bytes }, |usage| {
                    Size::exactly(usage.output)
                });
            let framing = Size::exactly(FRAMING_TOKENS_PER_BLOCK * content.len() as u64);
            (self.size, self.uncounted) = (self.size + output + framing, self.uncounted + bytes);
            self.messages
                .push(Arc::new(Message { role: Role::Assistant, content: content.to_vec() }));
        }
    }

    /// Makes `spec` that of the next call.
    pub(crate) fn adopt(&mut self, spec: &Arc<AgentSpec>) {
        let old = std::mem::replace(&mut self.spec, spec.clone());
        if Arc::ptr_eq(&old, spec)
            || (&old.model.id, &old.system, &old.tools)
                == (&spec.model.id, &spec.system, &spec.tools)
        {
            return;
        }
        for message in self.messages.iter_mut().filter(|message| message.role == Role::Assistant) {
            Arc::make_mut(message).content.retain(|block| !is_thinking(block));
        }
        self.messages.retain(|message| !message.content.is_empty());
        // Another model counts tokens in another way.
        self.size.ceiling = (Size::of_head(spec) + self.uncounted).ceiling;
    }

    pub(crate) fn has_replies(&self) -> bool {
        self.messages.iter().any(|message| message.role == Role::Assistant)
    }

    pub(crate) fn is_worth_counting(&self) -> bool {
        self.size.ceiling.saturating_sub(self.size.estimate) > WORTH_COUNTING_TOKENS
    }

    pub(crate) fn request(&self) -> Request {
        Request { spec: self.spec.clone(), messages: self.messages.clone() }
    }
}

fn is_thinking(block: &Block) -> bool {
    matches!(block.view(), BlockView::Other(kind) if kind.ends_with("thinking"))
}
