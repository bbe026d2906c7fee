//! Carries a line number from the diff that a step saw to today's, whose rows differ only in their numbers.

use fleet_diff::FileDiff;

use crate::{anchor::holds_quote, claim::Claim, render};

/// The claim's line today. It moves as far as the nearest row of its file did.
pub(crate) fn line_now(claim: &Claim, file: &FileDiff, seen: &str, now: &str) -> u32 {
    if seen == now {
        return claim.line;
    }
    let (heading, mut in_file) = (render::heading(file), false);
    let rows = seen.lines().zip(now.lines()).filter_map(|(seen, now)| {
        if seen.starts_with("=== ") {
            in_file =
                seen.strip_suffix(", continued").unwrap_or(seen) == heading || seen == heading;
        }
        let ((was, text), (is, _)) = (numbered(seen).filter(|_| in_file)?, numbered(now)?);
        Some((was, is, text, seen.starts_with('-')))
    });
    // A removed row and a kept one can have the same number, and move by different amounts.
    let nearest = rows.min_by_key(|(was, _, text, is_removed)| {
        let is_quoted = || holds_quote(text, &claim.quote) || holds_quote(&claim.quote, text);
        (was.abs_diff(claim.line), *was != claim.line || !is_quoted(), *is_removed)
    });
    nearest.map_or(claim.line, |(was, is, ..)| claim.line.saturating_add(is).saturating_sub(was))
}

fn numbered(row: &str) -> Option<(u32, &str)> {
    let (number, text) = row.strip_prefix(['+', '-', ' '])?.split_once('|')?;
    Some((number.parse().ok()?, text))
}
