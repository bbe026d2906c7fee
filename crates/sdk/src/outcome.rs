//! A prompt's one result.

use std::{collections::BTreeMap, time::Duration};

use fleet_budget::{Catalog, Spend};
use fleet_protocol::{Ending, FailureKind, Halt, Outcome, StopReason};
use serde::Serialize;
use serde_json::Value;

use crate::TokenCounts;

/// How a prompt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subtype {
    /// With an answer.
    Success,
    /// At its limit on turns.
    ErrorMaxTurns,
    /// At a budget limit.
    ErrorMaxBudgetUsd,
    /// Without an answer that matches the schema.
    ErrorMaxStructuredOutputRetries,
    /// By a failure or an interrupt.
    ErrorDuringExecution,
}

/// A prompt's one result.
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    /// How it ended.
    pub subtype: Subtype,
    /// Whether that is anything but success.
    pub is_error: bool,
    /// The answer, on success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// The answer that matches the schema, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_output: Option<Value>,
    /// What went wrong, otherwise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// The HTTP status, if the API's error ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_error_status: Option<u16>,
    /// Why the root's last reply stopped.
    pub stop_reason: Option<StopReason>,
    /// How it ended, in more detail than `subtype`.
    pub terminal_reason: &'static str,
    /// One more than the root's tool calls and nudges, or than the limit that it reached.
    pub num_turns: u32,
    /// Time from start to end.
    pub duration_ms: u64,
    /// Time that the root spent in model calls.
    pub duration_api_ms: u64,
    /// The whole session's cost so far, with subagents and unconfirmed spend.
    pub total_cost_usd: f64,
    /// The part of the cost that is the holds of calls whose usage never arrived.
    pub unconfirmed_cost_usd: f64,
    /// The part of the cost by which calls passed their holds.
    pub overrun_usd: f64,
    /// The root's tokens for this prompt.
    pub usage: TokenCounts,
    /// The whole session's tokens and cost, by model.
    #[serde(rename = "modelUsage")]
    pub model_usage: BTreeMap<String, ModelUsage>,
    /// Every call that a guard stopped.
    pub permission_denials: Vec<Denial>,
}

/// One model's share of a run.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub struct ModelUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub web_search_requests: u64,
    #[serde(rename = "costUSD")]
    pub cost_usd: f64,
    pub context_window: u64,
    pub max_output_tokens: u64,
}

/// A call that a guard stopped.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the fields are the wire's, and say what they hold")]
pub struct Denial {
    pub tool_name: String,
    pub tool_use_id: String,
    pub tool_input: Value,
}

impl RunResult {
    /// `in_tools` says whether the root was halted while it had tool calls open.
    pub(crate) fn new(
        outcome: Outcome,
        in_tools: bool,
        spend: &Spend,
        catalog: &Catalog,
        took: Duration,
    ) -> Self {
        let Outcome { ending, text, structured, stop_reason, tally } = outcome;
        let (subtype, terminal_reason) = match &ending {
            Ending::Completed => (Subtype::Success, "completed"),
            Ending::Halted(Halt::ByHook(_)) => (Subtype::Success, "hook_stopped"),
            Ending::MaxTurns(_) => (Subtype::ErrorMaxTurns, "max_turns"),
            Ending::Halted(Halt::Budget(_)) => (Subtype::ErrorMaxBudgetUsd, "budget_exhausted"),
            Ending::NoStructuredOutput => {
                (Subtype::ErrorMaxStructuredOutputRetries, "structured_output_retry_exhausted")
            }
            Ending::Halted(_) if in_tools => (Subtype::ErrorDuringExecution, "aborted_tools"),
            Ending::Halted(_) => (Subtype::ErrorDuringExecution, "aborted_streaming"),
            Ending::Failed(FailureKind::PromptTooLong, _) => {
                (Subtype::ErrorDuringExecution, "prompt_too_long")
            }
            Ending::Failed(FailureKind::Crashed, _) => (Subtype::ErrorDuringExecution, "crashed"),
            Ending::Failed(..) => (Subtype::ErrorDuringExecution, "api_error"),
        };
        let model_usage = spend.by_model.iter().map(|(model, (usage, cost))| {
            let usage = ModelUsage {
                input_tokens: usage.input,
                output_tokens: usage.output,
                cache_read_input_tokens: usage.cache_read,
                cache_creation_input_tokens: usage.cache_write(),
                web_search_requests: usage.web_searches,
                cost_usd: cost.dollars(),
                context_window: catalog.context_window(model),
                max_output_tokens: catalog.max_output(model),
            };
            (model.clone(), usage)
        });
        let is_error = subtype != Subtype::Success;
        let text = match (&ending, &structured) {
            (Ending::Halted(Halt::ByHook(_)), _) => ending.to_string(),
            (_, Some(answer)) if text.trim().is_empty() => answer.to_string(),
            _ => text,
        };
        Self {
            subtype,
            is_error,
            result: (!is_error).then_some(text),
            structured_output: structured.filter(|_| !is_error),
            errors: is_error.then(|| ending.to_string()).into_iter().collect(),
            stop_reason: stop_reason.filter(|_| terminal_reason != "aborted_streaming"),
            api_error_status: None,
            terminal_reason,
            num_turns: match ending {
                Ending::MaxTurns(limit) => limit.saturating_add(1),
                _ => tally.replies.min(1) + tally.tool_uses,
            },
            duration_ms: u64::try_from(took.as_millis()).unwrap_or(u64::MAX),
            duration_api_ms: tally.api_ms,
            total_cost_usd: spend.total().dollars(),
            unconfirmed_cost_usd: (spend.total() - spend.confirmed).dollars(),
            overrun_usd: spend.overrun.dollars(),
            usage: tally.usage.into(),
            model_usage: model_usage.collect(),
            permission_denials: Vec::new(),
        }
    }
}
