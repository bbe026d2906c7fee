//! The tools through which reviewers and verifiers answer.
//!
//! They keep nothing. A call is recorded in its agent's journal like any other, and the review reads it from there, so
//! an agent that is cut short keeps what it found.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_protocol::{AgentId, SandboxOptions, ToolOutput, ToolSpec};
use fleet_runtime::{Config, Host};
use fleet_sandbox::{SandboxError, Sandboxes, Setup};
use fleet_tools::{FileError, Tool, ToolContext, Toolbox, Workspace};
use serde_json::{Value, json};

use crate::{
    anchor,
    claim::{Claim, Verdict},
};

pub(crate) const REPORT_FINDING: &str = "ReportFinding";
pub(crate) const VERDICT: &str = "Verdict";
pub(crate) const BASH: &str = "Bash";
pub(crate) const READING_TOOLS: [&str; 3] = ["Read", "Glob", "Grep"];

/// Every tool that a review's agents use.
pub fn toolbox() -> Toolbox {
    Toolbox::built_in().with(Arc::new(ReportFinding)).with(Arc::new(GiveVerdict))
}

/// What a review's fleet needs. With `sandbox`, verifiers may run commands, and the engine is checked now.
///
/// Its toolbox has no shell, so nothing of a change can run on this machine.
pub async fn host(config: &Config, sandbox: Option<SandboxOptions>) -> Result<Host, SandboxError> {
    let mut host = Host::from(toolbox());
    if let Some(options) = sandbox {
        let setup =
            Setup::new(options, config.environment(), &config.state_dir, AgentId::new("review"));
        let sandboxes = Sandboxes::new(setup)?;
        sandboxes.check().await?;
        host.sandboxes = Some(sandboxes.into());
    }
    Ok(host)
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
                    "suggestion": {"type": "string", "description": "Code to put in place of the quoted lines, with its indentation"},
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
        let doubt = tokio::task::spawn_blocking(move || doubt_about(&claim, &workspace));
        ToolOutput::ok(doubt.await.ok().flatten().unwrap_or("Recorded."))
    }
}

fn doubt_about(claim: &Claim, workspace: &Workspace) -> Option<&'static str> {
    match workspace.read_text(&claim.path) {
        Ok(text) if !anchor::holds_quote(&text, &claim.quote) => Some(
            "Recorded, but the file does not hold this quote. That is fine for a removed line. Otherwise the finding \
             will be dropped: report it again with the exact code.",
        ),
        Err(FileError::NotFound(_) | FileError::Folder(_) | FileError::Outside) => Some(
            "Recorded, but no file has this path. That is fine if the diff names it so. Otherwise the finding may \
             be dropped: report it again with the whole path from the repository's root.",
        ),
        _ => None,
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
        Verdict::parse(input).map_or_else(|output| output, |_| ToolOutput::ok("Recorded."))
    }
}
