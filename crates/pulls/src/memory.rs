//! What Fleet knows of a pull request, read back from its own comments.
//!
//! An inline comment carries its own record, so one that was posted just before a crash is known without the summary.
//! The summary carries them too, so one that was deleted is known without the comment.

use std::collections::{BTreeSet, HashMap};

use fleet_forge::Comment;
use fleet_protocol::Money;
use fleet_review::{Earlier, Standing};
use serde::{Deserialize, Serialize};

use crate::marker::{self, FINDING, SUMMARY};

/// With the summary's text, this stays under GitHub's 65,536 characters.
const MAX_MARKER_BYTES: usize = 40_000;

/// A finding that has been shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: String,
    /// Otherwise only the summary shows it.
    pub(crate) is_inline: bool,
    /// Whether Fleet has resolved its thread. It does that once, so a person can open it again.
    pub(crate) is_settled: bool,
    pub(crate) finding: Earlier,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Memory {
    /// The commit that the summary is about.
    pub(crate) head: String,
    /// What the reviews that were published have cost.
    pub(crate) spent: Money,
    /// The last review that has a name, and its part of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last_bill: Option<(String, Money)>,
    /// The fingerprints of the files that were reviewed in full.
    pub(crate) reviewed: BTreeSet<String>,
    pub(crate) records: Vec<Record>,
}

/// Fleet's comments, and what they say.
pub(crate) struct Recalled {
    pub(crate) summary: Option<Comment>,
    /// By record, with the standing that the comment shows.
    pub(crate) inline: HashMap<String, (Comment, Standing)>,
    pub(crate) memory: Memory,
}

impl Recalled {
    pub(crate) fn from(comments: Vec<Comment>) -> Self {
        let (inline_comments, notes): (Vec<_>, Vec<_>) =
            comments.into_iter().partition(|comment| comment.thread.is_some());
        let summary = notes.into_iter().find(|note| marker::is(SUMMARY, &note.body));
        let memory = summary.as_ref().and_then(|note| marker::read(SUMMARY, &note.body));
        let (mut memory, mut inline) = (memory.unwrap_or_else(Memory::default), HashMap::new());
        for comment in inline_comments {
            if let Some(record) = marker::read::<Record>(FINDING, &comment.body)
                && !inline.contains_key(&record.id)
            {
                let is_resolved = comment.thread.as_ref().is_some_and(|thread| thread.is_resolved);
                inline.insert(record.id.clone(), (comment, record.finding.standing));
                memory.learn(record, is_resolved);
            }
        }
        for Record { id, is_inline, finding, .. } in &mut memory.records {
            if *is_inline && finding.standing == Standing::Open && !inline.contains_key(id) {
                finding.standing = Standing::Dismissed;
            }
        }
        Self { summary, inline, memory }
    }
}

impl Memory {
    /// The summary knows better where a finding is, and its comment what has become of it.
    fn learn(&mut self, mut posted: Record, is_resolved: bool) {
        if is_resolved && posted.finding.standing == Standing::Open {
            posted.finding.standing = Standing::Dismissed;
        }
        match self.records.iter_mut().find(|known| known.id == posted.id) {
            Some(known) => {
                let Earlier { standing, body, .. } = posted.finding;
                (known.is_inline, known.finding.standing, known.finding.body) =
                    (true, standing, body);
            }
            None => self.records.push(posted),
        }
    }

    /// A review with a name gives its whole cost each time that it is published.
    pub(crate) fn charge(&mut self, review: Option<&String>, cost: Money) {
        let counted = self.last_bill.take().filter(|(last, _)| Some(last) == review);
        self.spent += cost - counted.map_or(Money::ZERO, |(_, cost)| cost);
        self.last_bill = review.map(|name| (name.clone(), cost));
    }

    pub(crate) fn findings(&self) -> Vec<Earlier> {
        self.records.iter().map(|record| record.finding.clone()).collect()
    }

    pub(crate) fn with(&self, standing: Standing) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| record.finding.standing == standing)
    }

    /// Forgets what does not fit. Files go before findings, so the cost is a second review and never a silence.
    pub(crate) fn to_marker(&self) -> String {
        let mut kept = self.clone();
        for record in kept.records.iter_mut().filter(|record| record.is_inline) {
            record.finding.body.clear();
        }
        loop {
            let marker = marker::write(SUMMARY, &kept);
            if marker.len() <= MAX_MARKER_BYTES {
                return marker;
            }
            match kept.reviewed.len() {
                0 => kept.records.truncate(kept.records.len() * 9 / 10),
                files => kept.reviewed = kept.reviewed.into_iter().take(files * 9 / 10).collect(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_of_version_1_is_still_read() {
        let body = "<!-- fleet:summary 1 \
            PU9BDsIwDPuLzxMXxKVfQdPU0ZRFlHZqw9A07e8kgHaz4ziON0zkAxwmdGgzZYG7dKi0ML1JhSsiehvc\
            Sg1N+Qa2fdZ9bgPnxJngok+NvpNGIsmc/1HkHDjf4TY08X+MolF6YfYyKfOnebV8DmRaCkp+d88dnr4+\
            zO3HspjsDxFJ4UipvBWP2DU/D4FjhJP60uxGC1WW1frx3SoK63NKxZwlrF/j0bdaQVT0+97vHw== -->";
        let summary = Comment { id: 1, body: body.to_owned(), thread: None };
        let memory = Recalled::from(vec![summary]).memory;
        assert_eq!((memory.reviewed.len(), memory.records[0].finding.path.as_str()), (1, "a.py"));
    }

    #[test]
    fn a_huge_change_is_remembered_as_far_as_it_fits() {
        let reviewed = (0..5_000).map(|file| fleet_review::digest([file.to_string()])).collect();
        let marker = Memory { reviewed, ..Memory::default() }.to_marker();
        let kept = marker::read::<Memory>(SUMMARY, &marker).unwrap().reviewed.len();
        assert!(marker.len() <= MAX_MARKER_BYTES && kept > 1_300, "{kept}");
    }
}
