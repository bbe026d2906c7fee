//! A report as Markdown. Text from models and repositories stays text: no markup, links, mentions or quick actions.

use std::fmt::Write;

use crate::{FileStatus, Finding, Report, Side, visible};

fn ticks_round(text: &str, fewest: usize) -> String {
    "`".repeat((text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1).max(fewest))
}

/// A span of code.
pub fn code(text: &str) -> String {
    let (text, ticks) = (visible(text), ticks_round(text, 1));
    if ticks.len() == 1 && !text.is_empty() {
        format!("`{text}`")
    } else {
        format!("{ticks} {text} {ticks}")
    }
}

/// A block of code.
pub fn code_block(lines: &[String]) -> String {
    // GitLab may run a line that starts with a slash as a command, even here.
    let margin = if lines.iter().any(|line| line.starts_with('/')) { " " } else { "" };
    let text: String = lines.iter().map(|line| format!("{margin}{}\n", visible(line))).collect();
    format!("{0}\n{text}{0}\n", ticks_round(&text, 3))
}

fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for c in visible(text).chars() {
        if "\\`*_[]<>#~^|&!$=+-/".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
        // Forges find mentions, references and addresses after they have undone escapes. A word joiner breaks them.
        let ending = &escaped.as_bytes()[escaped.len().saturating_sub("www.".len())..];
        if "@#!:".contains(c) || ending.eq_ignore_ascii_case(b"www.") {
            escaped.push('\u{2060}');
        }
    }
    escaped.replace("\u{2060} ", " ")
}

/// One line of prose, in which `code` stays code.
pub fn inline(line: &str) -> String {
    let pieces: Vec<_> = line.trim().split('`').collect();
    let is_simple =
        pieces.len() % 2 == 1 && pieces.iter().skip(1).rev().skip(1).all(|piece| !piece.is_empty());
    if !is_simple {
        return plain(line.trim());
    }
    pieces
        .iter()
        .enumerate()
        .map(|(index, piece)| if index % 2 == 1 { code(piece) } else { plain(piece) })
        .collect()
}

/// Paragraphs, in which fenced code stays code.
pub fn prose(text: &str) -> String {
    let (mut out, mut fenced) = (String::new(), None::<Vec<String>>);
    for line in text.lines() {
        match (&mut fenced, line.trim_start().starts_with("```")) {
            (None, true) => fenced = Some(Vec::new()),
            (Some(_), true) => {
                out.extend(fenced.take().map(|lines| format!("\n{}", code_block(&lines))))
            }
            (Some(lines), false) => lines.push(line.to_owned()),
            (None, false) => {
                // On Gitea a colon that opens a line makes the one above it a term in a list of definitions.
                let escape = if line.trim_start().starts_with(':') { "\\" } else { "" };
                out.extend([escape, &inline(line), "\n"]);
            }
        }
    }
    out.extend(fenced.map(|lines| format!("\n{}", code_block(&lines))));
    out
}

fn write_finding(out: &mut String, finding: &Finding) {
    let place = code(&format!("{}:{}", finding.path, finding.line));
    let removed = if finding.side == Side::Old { " (removed line)" } else { "" };
    let _ = writeln!(out, "\n### {}: {}\n", finding.severity, inline(&finding.title));
    let _ = writeln!(out, "{place}{removed}, from {}\n", plain(&finding.reviewers.join(", ")));
    let width = finding.excerpt.last().map_or(0, |last| last.line.to_string().len());
    let rows: Vec<_> = (finding.excerpt.iter())
        .map(|row| {
            format!(
                "{} {:>width$} | {}",
                if row.line == finding.line { '>' } else { ' ' },
                row.line,
                row.text
            )
        })
        .collect();
    let _ = write!(out, "{}\n{}", code_block(&rows), prose(&finding.body));
    if !finding.verified {
        let _ = writeln!(out, "\n**Not verified.** {}", inline(&finding.verification));
    }
}

impl Report {
    /// The report as Markdown.
    pub fn to_markdown(&self) -> String {
        let mut out = format!("# Fleet review\n\n**{}**\n", self.headline());
        out.extend(self.summary.notes.iter().map(|note| format!("\n{}\n", inline(note))));
        self.write_files(&mut out, "Not reviewed", FileStatus::Unreviewed);
        for (heading, findings) in
            [("Findings", &self.findings), ("Outside the diff", &self.summary.findings)]
        {
            out.extend((!findings.is_empty()).then(|| format!("\n## {heading}\n")));
            findings.iter().for_each(|finding| write_finding(&mut out, finding));
        }
        self.write_files(&mut out, "Skipped", FileStatus::Skipped);
        out.extend((!self.dropped.is_empty()).then_some("\n## Dropped\n\n"));
        for dropped in &self.dropped {
            let _ = writeln!(
                out,
                "- {} {}: {}",
                code(&dropped.path),
                inline(&dropped.title),
                plain(&dropped.reason)
            );
        }
        out + "\n" + &plain(&self.cost_line()) + "\n"
    }

    fn write_files(&self, out: &mut String, heading: &str, status: FileStatus) {
        let groups = self.files_by_reason(status);
        out.extend((!groups.is_empty()).then(|| format!("\n## {heading}\n\n")));
        for (reason, paths) in groups {
            let _ = writeln!(
                out,
                "- {}: {}",
                plain(reason),
                paths.iter().map(|path| code(path)).collect::<Vec<_>>().join(", ")
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn code_stays_code_and_the_rest_is_disarmed() {
        assert_eq!(
            inline("Call `a<b>()` for @team: see #12"),
            "Call `a<b>()` for @\u{2060}team: see \\#\u{2060}12"
        );
        assert_eq!(prose("^a^\n : b"), "\\^a\\^\n\\: b\n");
        assert_eq!(prose("/merge\n```js\nx`\n```"), "\\/merge\n\n```\nx`\n```\n");
    }

    #[test]
    fn an_address_is_broken_after_any_length_of_text() {
        let dots = "é.".repeat(500_000);
        assert!(plain(&format!("{dots}wWw.a.b")) == format!("{dots}wWw.\u{2060}a.b"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_text_becomes_markup(text in r"(```|`|\n|\r| |\\|<b>|!\[a\]\(b\)|\[a\]: b|\*|_|#|>|-|=|\||~|a){0,30}") {
            let markdown = prose(&text);
            for event in Parser::new_ext(&markdown, Options::all()) {
                let harmless = matches!(
                    event,
                    Event::Start(Tag::Paragraph | Tag::CodeBlock(_)) | Event::End(_) | Event::Text(_) | Event::Code(_) | Event::SoftBreak | Event::HardBreak
                );
                prop_assert!(harmless, "{event:?} in {markdown:?}");
            }
        }
    }
}
