//! Whether and when a failed call is tried again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fleet_protocol::{AgentId, CallError, Ending, FailureKind, Recourse};

use crate::{sequel, state::State};

const FIRST_DELAY_MS: u64 = 500;
const LONGEST_DELAY_MS: u64 = 8_000;
const LONGEST_RETRY_AFTER_MS: u64 = 600_000;

/// Each of these may cost a whole hold, so they get fewer tries than free failures.
const MAX_BILLED_RETRIES: u32 = 2;

/// Whether the API objects to what was sent, and not to who sent it or when.
pub(crate) fn is_about_content(error: &CallError) -> bool {
    matches!(error.status, Some(400 | 413))
}

pub(crate) fn decide(state: &State, agent: &AgentId, error: &CallError) -> Recourse {
    let give_up = |why: String| Recourse::End(Ending::Failed(error.kind, format!("{error}{why}")));
    let attempt = state.task.streaks.failures + 1;
    let too_costly = error.maybe_billed && state.task.streaks.billed_failures >= MAX_BILLED_RETRIES;
    // A transcript leaves out whatever block the API objects to, so `/compact` can mend a history that it refuses.
    let shrinking_may_help = error.kind == FailureKind::PromptTooLong
        || (state.task.compaction.is_some() && is_about_content(error));
    match error.retry_after_ms {
        _ if shrinking_may_help && sequel::can_shrink(state) => Recourse::Shrink,
        _ if !error.retryable => give_up(String::new()),
        _ if attempt > state.spec.max_retries || too_costly => {
            give_up(format!(" (attempts: {attempt})"))
        }
        Some(wait) if wait > LONGEST_RETRY_AFTER_MS => {
            give_up(format!(" (the API asks to wait {} s)", wait / 1_000))
        }
        Some(delay_ms) => Recourse::Retry { attempt, delay_ms },
        None => {
            let delay = (FIRST_DELAY_MS << (attempt - 1).min(16)).min(LONGEST_DELAY_MS);
            // Agents that failed together should not all come back together.
            let spread =
                BuildHasherDefault::<DefaultHasher>::default().hash_one((agent, state.position));
            Recourse::Retry { attempt, delay_ms: delay - spread % (delay / 4) }
        }
    }
}
