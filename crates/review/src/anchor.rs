//! Puts a claim on the line that its quote is on. Models miscount lines, so the quote decides and the number breaks ties.

use std::{collections::BTreeSet, ops::RangeInclusive};

use fleet_diff::{FileDiff, LineKind, Mode};

use crate::{ExcerptLine, Finding, Mark, Side, claim::Claim};

pub(crate) const NO_SUCH_FILE: &str = "there is no such file in the change or in the repository";

const EXCERPT_CONTEXT: u32 = 2;
const MAX_EXCERPT_LINES: usize = 12;
const MAX_EXCERPT_LINE_BYTES: usize = 300;

/// Consecutive lines, searchable without regard to white space.
struct Passage<'a> {
    side: Side,
    lines: Vec<(u32, &'a str)>,
    squeezed: String,
    /// Where each line ends in `squeezed`.
    ends: Vec<usize>,
}

/// Tells which of a quote's places is meant: the least. Each field counts for more than those below it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    misses_the_number: bool,
    /// A removed line and a kept one can have the same number.
    has_it_as_an_old_number: bool,
    is_unchanged: bool,
    is_outside_the_diff: bool,
    side: Side,
    distance: u32,
}

/// The numbered lines that each of a file's hunks has on one side.
pub(crate) fn hunks_on(side: Side, file: &FileDiff) -> impl Iterator<Item = Vec<(u32, &str)>> {
    file.hunks.iter().map(move |hunk| {
        let on_side = hunk.lines.iter().filter_map(|line| match (side, line.kind) {
            (Side::New, LineKind::Removed) | (Side::Old, LineKind::Added) => None,
            (Side::New, _) => Some((line.new, line.text.as_str())),
            (Side::Old, _) => Some((line.old, line.text.as_str())),
        });
        on_side.collect()
    })
}

pub(crate) fn squeeze(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace() && *c != '\u{feff}')
}

/// The quote as given, then without the margins that a model may have copied with it.
fn readings(quote: &str) -> impl Iterator<Item = String> {
    fn without_margin(row: &str) -> &str {
        let unsigned = row.strip_prefix(['+', '-']).unwrap_or(row).trim_start();
        let unnumbered = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
        unnumbered
            .strip_prefix(['|', '\t'])
            .filter(|_| unnumbered.len() < unsigned.len())
            .unwrap_or(unsigned)
    }
    let stripped: String = quote.lines().map(without_margin).flat_map(squeeze).collect();
    [squeeze(quote).collect(), stripped].into_iter().filter(|reading| !reading.is_empty())
}

pub(crate) fn holds_quote(text: &str, quote: &str) -> bool {
    let text: String = squeeze(text).collect();
    readings(quote).any(|reading| text.contains(&reading))
}

