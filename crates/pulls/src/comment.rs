//! An inline comment's text.

use fleet_forge::{Draft, Suggestions};
use fleet_review::{
    Earlier, Finding, Standing,
    markdown::{code_block, inline, prose},
    visible,
};

use crate::{
    anchors::Anchors,
    marker::{self, FINDING},
    memory::Record,
    secrets::Secrets,
};

/// Escapes can make text six times as long, and a comment holds a title, a body and a suggestion.
pub(crate) const MAX_TEXT_BYTES: usize = 4_000;
pub(crate) const MAX_TITLE_BYTES: usize = 300;

pub(crate) fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// The comment as it reads when `head` is the tip.
pub(crate) fn text(record: &Record, head: &str) -> String {
    let Earlier { standing, severity, title, body, reviewers, .. } = &record.finding;
    let banner = match standing {
        Standing::Fixed => format!("**Fixed** as of `{}`.\n\n", short(head)),
        Standing::Open | Standing::Dismissed => String::new(),
    };
    format!(
        "{}\n\n{banner}**{severity}**: {}\n\n{}\nFrom {}.\n",
        marker::write(FINDING, record),
        inline(title),
        prose(body),
        inline(&reviewers.join(", "))
    )
}

/// Code that is applied cannot be escaped, so it must need no escapes.
fn is_inert(line: &str) -> bool {
    visible(line) == line && !line.contains("```") && !line.starts_with('/')
}

/// What it takes to put findings on one forge's diff.
pub(crate) struct Drafter<'a> {
    pub(crate) anchors: &'a Anchors,
    pub(crate) suggestions: Suggestions,
    pub(crate) secrets: &'a Secrets,
    pub(crate) head: &'a str,
}

impl Drafter<'_> {
    /// Gives nothing if the forge's diff does not show the finding's lines.
    pub(crate) fn draft(&self, finding: &Finding, record: &Record) -> Option<Draft> {
        let (anchor, body) = (self.anchors.on_line(finding)?, text(record, self.head));
        let Some(code) = finding.suggestion.as_ref().filter(|code| code.len() <= MAX_TEXT_BYTES)
        else {
            return Some(Draft { anchor, body });
        };
        let shown = self.secrets.redact(code);
        let lines: Vec<_> = shown.lines().map(str::to_owned).collect();
        let opening = match self.suggestions {
            _ if shown != *code || !lines.iter().all(|line| is_inert(line)) => None,
            Suggestions::None => None,
            Suggestions::OnRange => Some("suggestion".to_owned()),
            Suggestions::ByOffset => {
                Some(format!("suggestion:-{}+0", finding.end_line - finding.start_line))
            }
        };
        Some(match opening.zip(self.anchors.on_quote(finding)) {
            Some((opening, anchor)) => {
                Draft { anchor, body: format!("{body}\n```{opening}\n{}\n```\n", lines.join("\n")) }
            }
            None => Draft { anchor, body: format!("{body}\nSuggested:\n\n{}", code_block(&lines)) },
        })
    }
}
