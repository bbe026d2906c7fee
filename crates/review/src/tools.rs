//! The tools through which reviewers and verifiers answer.
//!
//! They keep nothing. A call is recorded in its agent's journal like any other, and the review reads it from there, so
//! an agent that is cut short keeps what it found.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use fleet_tools::{Tool, ToolContext, Toolbox, parse_input};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Severity, anchor};

pub(crate) const REPORT_FINDING: &str = "ReportFinding";
pub(crate) const VERDICT: &str = "Verdict";
pub(crate) const READING_TOOLS: [&str; 3] = ["Read", "Glob", "Grep"];

const MAX_TITLE_BYTES: usize = 1_000;
const MAX_TEXT_BYTES: usize = 20_000;

/// Every tool that a review's agents use.
pub fn toolbox() -> Toolbox {
    Toolbox::built_in().with(Arc::new(ReportFinding)).with(Arc::new(GiveVerdict))
}

/// A finding as the reviewer gave it.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Claim {
    pub(crate) path: String,
    pub(crate) line: u32,
    pub(crate) quote: String,
    pub(crate) severity: Severity,
    pub(crate) title: String,
    pub(crate) body: String,
}

impl Claim {
    pub(crate) fn parse(input: Value) -> Result<Self, ToolOutput> {
        let claim: Self = parse_input(input)?;
        for (name, text, most) in [
            ("path", &claim.path, MAX_TEXT_BYTES),
            ("quote", &claim.quote, MAX_TEXT_BYTES),
            ("title", &claim.title, MAX_TITLE_BYTES),
            ("body", &claim.body, MAX_TEXT_BYTES),
        ] {
            if text.trim().is_empty() || text.len() > most {
                return Err(ToolOutput::failed(format!(
                    "`{name}` must hold some text, and at most {most} bytes."
                )));
            }
        }
        Ok(claim)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) confirmed: bool,
    pub(crate) reason: String,
    pub(crate) severity: Option<Severity>,
}

fn severity_schema(description: &str) -> Value {
    json!({"type": "string", "enum": ["critical", "high", "medium", "low"], "description": description})
}

struct ReportFinding;

#[async_trait]
impl Tool for ReportFinding {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: REPORT_FINDING.to_owned(),
            description: "Reports one problem to the change's author. Call it once for each problem, when you are sure.".to_owned(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "path": {"type": "string", "description": "The file, from the repository's root"},
                    "line": {"type": "integer", "description": "The number of the line to change"},
                    "quote": {"type": "string", "description": "That line's code, exactly, without the margin"},
                    "severity": severity_schema("How much harm it does"),
                    "title": {"type": "string", "description": "The defect, in under 80 characters"},
                    "body": {"type": "string", "description": "Trigger, consequence and fix"},
                },
                "required": ["path", "line", "quote", "severity", "title", "body"],
            }),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, ToolContext { workspace, .. }: &ToolContext) -> ToolOutput {
        let (claim, workspace) = match Claim::parse(input) {
            Ok(claim) => (claim, workspace.clone()),
            Err(output) => return output,
        };
        let misquoted = move || {
            workspace
                .read_text(&claim.path)
                .is_ok_and(|text| !anchor::holds_quote(&text, &claim.quote))
        };
        match tokio::task::spawn_blocking(misquoted).await {
            Ok(true) => ToolOutput::ok(
                "Recorded, but the file does not hold this quote. That is fine for a removed line. Otherwise the finding \
                 will be dropped: report it again with the exact code.",
            ),
            _ => ToolOutput::ok("Recorded."),
        }
    }
}

struct GiveVerdict;

#[async_trait]
impl Tool for GiveVerdict {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: VERDICT.to_owned(),
            description: "Gives your decision on the claim. Call it once.".to_owned(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "reason": {"type": "string", "description": "The evidence that decided it, with path and line"},
                    "confirmed": {"type": "boolean", "description": "Whether the claim survived"},
                    "severity": severity_schema("Only if the claim's own is wrong"),
                },
                "required": ["reason", "confirmed"],
            }),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, _: &ToolContext) -> ToolOutput {
        parse_input::<Verdict>(input).map_or_else(|output| output, |_| ToolOutput::ok("Recorded."))
    }
}
