//! What each stop reason leads to.

use std::collections::HashSet;

use fleet_protocol::{
    Block, Ending, FailureKind, Reply, STRUCTURED_OUTPUT_TOOL, Sequel, StopReason,
};

use crate::{compaction, state::State};

const MAX_CONTINUATIONS: u32 = 3;
const MAX_SEND_BACKS: u32 = 10;
const MAX_DROPPED: u32 = 2;

const CUT_SHORT: &str = "Your reply reached its output limit and was cut off; a tool call that it was in the middle of \
                         did not run. Carry on from that point, in smaller pieces.";

fn fail(kind: FailureKind, message: &str) -> Sequel {
    Sequel::End(Ending::Failed(kind, message.to_owned()))
}

/// Whether a history that is too large has a way left to get smaller.
pub(crate) fn can_shrink(state: &State) -> bool {
    match &state.task.compaction {
        Some(compaction) => compaction.level < compaction::LAST_LEVEL,
        None => state.spec.compact_at.is_some() && state.history.has_replies(),
    }
}

/// `max_tokens` is what the budget granted for this reply.
pub(crate) fn decide(state: &State, reply: &Reply, max_tokens: u64) -> Sequel {
    let (text, calls) = reply.read();
    let (streaks, usual) = (&state.task.streaks, state.history.spec.model.max_tokens);
    let ask_again_or_fail = |message| match streaks.dropped {
        ..MAX_DROPPED => Sequel::AskAgain { at_least: None },
        _ => fail(FailureKind::ApiError, message),
    };
    let sequel = match &reply.stop_reason {
        StopReason::MaxTokens if max_tokens < usual && streaks.at_least.is_none() => {
            Sequel::AskAgain { at_least: Some((max_tokens * 2).min(usual)) }
        }
        StopReason::Refusal => match &reply.stop_category {
            Some(category) => {
                fail(FailureKind::Refusal, &format!("The model declined to answer ({category})"))
            }
            None => fail(FailureKind::Refusal, "The model declined to answer"),
        },
        // Text beside a tool call is a remark, not a summary.
        StopReason::EndTurn | StopReason::StopSequence
            if state.task.compaction.is_some() && !text.trim().is_empty() && calls.is_empty() =>
        {
            summary(state, &text)
        }
        _ if state.task.compaction.is_some() && can_shrink(state) => Sequel::Shrink,
        _ if state.task.compaction.is_some() => {
            fail(FailureKind::PromptTooLong, "The conversation could not be summarised")
        }
        StopReason::PauseTurn | StopReason::Compaction if calls.is_empty() => match streaks
            .sent_back
        {
            ..MAX_SEND_BACKS => Sequel::SendBack,
            _ => {
                fail(FailureKind::ApiError, "The API kept pausing the reply and never finished it")
            }
        },
        StopReason::ToolUse if calls.is_empty() => {
            ask_again_or_fail("The API kept announcing tool calls that it did not send")
        }
        // Some gateways say `end_turn` beside tool calls, and an unanswered call would spoil the history.
        StopReason::EndTurn
        | StopReason::StopSequence
        | StopReason::ToolUse
        | StopReason::PauseTurn
        | StopReason::Compaction => match calls.is_empty() {
            false => Sequel::RunTools,
            true if text.trim().is_empty() && streaks.dropped == 0 => {
                Sequel::AskAgain { at_least: None }
            }
            true => Sequel::Answer,
        },
        StopReason::MaxTokens if streaks.continued < MAX_CONTINUATIONS => {
            Sequel::Continue(CUT_SHORT.to_owned())
        }
        StopReason::MaxTokens => {
            fail(FailureKind::ApiError, "The reply kept passing its output limit")
        }
        StopReason::SchemaEnforcementFailed => {
            ask_again_or_fail("The model's replies did not match their schema")
        }
        StopReason::ServerTimeout => ask_again_or_fail("The API kept running out of time"),
        StopReason::ModelContextWindowExceeded if can_shrink(state) => Sequel::Shrink,
        StopReason::ModelContextWindowExceeded => {
            fail(FailureKind::PromptTooLong, "The conversation filled the model's context window")
        }
        StopReason::Unknown(reason) => fail(
            FailureKind::ApiError,
            &format!("The reply stopped for a reason that Fleet does not know: {reason}"),
        ),
    };
    // Results find their calls by id, and the API would refuse every later request.
    let mut ids = HashSet::new();
    if sequel.keeps_reply() && !calls.iter().all(|call| ids.insert(&call.id)) {
        return ask_again_or_fail("The API kept giving several tool calls the same id");
    }
    let uses_tools = calls.iter().any(|call| call.name != STRUCTURED_OUTPUT_TOOL);
    match state.spec.max_turns {
        Some(limit) if sequel.keeps_reply() && uses_tools && state.task.tool_turns >= limit => {
            Sequel::End(Ending::MaxTurns(limit))
        }
        _ => sequel,
    }
}

fn summary(state: &State, text: &str) -> Sequel {
    let prompt = state
        .task
        .prompt
        .as_ref()
        .filter(|_| state.task.is_sent)
        .map(|prompt| Block::texts(&prompt.content));
    Sequel::Summary(compaction::opening(text.trim(), prompt.as_deref()))
}
