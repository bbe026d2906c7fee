//! What each stop reason leads to.

use fleet_protocol::{Ending, FailureKind, Reply, Sequel, StopReason};

use crate::state::State;

const MAX_CONTINUATIONS: u32 = 3;
const MAX_SEND_BACKS: u32 = 10;
const MAX_DROPPED: u32 = 2;

const CUT_SHORT: &str = "Your reply reached its output limit and was cut off; a tool call that it was in the middle of \
                         did not run. Carry on from that point, in smaller pieces.";

/// `max_tokens` is what the budget granted for this reply.
pub(crate) fn decide(state: &State, reply: &Reply, max_tokens: u64) -> Sequel {
    let (text, calls) = reply.read();
    let (streaks, usual) = (&state.streaks, state.spec.model.max_tokens);
    let fail = |kind, message: &str| Sequel::End(Ending::Failed(kind, message.to_owned()));
    let sequel = match &reply.stop_reason {
        StopReason::PauseTurn | StopReason::Compaction if calls.is_empty() => match streaks
            .sent_back
        {
            ..MAX_SEND_BACKS => Sequel::SendBack,
            _ => {
                fail(FailureKind::ApiError, "The API kept pausing the reply and never finished it")
            }
        },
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
        StopReason::MaxTokens if max_tokens < usual && streaks.at_least.is_none() => {
            Sequel::AskAgain { at_least: Some((max_tokens * 2).min(usual)) }
        }
        StopReason::MaxTokens if streaks.continued < MAX_CONTINUATIONS => {
            Sequel::Continue(CUT_SHORT.to_owned())
        }
        StopReason::MaxTokens => {
            fail(FailureKind::ApiError, "The reply kept passing its output limit")
        }
        StopReason::SchemaEnforcementFailed | StopReason::ServerTimeout
            if streaks.dropped < MAX_DROPPED =>
        {
            Sequel::AskAgain { at_least: None }
        }
        StopReason::SchemaEnforcementFailed => {
            fail(FailureKind::ApiError, "The model's replies did not match their schema")
        }
        StopReason::ServerTimeout => {
            fail(FailureKind::ApiError, "The API kept running out of time")
        }
        StopReason::Refusal => match &reply.stop_category {
            Some(category) => {
                fail(FailureKind::Refusal, &format!("The model declined to answer ({category})"))
            }
            None => fail(FailureKind::Refusal, "The model declined to answer"),
        },
        StopReason::ModelContextWindowExceeded => {
            fail(FailureKind::PromptTooLong, "The conversation filled the model's context window")
        }
        StopReason::Unknown(reason) => fail(
            FailureKind::ApiError,
            &format!("The reply stopped for a reason that Fleet does not know: {reason}"),
        ),
    };
    match state.spec.max_turns {
        Some(limit) if sequel.keeps_reply() && !calls.is_empty() && state.tool_turns >= limit => {
            Sequel::End(Ending::MaxTurns(limit))
        }
        _ => sequel,
    }
}
