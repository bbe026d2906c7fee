//! A problem that a reviewer reports.

use serde::{Deserialize, Serialize};

use crate::Mark;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth fixing, but nothing breaks today.
    Low,
    /// Needs unusual conditions, or does limited harm.
    Medium,
    /// A wrong result or a crash on a path that users will reach.
    High,
    /// A breach, data loss or an outage in ordinary use.
    Critical,
}

fleet_protocol::named_by_serde!(Severity);

/// Which version of a file a line number counts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// After the change.
    New,
    /// Before it: the finding is about a removed line.
    Old,
}

/// One line of the code round a finding.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExcerptLine {
    /// Its number.
    pub line: u32,
    /// Its text, shortened if very long.
    pub text: String,
}

/// A problem, anchored on a line that exists.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The file.
    pub path: String,
    /// The line, from 1.
    pub line: u32,
    /// Which version of the file the numbers count in.
    pub side: Side,
    /// The first line of the quote.
    pub start_line: u32,
    /// The last line of the quote.
    pub end_line: u32,
    /// How much it matters.
    pub severity: Severity,
    /// The defect in a few words.
    pub title: String,
    /// Its trigger, consequence and fix.
    pub body: String,
    /// Whether a verifier tried to refute it, and could not.
    pub verified: bool,
    /// The verifier's evidence, or why there is no verdict.
    pub verification: String,
    /// Who reported it.
    pub reviewers: Vec<String>,
    /// The code that the reviewer quoted.
    pub quote: String,
    /// The code round it.
    pub excerpt: Vec<ExcerptLine>,
    /// Code to put in place of the lines from `start_line` to `end_line`. Nobody has tried it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
    /// Which of the [`History`](crate::History)'s findings this is again.
    #[serde(skip)]
    pub earlier: Option<usize>,
    /// Its line, by content.
    #[serde(skip)]
    pub(crate) mark: Mark,
    /// Whether the diff shows the line.
    #[serde(skip)]
    pub(crate) in_diff: bool,
    /// The part whose reviewer reported it.
    #[serde(skip)]
    pub(crate) part: usize,
}

/// Something that a reviewer reported and the report leaves out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dropped {
    /// The file that it named.
    pub path: String,
    /// The line that it named.
    pub line: u32,
    /// Its title.
    pub title: String,
    /// Its text.
    pub body: String,
    /// Who reported it.
    pub reviewers: Vec<String>,
    /// Why it was dropped.
    pub reason: String,
}

impl Finding {
    /// Leaves it out of the report.
    pub fn dropped(self, reason: String) -> Dropped {
        Dropped {
            path: self.path,
            line: self.line,
            title: self.title,
            body: self.body,
            reviewers: self.reviewers,
            reason,
        }
    }
}
