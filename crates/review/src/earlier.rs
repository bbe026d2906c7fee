//! The findings of earlier reviews of a change that has since moved on.

use std::collections::{BTreeSet, HashSet};

use fleet_diff::FileDiff;
use fleet_git::{Comparison, GitError, MAX_FILE_BYTES};
use serde::{Deserialize, Serialize};

use crate::{
    Dropped, Finding, Mark, Plan, Severity, Side,
    anchor::{self, hunks_on},
    claim::Claim,
    merge::{alike, words},
};

const MAX_SKIPPED_SEARCHED: usize = 200;

/// What a review takes over from those before it.
#[derive(Debug, Default)]
pub struct History {
    /// The paths whose change has been reviewed as it now is.
    pub unchanged: BTreeSet<String>,
    /// What was found. An open one is in the report unless its line is gone or a verifier now refutes it.
    pub findings: Vec<Earlier>,
}

/// What has become of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// It still holds, as far as is known.
    Open,
    /// A person has set it aside.
    Dismissed,
    /// A later review found it gone.
    Fixed,
}

/// A finding, as it is kept between reviews. The fields are those of [`Finding`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "see Finding")]
pub struct Earlier {
    pub standing: Standing,
    pub path: String,
    pub side: Side,
    pub line: u32,
    pub mark: Mark,
    pub in_diff: bool,
    pub severity: Severity,
    pub title: String,
    pub body: String,
    pub reviewers: Vec<String>,
}

impl From<&Finding> for Earlier {
    fn from(finding: &Finding) -> Self {
        let Finding { path, side, line, mark, in_diff, severity, title, body, reviewers, .. } =
            finding.clone();
        let standing = Standing::Open;
        Self { standing, path, side, line, mark, in_diff, severity, title, body, reviewers }
    }
}

/// An earlier finding, and where its line is now.
pub(crate) struct Traced {
    earlier: Earlier,
    now: Option<Finding>,
}

impl Earlier {
    /// Its file, under the name that it has now. That is not known for one which was both added and renamed.
    fn path_among<'a>(&'a self, trees: &'a Comparison, files: &'a [FileDiff]) -> Option<&'a str> {
        let named = files.iter().find(|file| file.path == self.path);
        let renamed = || files.iter().find(|file| file.previous_path() == Some(&self.path));
        let holds_it = |file: &&FileDiff| {
            hunks_on(self.side, file).any(|lines| self.mark.is_in_place_among(&lines))
        };
        match named.or_else(renamed) {
            Some(file) => Some(&file.path),
            None if !self.in_diff || trees.left_out.iter().any(|it| it.path == self.path) => {
                Some(&self.path)
            }
            None => files.iter().find(holds_it).map(|file| file.path.as_str()),
        }
    }

    fn find_in(&self, path: &str, text: Option<&str>, files: &[FileDiff]) -> Option<Finding> {
        let diffs: Vec<_> = files.iter().filter(|file| file.path == path).collect();
        let whole = text.filter(|_| self.side == Side::New);
        let whole = whole.map(|text| (1..).zip(text.lines()).collect());
        let hits = (diffs.iter().flat_map(|file| hunks_on(self.side, file)).chain(whole))
            .flat_map(|lines| self.mark.find(&lines));
        let hit = hits.min_by_key(|hit| (!hit.is_in_place, hit.line.abs_diff(self.line)))?;
        let Self { severity, title, body, reviewers, .. } = self.clone();
        let (path, line, quote) = (path.to_owned(), hit.line, hit.text.to_owned());
        let claim = Claim { path, line, quote, severity, title, body, suggestion: None };
        Some(Finding { reviewers, ..anchor::anchor(&claim, &diffs, text).ok()? })
    }
}

/// A file that has only moved to where reviews do not look is not fixed.
fn follow_into_skipped<'a>(
    findings: &[Earlier],
    paths: &mut [Option<&'a str>],
    trees: &'a Comparison,
) -> Result<(), GitError> {
    let skipped = trees.left_out.iter().map(|it| it.path.as_str()).filter(|it| !it.ends_with('/'));
    let skipped = Vec::from_iter(skipped.take(MAX_SKIPPED_SEARCHED));
    for (place, text) in skipped.iter().zip(trees.head_files(&skipped, MAX_FILE_BYTES as usize)?) {
        let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default());
        let lines = Vec::from_iter((1..).zip(text.lines()));
        for (finding, path) in findings.iter().zip(&mut *paths) {
            if path.is_none() && finding.mark.is_in_place_among(&lines) {
                *path = Some(place);
            }
        }
    }
    Ok(())
}

