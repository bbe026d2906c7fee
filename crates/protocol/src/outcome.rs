//! How an agent ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{StopReason, Usage};

/// Why a run was stopped from outside. It can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    /// A hold was refused, for the reason given.
    Budget(String),
    /// Its parent ended, so nobody is left to read its report.
    Orphaned,
    /// It ran for longer than this many seconds.
    TimedOut(u32),
    /// A hook said not to continue, for the reason given.
    ByHook(String),
    /// Someone asked it to stop.
    Interrupted,
}

/// The kinds of failure that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The API gave no usable reply.
    ApiError,
    /// The API does not accept the key. No other agent will fare better.
    Unauthorized,
    /// The history no longer fits the context window.
    PromptTooLong,
    /// The model declined.
    Refusal,
    /// The agent's actor failed more often than it may be restarted.
    Crashed,
}

/// The way an agent ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The model gave its answer.
    Completed,
    /// It wanted more tool-using turns than this.
    MaxTurns(u32),
    /// It gave no answer that matches the schema.
    NoStructuredOutput,
    /// It was stopped.
    Halted(Halt),
    /// It cannot go on.
    Failed(FailureKind, String),
}

impl Ending {
    /// One word for it, from a fixed set.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::MaxTurns(_) => "max_turns",
            Self::NoStructuredOutput => "no_structured_output",
            Self::Halted(Halt::Budget(_)) => "over_budget",
            Self::Halted(Halt::Orphaned) => "orphaned",
            Self::Halted(Halt::TimedOut(_)) => "timed_out",
            Self::Halted(Halt::ByHook(_)) => "stopped_by_hook",
            Self::Halted(Halt::Interrupted) => "interrupted",
            Self::Failed(FailureKind::ApiError, _) => "api_error",
            Self::Failed(FailureKind::Unauthorized, _) => "unauthorized",
            Self::Failed(FailureKind::PromptTooLong, _) => "prompt_too_long",
            Self::Failed(FailureKind::Refusal, _) => "refusal",
            Self::Failed(FailureKind::Crashed, _) => "crashed",
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => out.write_str("Completed"),
            Self::MaxTurns(limit) => write!(out, "Reached maximum number of turns ({limit})"),
            Self::Halted(Halt::Budget(reason)) => write!(out, "Budget limit reached: {reason}"),
            Self::Halted(Halt::Orphaned) => out.write_str("Stopped because its parent ended"),
            Self::NoStructuredOutput => {
                out.write_str("The model gave no answer that matches the schema")
            }
            Self::Halted(Halt::TimedOut(seconds)) => {
                write!(out, "Stopped at its time limit of {seconds} s")
            }
            Self::Halted(Halt::ByHook(reason)) => write!(out, "Stopped by a hook: {reason}"),
            Self::Halted(Halt::Interrupted) => out.write_str("Interrupted"),
            Self::Failed(_, message) => out.write_str(message),
        }
    }
}

/// What one agent did for one prompt, its subagents not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Replies received.
    pub replies: u32,
    /// Tool calls answered.
    pub tool_uses: u32,
    /// Tokens billed.
    pub usage: Usage,
    /// Time spent in model calls.
    pub api_ms: u64,
    /// The size of its history after the last reply.
    pub context_tokens: u64,
}

/// An agent's one result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// How it ended.
    pub ending: Ending,
    /// Its last words.
    pub text: String,
    /// Its answer to the schema, if it was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structured: Option<serde_json::Value>,
    /// Why its last reply stopped.
    pub stop_reason: Option<StopReason>,
    /// What it did.
    pub tally: Tally,
}

impl Outcome {
    /// The outcome of an agent that could not give its own.
    pub fn bare(ending: Ending) -> Self {
        Self {
            ending,
            text: String::new(),
            structured: None,
            stop_reason: None,
            tally: Tally::default(),
        }
    }
}
