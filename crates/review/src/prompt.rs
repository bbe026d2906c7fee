//! What reviewers and verifiers are told. The part comes first and the task last, so that siblings share a cache entry.

use std::sync::Arc;

use serde_json::json;

use crate::{Finding, Side, reviewer::Reviewer};

pub(crate) const REVIEWER_SYSTEM: &str = include_str!("../../../config/prompts/reviewer.md");
pub(crate) const VERIFIER_SYSTEM: &str = include_str!("../../../config/prompts/verifier.md");
pub(crate) const VERIFIER_SANDBOX: &str =
    include_str!("../../../config/prompts/verifier-sandbox.md");

pub(crate) const VERIFIER_MAX_TURNS: u32 = 15;

const NO_CHECKOUT: &str = "Only this diff is available. The repository is not, so Read, Grep and Glob will find nothing.\n\n";

/// What comes before the diff.
pub(crate) fn preface(rules: &str, has_checkout: bool) -> String {
    format!("{rules}{}", if has_checkout { "" } else { NO_CHECKOUT })
}

pub(crate) fn opening(preface: &str, diff: &str) -> Arc<str> {
    format!("{preface}<diff>\n{diff}</diff>").into()
}

pub(crate) fn reviewer_task(reviewer: &Reviewer) -> String {
    let Reviewer { name, speciality, max_turns, .. } = reviewer;
    format!(
        "You are the {name} reviewer. At most {max_turns} of your replies may call tools.\n\n{speciality}"
    )
}

/// The claim is a model's text about untrusted code, so it goes in as JSON, which it cannot break out of.
pub(crate) fn verifier_task(finding: &Finding, line: Option<u32>) -> String {
    let Finding { path, side, quote, severity, title, body, .. } = finding;
    let claim = json!({
        "path": path, "line": line, "line_was_removed": *side == Side::Old, "quote": quote,
        "severity": severity, "title": title, "body": body,
    });
    format!(
        "Try to refute this claim, then call Verdict. At most {VERIFIER_MAX_TURNS} of your replies may call tools, Verdict included.\n\n{claim:#}"
    )
}
