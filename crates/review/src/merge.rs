//! Merges findings that say the same thing about the same lines.
//!
//! Two bugs can share a line, and losing one is worse than repeating one, so the place alone never merges them.

use std::collections::HashSet;

use crate::{Dropped, Finding};

/// Fewer words than this can match by chance.
const FEWEST_TELLING_WORDS: usize = 12;

fn words(texts: &[&str]) -> HashSet<String> {
    texts
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether more than `percent` of all their words are in both.
fn alike(one: &HashSet<String>, other: &HashSet<String>, percent: usize) -> bool {
    one.intersection(other).count() * 100 > one.union(other).count() * percent
}

fn repeats(kept: &Finding, other: &Finding) -> bool {
    let overlap = kept.start_line <= other.end_line && other.start_line <= kept.end_line;
    if !(overlap && kept.path == other.path && kept.side == other.side) {
        return false;
    }
    let [title, other_title] = [kept, other].map(|finding| words(&[&finding.title]));
    // A reviewer that reports twice on one line means two things, unless it says the same.
    if other.reviewers.iter().all(|reviewer| kept.reviewers.contains(reviewer)) {
        return title == other_title;
    }
    let [text, other_text] = [kept, other].map(|finding| words(&[&finding.title, &finding.body]));
    alike(&title, &other_title, 50)
        || (text.len() >= FEWEST_TELLING_WORDS && alike(&text, &other_text, 50))
}

/// Keeps the most severe of each set of repeats, most severe first.
pub(crate) fn merge(mut findings: Vec<Finding>, dropped: &mut Vec<Dropped>) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        let Some(first) = kept.iter_mut().find(|first| repeats(first, &finding)) else {
            kept.push(finding);
            continue;
        };
        let newcomers: Vec<_> = finding
            .reviewers
            .iter()
            .filter(|reviewer| !first.reviewers.contains(reviewer))
            .cloned()
            .collect();
        first.reviewers.extend(newcomers);
        dropped.push(finding.dropped(format!("merged into \"{}\"", first.title)));
    }
    kept
}
