//! A report as SARIF 2.1.0, for code-scanning tools.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{FileStatus, Finding, Report, Severity, Side, Status, digest::digest, visible};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

fn location(path: &str) -> Value {
    let uri = utf8_percent_encode(path.trim_start_matches('/'), ESCAPED_IN_PATHS).to_string();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}}})
}

/// In SARIF's plain text, square brackets make links, and viewers print control characters as they are.
fn message(text: &str) -> Value {
    let text = text.lines().map(visible).collect::<Vec<_>>().join("\n");
    json!({"text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")})
}

fn result(finding: &Finding) -> Value {
    let Finding { path, line, title, body, quote, .. } = finding;
    let mut place = location(path);
    // A region counts lines in the file as it is now, where a removed line has no number.
    let remark = match finding.side {
        Side::New => {
            place["physicalLocation"]["region"] =
                json!({"startLine": line, "endLine": finding.end_line});
            String::new()
        }
        Side::Old => {
            place["physicalLocation"]["region"] = json!({"startLine": 1});
            format!("\n\nThis is about line {line} before the change, which removes it.")
        }
    };
    json!({
        "ruleId": finding.reviewers.first(),
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": message(&format!("{title}\n\n{body}{remark}")),
        "locations": [place],
        "partialFingerprints": {"fleetFinding/v1": digest([path, quote, title])},
        "properties": {"severity": finding.severity, "verified": finding.verified},
    })
}

impl Report {
    /// The report as a SARIF log. Anything short of a complete review is an unsuccessful execution.
    pub fn to_sarif(&self) -> Value {
        let reviewers: BTreeSet<_> =
            self.all_findings().filter_map(|finding| finding.reviewers.first()).collect();
        let rule = |name| json!({"id": name, "shortDescription": {"text": format!("Found by the {name} reviewer")}});
        let notifications = self.files.iter().filter_map(|file| {
            let (level, verb) = if file.status == FileStatus::Skipped { ("note", "Skipped") } else { ("error", "Not reviewed") };
            let text = format!("{verb}: {}", file.reason.as_ref()?);
            Some(json!({"level": level, "message": message(&text), "locations": [location(&file.path)]}))
        });
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {
                    "name": "Fleet",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": reviewers.into_iter().map(rule).collect::<Vec<_>>(),
                }},
                "invocations": [{
                    "executionSuccessful": self.status == Status::Complete,
                    "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
                }],
                "results": self.all_findings().map(result).collect::<Vec<_>>(),
                "properties": {"status": self.status, "costUsd": self.cost.total.dollars()},
            }],
        })
    }
}
