//! A request as the model reads it: one row of blocks, in the order tools, system, messages.

use serde_json::Value;

use super::content::{self, blocks, field, hash, items};
use super::request::Request;

/// The Claude Code CLI opens its system prompt with a line that is meant for the API, not for the model.
const BILLING_LINE: &str = "x-anthropic-billing-header:";

/// Identifies a block together with everything before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Prefix(u64);

impl Prefix {
    pub(super) fn then(self, speaker: &str, block: &Value) -> Prefix {
        Prefix(hash((self, speaker, content::fingerprint(block))))
    }
}

pub(super) struct Position<'a> {
    pub(super) block: &'a Value,
    /// The index of the block's message; none for tools and the system prompt.
    pub(super) message: Option<usize>,
    pub(super) before: Prefix,
    pub(super) through: Prefix,
    /// The tokens up to and including this block.
    pub(super) tokens: u64,
}

/// A `cache_control` mark, on the block at `position`.
pub(super) struct Breakpoint<'a> {
    pub(super) position: usize,
    pub(super) control: &'a Value,
}

impl Breakpoint<'_> {
    pub(super) fn lasts_an_hour(&self) -> bool {
        self.control["ttl"] == "1h"
    }
}

#[derive(Default)]
pub(super) struct Prompt<'a> {
    pub(super) positions: Vec<Position<'a>>,
    pub(super) breakpoints: Vec<Breakpoint<'a>>,
}

impl<'a> Prompt<'a> {
    pub(super) fn of(request: &'a Request) -> Prompt<'a> {
        let body = request.body();
        let mut prompt = Prompt::default();
        for tool in items(&body["tools"]).iter().filter(|tool| tool["defer_loading"] != true) {
            prompt.push("tools", None, tool);
        }
        for block in blocks(&body["system"]) {
            if !content::block_text(block).starts_with(BILLING_LINE) {
                prompt.push("system prompt", None, block);
            }
        }
        for (index, message) in request.messages().iter().enumerate() {
            for block in blocks(&message["content"]) {
                prompt.push(field(message, "role"), Some(index), block);
            }
        }
        prompt.mark_the_end(&body["cache_control"]);
        prompt
    }

    pub(super) fn tokens(&self) -> u64 {
        self.positions.last().map_or(0, |last| last.tokens)
    }

    pub(super) fn whole(&self) -> Prefix {
        self.positions.last().map(|last| last.through).unwrap_or_default()
    }

    fn push(&mut self, speaker: &str, message: Option<usize>, block: &'a Value) {
        let position = self.positions.len();
        let controls =
            items(&block["content"]).iter().chain([block]).map(|marked| &marked["cache_control"]);
        let marks = controls
            .filter(|control| !control.is_null())
            .map(|control| Breakpoint { position, control });
        self.breakpoints.extend(marks);

        let before = self.whole();
        let tokens = self.tokens() + content::tokens(block);
        self.positions.push(Position {
            block,
            message,
            before,
            through: before.then(speaker, block),
            tokens,
        });
    }

    /// A top-level `cache_control` marks the last block that can carry one, unless that is marked already.
    fn mark_the_end(&mut self, control: &'a Value) {
        if !control.is_null()
            && let Some(position) =
                self.positions.iter().rposition(|at| !content::is_thinking(at.block))
            && self.breakpoints.last().is_none_or(|last| last.position != position)
        {
            self.breakpoints.push(Breakpoint { position, control });
        }
    }
}
