//! Merges findings that say the same thing about the same lines.
//!
//! Two bugs can share a line, and losing one is worse than repeating one, so the place alone never merges them.

use std::collections::HashSet;

use crate::{Dropped, Finding};

/// Fewer words than this can match by chance.
const FEWEST_TELLING_WORDS: usize = 12;

pub(crate) fn words(texts: &[&str]) -> HashSet<String> {
    texts
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether more than `percent` of all their words are in both.
pub(crate) fn alike(one: &HashSet<String>, other: &HashSet<String>, percent: usize) -> bool {
    one.intersection(other).count() * 100 > one.union(other).count() * percent
}

fn repeats(kept: &Finding, other: &Finding) -> bool {
    let overlap = kept.start_line <= other.end_line && other.start_line <= kept.end_line;
    // One that an earlier review reported keeps its own comment.
    if other.earlier.is_some() || !(overlap && kept.path == other.path && kept.side == other.side) {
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

/// A finding, and those that repeat it.
pub(crate) struct Group {
    pub(crate) lead: Finding,
    pub(crate) repeats: Vec<Finding>,
}

impl Group {
    /// The lead, with its repeats listed as merged into it.
    pub(crate) fn into_lead(self, dropped: &mut Vec<Dropped>) -> Finding {
        let reason = format!("merged into \"{}\"", self.lead.title);
        dropped.extend(self.repeats.into_iter().map(|repeat| repeat.dropped(reason.clone())));
        self.lead
    }
}

/// Puts each set of repeats under its most severe, most severe first.
pub(crate) fn merge(mut findings: Vec<Finding>) -> Vec<Group> {
    findings
        .sort_by_key(|finding| (finding.earlier.is_none(), std::cmp::Reverse(finding.severity)));
    let mut groups: Vec<Group> = Vec::new();
    for finding in findings {
        let Some(group) = groups.iter_mut().find(|group| repeats(&group.lead, &finding)) else {
            groups.push(Group { lead: finding, repeats: Vec::new() });
            continue;
        };
        for reviewer in &finding.reviewers {
            if !group.lead.reviewers.contains(reviewer) {
                group.lead.reviewers.push(reviewer.clone());
            }
        }
        group.repeats.push(finding);
    }
    groups
}