/// Looks for each finding's line in the change as it is now.
pub(crate) fn trace(
    findings: Vec<Earlier>,
    trees: &Comparison,
    files: &[FileDiff],
) -> Result<Vec<Traced>, GitError> {
    let mut paths: Vec<_> = findings.iter().map(|it| it.path_among(trees, files)).collect();
    if paths.contains(&None) {
        follow_into_skipped(&findings, &mut paths, trees)?;
    }
    let wanted = Vec::from_iter(BTreeSet::from_iter(paths.iter().flatten().copied()));
    let texts = trees.head_files(&wanted, MAX_FILE_BYTES as usize)?;
    let traced = findings.iter().zip(&paths).enumerate().map(|(index, (earlier, path))| {
        let now = path.and_then(|path| {
            let text = texts[wanted.binary_search(&path).ok()?].as_deref();
            earlier.find_in(path, text.map(String::from_utf8_lossy).as_deref(), files)
        });
        let now = now.map(|finding| Finding { earlier: Some(index), ..finding });
        Traced { earlier: earlier.clone(), now }
    });
    Ok(traced.collect())
}

impl Traced {
    /// How surely `finding` is this one again, from 0, the surest. A model rarely uses the same words twice.
    fn likeness(&self, finding: &Finding) -> Option<u8> {
        let [title, other] = [&self.earlier.title, &finding.title].map(|title| words(&[title]));
        let (is_alike, is_fixed) =
            (alike(&title, &other, 50), self.earlier.standing == Standing::Fixed);
        let Some(now) = &self.now else {
            // The line was edited, and the defect is still there. One elsewhere in the file is new.
            let is_in_its_place =
                self.earlier.path == finding.path && self.earlier.mark.shares_a_side(&finding.mark);
            return (is_alike && is_in_its_place && !is_fixed).then_some(3);
        };
        let is_there = (&now.path, now.side) == (&finding.path, finding.side)
            && (finding.start_line..=finding.end_line).contains(&now.line);
        let is_same_reviewer = finding.reviewers.iter().any(|name| now.reviewers.contains(name));
        let signs = [title == other, is_alike, is_same_reviewer && !is_fixed];
        (0..).zip(signs).find(|(_, holds)| is_there && *holds).map(|(rank, _)| rank)
    }

    fn open_now(&self) -> Option<Finding> {
        self.now.clone().filter(|_| self.earlier.standing == Standing::Open)
    }
}

fn carried(finding: Finding) -> Finding {
    Finding { verified: true, verification: "confirmed by an earlier review".to_owned(), ..finding }
}

/// The open findings, for a review in which no agent ran.
pub(crate) fn carry_all(plan: &Plan) -> Vec<Finding> {
    plan.earlier.iter().filter_map(Traced::open_now).map(carried).collect()
}

/// Says which findings are earlier ones again. Each reviewer repeats one at most once: its second is another defect.
fn recognise(earlier: &[Traced], found: &mut [Finding]) {
    let pairs = earlier.iter().enumerate().flat_map(|(old, traced)| {
        let found = found.iter().enumerate();
        found.filter_map(move |(new, finding)| Some((traced.likeness(finding)?, old, new)))
    });
    let mut taken = HashSet::new();
    for (rank, old, new) in BTreeSet::from_iter(pairs) {
        let finding = &mut found[new];
        if finding.earlier.is_none()
            && (taken.insert((old, finding.reviewers.clone())) || rank == 0)
        {
            finding.earlier = Some(old);
        }
    }
}

/// Joins what reviewers found with what was known. Gives the findings to verify, then those that stand as they did.
pub(crate) fn reconcile(
    plan: &Plan,
    mut found: Vec<Finding>,
    dropped: &mut Vec<Dropped>,
) -> (Vec<Finding>, Vec<Finding>) {
    recognise(&plan.earlier, &mut found);
    let (mut to_verify, mut standing, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for finding in found {
        match finding.earlier {
            Some(old) if plan.earlier[old].earlier.standing == Standing::Dismissed => {
                dropped.push(finding.dropped("it was dismissed".to_owned()));
            }
            // An open one is verified in its own words, or refuting a mere likeness would pass for a fix.
            Some(old) if plan.earlier[old].open_now().is_some() || !seen.insert(old) => {
                dropped.push(finding.dropped("it repeats an earlier finding".to_owned()));
            }
            _ => to_verify.push(finding),
        }
    }
    // A reviewer's silence does not show that a finding is fixed, so a verifier is asked.
    let unseen = plan.earlier.iter().enumerate().filter(|(old, _)| !seen.contains(old));
    for finding in unseen.filter_map(|(_, traced)| traced.open_now()) {
        let file = plan.changeset.files.iter().position(|file| file.path == finding.path);
        match plan.parts.iter().position(|part| file.is_none_or(|it| part.files.contains(&it))) {
            Some(part) => to_verify.push(Finding { part, ..finding }),
            None => standing.push(carried(finding)),
        }
    }
    (to_verify, standing)
}