impl<'a> Passage<'a> {
    fn new(side: Side, lines: Vec<(u32, &'a str)>) -> Self {
        let (mut squeezed, mut ends) = (String::new(), Vec::new());
        for (_, text) in &lines {
            squeezed.extend(squeeze(text));
            ends.push(squeezed.len());
        }
        Self { side, lines, squeezed, ends }
    }

    fn find(&self, squeezed_quote: &str) -> Vec<RangeInclusive<u32>> {
        let line_at = |offset| self.lines[self.ends.partition_point(|end| *end <= offset)].0;
        let mut spans: Vec<_> = self
            .squeezed
            .match_indices(squeezed_quote)
            .map(|(start, found)| line_at(start)..=line_at(start + found.len() - 1))
            .collect();
        spans.dedup();
        spans
    }

    /// A blank line could not be found again, and a span never starts on one.
    fn mark(&self, span: &RangeInclusive<u32>, line: u32) -> Mark {
        let index_of = |wanted| self.lines.partition_point(|(number, _)| *number < wanted);
        let is_blank = squeeze(self.lines[index_of(line)].1).next().is_none();
        Mark::of(&self.lines, index_of(if is_blank { *span.start() } else { line }))
    }

    /// A forge replaces whole lines, so a suggestion for part of one would destroy the rest.
    fn suggestion(&self, span: &RangeInclusive<u32>, claim: &Claim) -> Option<String> {
        let quoted = self.lines.iter().filter(|(number, _)| span.contains(number));
        let whole: String = quoted.flat_map(|(_, text)| squeeze(text)).collect();
        let fits = self.side == Side::New && readings(&claim.quote).any(|it| it == whole);
        claim.suggestion.clone().filter(|code| fits && !code.trim().is_empty())
    }

    fn excerpt(&self, span: &RangeInclusive<u32>, line: u32) -> Vec<ExcerptLine> {
        let first = (*span.start())
            .max(line.saturating_sub(MAX_EXCERPT_LINES as u32 / 2))
            .saturating_sub(EXCERPT_CONTEXT);
        let shown = self.lines.iter().filter(|(number, _)| {
            (first..=span.end().saturating_add(EXCERPT_CONTEXT)).contains(number)
        });
        let clip =
            |text: &str| match text.split_at(text.floor_char_boundary(MAX_EXCERPT_LINE_BYTES)) {
                (whole, "") => whole.to_owned(),
                (start, _) => format!("{start}…"),
            };
        let excerpt = |(line, text): &(u32, &str)| ExcerptLine {
            line: *line,
            text: clip(text.trim_start_matches('\u{feff}')),
        };
        shown.take(MAX_EXCERPT_LINES).map(excerpt).collect()
    }
}

/// For a quote of a hunk's removed and added rows together: the claim about just the added ones.
fn on_one_side(claim: &Claim, diffs: &[&FileDiff]) -> Option<Claim> {
    let mut narrowed = Vec::new();
    for hunk in diffs.iter().flat_map(|file| &file.hunks) {
        let by_row = (0..).zip(hunk.lines.iter().map(|line| line.text.as_str())).collect();
        let passage = Passage::new(Side::New, by_row);
        for span in readings(&claim.quote).flat_map(|reading| passage.find(&reading)) {
            let rows = &hunk.lines[*span.start() as usize..=*span.end() as usize];
            let side = |kind, other_side| {
                let changed =
                    rows.iter().filter(|row| row.kind == kind && !row.text.trim().is_empty());
                let numbers =
                    changed.map(|row| if kind == LineKind::Added { row.new } else { row.old });
                let line = numbers.min_by_key(|number| number.abs_diff(claim.line))?;
                let kept = rows.iter().filter(|row| row.kind != other_side);
                Some((line, kept.map(|row| row.text.as_str()).collect::<Vec<_>>().join("\n")))
            };
            narrowed.extend(
                side(LineKind::Added, LineKind::Removed)
                    .or_else(|| side(LineKind::Removed, LineKind::Added)),
            );
        }
    }
    let (line, quote) = narrowed.into_iter().min_by_key(|(line, _)| line.abs_diff(claim.line))?;
    Some(Claim { line, quote, suggestion: None, ..claim.clone() })
}

/// Anchors a claim in its file's diffs and in the file's whole `text` after the change, where that is known.
pub(crate) fn anchor(
    claim: &Claim,
    diffs: &[&FileDiff],
    text: Option<&str>,
) -> Result<Finding, &'static str> {
    anchor_as_quoted(claim, diffs, text)
        .or_else(|reason| anchor_as_quoted(&on_one_side(claim, diffs).ok_or(reason)?, diffs, text))
}

