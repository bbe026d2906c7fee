//! The rows that a forge's diff shows. GitHub refuses a comment on any other, and Gitea takes it and hides it.

use std::collections::HashMap;

use fleet_diff::{FileDiff, LineKind};
use fleet_forge::Anchor;
use fleet_review::{Finding, Side};

/// Fewer than reviewers are given.
const FORGE_CONTEXT: usize = 3;

struct Shown {
    old_path: String,
    /// Each row's old and new number.
    rows: Vec<(Option<u32>, Option<u32>)>,
}

pub(crate) struct Anchors(HashMap<String, Shown>);

impl Shown {
    fn of(file: &FileDiff) -> Self {
        let rows = file.hunks.iter().flat_map(|hunk| {
            let near_a_change = hunk.lines.iter().enumerate().filter(|(at, _)| {
                let end = hunk.lines.len().min(at + FORGE_CONTEXT + 1);
                let near = &hunk.lines[at.saturating_sub(FORGE_CONTEXT)..end];
                near.iter().any(|line| line.kind != LineKind::Context)
            });
            near_a_change.map(|(_, line)| {
                let unless = |kind, number| (line.kind != kind).then_some(number);
                (unless(LineKind::Added, line.old), unless(LineKind::Removed, line.new))
            })
        });
        let old_path = file.previous_path().unwrap_or(&file.path).to_owned();
        Self { old_path, rows: rows.collect() }
    }
}

impl Anchors {
    pub(crate) fn of(files: &[FileDiff]) -> Self {
        // A backslash may be part of an escape for bytes that JSON cannot carry.
        let named = files.iter().filter(|file| file.paths().all(|path| !path.contains('\\')));
        Self(named.map(|file| (file.path.clone(), Shown::of(file))).collect())
    }

    fn row(&self, finding: &Finding, line: u32) -> Option<Anchor> {
        let Shown { old_path, rows } = self.0.get(&finding.path)?;
        let &(old_line, new_line) = rows.iter().find(|(old, new)| match finding.side {
            Side::New => *new == Some(line),
            Side::Old => (*old, *new) == (Some(line), None),
        })?;
        let (path, old_path) = (finding.path.clone(), old_path.clone());
        Some(Anchor { path, old_path, old_line, new_line, first_line: None })
    }

    /// The finding's line, or else another of its quote.
    pub(crate) fn on_line(&self, finding: &Finding) -> Option<Anchor> {
        let mut lines = [finding.line].into_iter().chain(finding.start_line..=finding.end_line);
        lines.find_map(|line| self.row(finding, line))
    }

    /// Its whole quote, if all of that is shown.
    pub(crate) fn on_quote(&self, finding: &Finding) -> Option<Anchor> {
        let (first, last) = (finding.start_line, finding.end_line);
        let anchor = self.row(finding, last)?;
        let is_whole = (first..last).all(|line| self.row(finding, line).is_some());
        is_whole.then(|| Anchor { first_line: (first < last).then_some(first), ..anchor })
    }
}
