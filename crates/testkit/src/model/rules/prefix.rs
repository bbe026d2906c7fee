//! Rules that depend on a block's place in the whole prompt.

use super::Checked;
use crate::model::catalog::Model;
use crate::model::content::{field, is_thinking, kind};
use crate::model::prompt::Prompt;
use crate::model::request::Request;
use crate::model::signature::{self, Verdict};

const MOST_BREAKPOINTS: usize = 4;
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub(super) fn check_breakpoints(prompt: &Prompt) -> Checked {
    let marks = &prompt.breakpoints;
    require!(
        marks.len() <= MOST_BREAKPOINTS,
        "cache_control: at most 4 breakpoints, but found {}",
        marks.len()
    );
    for mark in marks {
        require!(mark.control["type"] == "ephemeral", "cache_control.type: must be `ephemeral`");
        require!(
            matches!(field(mark.control, "ttl"), "" | "5m" | "1h"),
            "cache_control.ttl: must be `5m` or `1h`"
        );
        require!(
            !is_thinking(prompt.positions[mark.position].block),
            "cache_control: not allowed on thinking blocks"
        );
    }
    require!(
        marks.is_sorted_by_key(|mark| !mark.lasts_an_hour()),
        "cache_control.ttl: a `1h` breakpoint must not follow a `5m` one"
    );
    Ok(())
}

pub(super) fn check_signatures(request: &Request, prompt: &Prompt, model: &Model) -> Checked {
    let drops_moved_blocks = request
        .header("anthropic-beta")
        .is_some_and(|betas| betas.contains(BINDING_BETA))
        && request.body()["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    for at in prompt.positions.iter().filter(|at| kind(at.block) == "thinking") {
        let index = at.message.unwrap_or_default();
        match signature::verify(
            field(at.block, "signature"),
            field(at.block, "thinking"),
            request.model(),
            at.before,
        ) {
            Verdict::Valid => {}
            Verdict::Forged => {
                return Err(format!("messages.{index}: invalid signature in a thinking block"));
            }
            Verdict::Moved => require!(
                !model.binds_thinking || drops_moved_blocks,
                "messages.{index}: invalid signature in a thinking block: the system prompt, tools or messages \
                 before it have changed"
            ),
        }
    }
    Ok(())
}