fn anchor_as_quoted(
    claim: &Claim,
    diffs: &[&FileDiff],
    text: Option<&str>,
) -> Result<Finding, &'static str> {
    let numbers = |kind| -> BTreeSet<_> {
        let hunks = diffs.iter().flat_map(|file| &file.hunks);
        let of_kind = hunks.flat_map(|hunk| &hunk.lines).filter(|line| line.kind == kind);
        of_kind.map(|line| if kind == LineKind::Removed { line.old } else { line.new }).collect()
    };
    let (added, removed, context) =
        (numbers(LineKind::Added), numbers(LineKind::Removed), numbers(LineKind::Context));
    let hunk_passages = |side| {
        let hunks = diffs.iter().flat_map(move |file| hunks_on(side, file));
        hunks.map(move |lines| Passage::new(side, lines))
    };
    // Reading a link gives its target's text, not the line that changed.
    let mut passages: Vec<_> =
        match text.filter(|_| diffs.iter().all(|file| file.new_mode != Some(Mode::Symlink))) {
            Some(text) => vec![Passage::new(Side::New, (1..).zip(text.lines()).collect())],
            None if diffs.is_empty() => return Err(NO_SUCH_FILE),
            None => hunk_passages(Side::New).collect(),
        };
    passages.extend(hunk_passages(Side::Old));

    let touches = |lines: &BTreeSet<u32>, span: &RangeInclusive<u32>| {
        lines.range(span.clone()).next().copied()
    };
    let best_for = |reading: String| {
        let spans = passages.iter().flat_map(|passage| {
            passage.find(&reading).into_iter().map(move |span| (passage, span))
        });
        let ranked = spans.filter_map(|(passage, span)| {
            let changed = touches(if passage.side == Side::Old { &removed } else { &added }, &span);
            let shown = changed.or(touches(&context, &span));
            let distance =
                span.start().saturating_sub(claim.line).max(claim.line.saturating_sub(*span.end()));
            let rank = Rank {
                misses_the_number: distance > 0,
                has_it_as_an_old_number: passage.side == Side::Old && distance == 0,
                is_unchanged: changed.is_none(),
                is_outside_the_diff: shown.is_none(),
                side: passage.side,
                distance,
            };
            let is_shown = match passage.side {
                Side::Old => removed.contains(&claim.line),
                Side::New => added.contains(&claim.line) || context.contains(&claim.line),
            };
            let line = if distance == 0 && (is_shown || shown.is_none()) {
                claim.line
            } else {
                shown.unwrap_or(*span.start())
            };
            (passage.side == Side::New || changed.is_some()).then_some((rank, passage, span, line))
        });
        ranked.min_by_key(|(rank, ..)| *rank)
    };
    let (rank, passage, span, line) =
        readings(&claim.quote).find_map(best_for).ok_or("its quote is not in the code")?;
    Ok(Finding {
        path: claim.path.clone(),
        line,
        side: passage.side,
        start_line: *span.start(),
        end_line: *span.end(),
        severity: claim.severity,
        title: claim.title.split_whitespace().collect::<Vec<_>>().join(" "),
        body: claim.body.trim().to_owned(),
        verified: false,
        verification: String::new(),
        reviewers: Vec::new(),
        quote: claim.quote.clone(),
        excerpt: passage.excerpt(&span, line),
        suggestion: passage.suggestion(&span, claim),
        earlier: None,
        mark: passage.mark(&span, line),
        in_diff: !rank.is_outside_the_diff,
        part: 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Severity;

    const PATCH: &str = "--- a/f.py\n+++ b/f.py\n@@ -4,3 +4,4 @@\n def pay(order):\n-    check(order)\n+    total = 0\n+    return total\n x = 1\n";
    const TEXT: &str = "\u{feff}import os\n    total = 0\n\x0c\ndef pay(order):\n    total = 0\n    return total\nx = 1\nlast()";

    fn place(
        quote: &str,
        line: u32,
        text: Option<&str>,
    ) -> Result<(Side, u32, bool), &'static str> {
        let files = fleet_diff::parse_patch(PATCH.as_bytes()).unwrap();
        let claim = Claim {
            path: "f.py".into(),
            line,
            quote: quote.into(),
            severity: Severity::Low,
            title: "t".into(),
            body: "b".into(),
            suggestion: None,
        };
        anchor(&claim, &[&files[0]], text)
            .map(|finding| (finding.side, finding.line, finding.in_diff))
    }

    #[test]
    fn the_quote_decides_and_the_number_breaks_ties() {
        for (quote, line, expected) in [
            ("return total", 6, (Side::New, 6, true)),
            ("return total", 60, (Side::New, 6, true)),
            ("total = 0", 3, (Side::New, 5, true)),
            ("total = 0", 2, (Side::New, 2, false)),
            ("def pay(order):\n  total=0", 99, (Side::New, 5, true)),
            ("+5|    total = 0\n+6|    return total", 6, (Side::New, 6, true)),
            ("-    check(order)", 5, (Side::Old, 5, true)),
            ("def pay(order):\n    check(order)", 4, (Side::Old, 5, true)),
            ("-    check(order)\n+    total = 0", 5, (Side::New, 5, true)),
            (
                " 4|def pay(order):\n-5|    check(order)\n+5|    total = 0\n+6|    return total",
                6,
                (Side::New, 6, true),
            ),
            ("import os", 1, (Side::New, 1, false)),
            ("last()", 0, (Side::New, 8, false)),
        ] {
            assert_eq!(place(quote, line, Some(TEXT)), Ok(expected), "{quote:?} at {line}");
        }
    }

    #[test]
    fn without_the_file_the_hunks_are_the_code() {
        assert_eq!(place("return total", 1, None), Ok((Side::New, 6, true)));
        assert_eq!(place("last()", 8, None), Err("its quote is not in the code"));
    }

    #[test]
    fn a_quote_that_is_nowhere_is_refused() {
        for quote in ["return total + 1", "+", " \n"] {
            assert_eq!(
                place(quote, 6, Some(TEXT)),
                Err("its quote is not in the code"),
                "{quote:?}"
            );
        }
    }
}
