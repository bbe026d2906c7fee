//! What a report changes in what is known.

use std::collections::{BTreeMap, HashSet};

use fleet_forge::Draft;
use fleet_review::{Earlier, FileStatus, Finding, Report, Standing, digest};

use crate::{
    comment::{Drafter, MAX_TEXT_BYTES, MAX_TITLE_BYTES},
    memory::{Memory, Record},
};

impl Memory {
    /// Moves the findings that still hold, and marks the others as fixed. The records must be those that were planned with.
    pub(crate) fn follow_earlier(&mut self, report: &Report) {
        let unseen = report.files.iter().filter(|file| file.status != FileStatus::Reviewed);
        let unseen: HashSet<_> =
            unseen.flat_map(|file| file.previous_path.iter().chain([&file.path])).collect();
        for (index, Record { finding: known, is_settled, .. }) in
            self.records.iter_mut().enumerate()
        {
            match report.all_findings().find(|finding| finding.earlier == Some(index)) {
                Some(now) if now.verified || known.standing == Standing::Open => {
                    let Earlier { title, body, reviewers, .. } = known.clone();
                    (*known, *is_settled) =
                        (Earlier { title, body, reviewers, ..now.into() }, false);
                }
                None if known.standing == Standing::Open && !unseen.contains(&known.path) => {
                    known.standing = Standing::Fixed;
                }
                Some(_) | None => {}
            }
        }
    }

    /// Records the new findings that are verified, and gives a draft for each that gets an inline comment.
    ///
    /// The limit counts open comments and not new ones, so a run that follows a crash posts no more than the first would.
    pub(crate) fn add_new(
        &mut self,
        report: &Report,
        drafter: &Drafter,
        max_comments: usize,
    ) -> Vec<(String, Draft)> {
        let open = self.with(Standing::Open).filter(|record| record.is_inline).count();
        let (room, mut drafts) = (max_comments.saturating_sub(open), Vec::new());
        for now in report.all_findings().filter(|it| it.verified && it.earlier.is_none()) {
            let finding = Earlier {
                title: drafter.secrets.redact_within(&now.title, MAX_TITLE_BYTES),
                body: drafter.secrets.redact_within(&now.body, MAX_TEXT_BYTES),
                ..now.into()
            };
            let id =
                digest([drafter.head, &serde_json::json!(finding).to_string()])[..16].to_owned();
            let mut record = Record { id, is_inline: true, is_settled: false, finding };
            match drafter.draft(now, &record).filter(|_| drafts.len() < room) {
                Some(draft) => drafts.push((record.id.clone(), draft)),
                None => record.is_inline = false,
            }
            self.records.push(record);
        }
        drafts
    }

    /// A file with a finding that has no verdict is reviewed again. One outside the change may be any file's.
    pub(crate) fn note_reviewed(&mut self, report: &Report, prints: &BTreeMap<String, String>) {
        let doubts: Vec<_> = report.all_findings().filter(|finding| !finding.verified).collect();
        let is_in_doubt = |path: &String| {
            doubts.iter().any(|it: &&Finding| it.path == *path || !prints.contains_key(&it.path))
        };
        let reviewed = report.files.iter().filter(|file| file.status == FileStatus::Reviewed);
        let sure = reviewed.filter(|file| !is_in_doubt(&file.path));
        self.reviewed = sure.filter_map(|file| prints.get(&file.path).cloned()).collect();
    }
}
