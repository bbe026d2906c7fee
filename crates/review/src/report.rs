//! What a review found, what it covered and what it cost.

use std::collections::{BTreeMap, BTreeSet};

use fleet_budget::Spend;
use fleet_protocol::Money;
use serde::{Serialize, Serializer};

use crate::{
    Dropped, Finding, Plan, Severity,
    plan::UNCHANGED,
    shortfall::{Remedy, Shortfall},
};

pub(crate) fn dollars<S: Serializer>(amount: &Money, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(amount.dollars())
}

/// How far a review got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Every file was reviewed or skipped on purpose, and every finding has a verdict.
    Complete,
    /// Some were not. The findings stand, but there may be more.
    Partial,
    /// Every reviewer failed, and none found anything first.
    Failed,
}

/// What became of a changed file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    /// It was left out on purpose.
    Skipped,
    /// It would be reviewed. Only an outline says this.
    Planned,
    /// Each of its reviewers got all its hunks and ended normally.
    Reviewed,
    /// It should have been reviewed, and was not, or not in full.
    Unreviewed,
}

/// One changed file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FileReport {
    /// Its path after the change, or before it if it was deleted.
    pub path: String,
    /// The path that it had, if it was renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_path: Option<String>,
    /// What became of it.
    pub status: FileStatus,
    /// Why it was skipped or is unreviewed.
    pub reason: Option<String>,
}

impl FileReport {
    /// Its path, after its old one if it was renamed.
    pub fn label(&self) -> String {
        let previous = self.previous_path.as_ref();
        previous.map_or_else(|| self.path.clone(), |previous| format!("{previous} → {}", self.path))
    }
}

/// What a review cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Cost {
    /// What this run spent, unconfirmed spend included.
    #[serde(rename = "cost_usd", serialize_with = "dollars")]
    pub total: Money,
    /// The part of that which is the holds of calls whose usage never arrived.
    #[serde(rename = "unconfirmed_cost_usd", serialize_with = "dollars")]
    pub unconfirmed: Money,
    /// The part of it by which calls passed their holds.
    #[serde(rename = "overrun_usd", serialize_with = "dollars")]
    pub overrun: Money,
    /// What earlier runs on the same change spent, killed ones too.
    #[serde(rename = "earlier_cost_usd", serialize_with = "dollars")]
    pub earlier: Money,
    /// The part of that which is unconfirmed.
    #[serde(rename = "earlier_unconfirmed_cost_usd", serialize_with = "dollars")]
    pub earlier_unconfirmed: Money,
}

impl Cost {
    pub(crate) fn new(this_run: &Spend, every_run: &Spend) -> Self {
        let total = this_run.total();
        let earlier = every_run.total() - total;
        Self {
            total,
            unconfirmed: total - this_run.confirmed,
            overrun: this_run.overrun,
            earlier,
            earlier_unconfirmed: earlier - (every_run.confirmed - this_run.confirmed),
        }
    }
}

/// What belongs to the review as a whole.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// Findings on lines that the diff does not show.
    pub findings: Vec<Finding>,
    /// What else the reader should know.
    pub notes: Vec<String>,
}

/// A review's result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// How far it got.
    pub status: Status,
    /// What it cost.
    #[serde(flatten)]
    pub cost: Cost,
    /// The most that this run could have spent.
    #[serde(rename = "budget_usd", serialize_with = "dollars")]
    pub budget: Money,
    /// The model's id.
    pub model: String,
    /// Every changed file.
    pub files: Vec<FileReport>,
    /// Findings on lines of the diff, most severe first.
    pub findings: Vec<Finding>,
    /// What belongs to the review as a whole.
    pub summary: Summary,
    /// What reviewers reported and the report leaves out.
    pub dropped: Vec<Dropped>,
    /// What would get an unfinished review further. Empty if nothing that Fleet knows of would.
    #[serde(skip)]
    pub advice: Vec<&'static str>,
}

/// A reviewer that did not finish its part.
pub(crate) struct Gap {
    pub(crate) part: usize,
    pub(crate) reviewer: String,
    pub(crate) shortfall: Shortfall,
}

/// What the steps gave besides findings.
#[derive(Default)]
pub(crate) struct Harvest {
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) verifying_remedies: BTreeSet<Remedy>,
}

/// Every changed path once. `covered` is the status of a file that is in a part with no gap.
pub(crate) fn account_for_files(plan: &Plan, covered: FileStatus, gaps: &[Gap]) -> Vec<FileReport> {
    let mut unfinished = BTreeMap::<usize, BTreeMap<String, Vec<&str>>>::new();
    for gap in gaps {
        for file in &plan.parts[gap.part].files {
            let reviewers = unfinished
                .entry(*file)
                .or_default()
                .entry(gap.shortfall.reason.clone())
                .or_default();
            if !reviewers.contains(&gap.reviewer.as_str()) {
                reviewers.push(&gap.reviewer);
            }
        }
    }
    let diffed = plan.changeset.files.iter().zip(&plan.skip_reasons).enumerate().map(
        |(index, (file, skipped))| {
            let explain = |(ending, reviewers): (&String, &Vec<&str>)| {
                format!("{}: {ending}", reviewers.join(", "))
            };
            let (status, reason) = match (skipped, unfinished.get(&index)) {
                (Some(UNCHANGED), _) => (FileStatus::Reviewed, Some(UNCHANGED.to_owned())),
                (Some(reason), _) => (FileStatus::Skipped, Some((*reason).to_owned())),
                (None, Some(causes)) => (
                    FileStatus::Unreviewed,
                    Some(causes.iter().map(explain).collect::<Vec<_>>().join("; ")),
                ),
                (None, None) => (covered, None),
            };
            let previous_path = file.previous_path().map(str::to_owned);
            FileReport { path: file.path.clone(), previous_path, status, reason }
        },
    );
    let left_out = plan.changeset.left_out.iter().map(|file| FileReport {
        path: file.path.clone(),
        previous_path: file.previous_path.clone(),
        status: if file.by_choice { FileStatus::Skipped } else { FileStatus::Unreviewed },
        reason: Some(file.reason.clone()),
    });
    // A series of patches may touch one path twice. The gravest status counts.
    let mut files: Vec<_> = diffed.chain(left_out).collect();
    files.sort_by(|one, other| one.path.cmp(&other.path).then(other.status.cmp(&one.status)));
    files.dedup_by(|later, first| later.path == first.path);
    files
}

impl Report {
    pub(crate) fn new(
        plan: &Plan,
        mut findings: Vec<Finding>,
        harvest: Harvest,
        cost: Cost,
    ) -> Self {
        let Harvest { dropped, gaps, verifying_remedies: mut remedies } = harvest;
        remedies.extend(gaps.iter().filter_map(|gap| gap.shortfall.remedy));
        let files = account_for_files(plan, FileStatus::Reviewed, &gaps);
        let steps: usize = plan.parts.iter().map(|part| part.reviewers.len()).sum();
        let failures = gaps.iter().filter(|gap| gap.shortfall.failed).count();
        let status = if steps > 0 && failures == steps && findings.is_empty() {
            Status::Failed
        } else if files.iter().any(|file| file.status == FileStatus::Unreviewed)
            || findings.iter().any(|finding| !finding.verified)
        {
            Status::Partial
        } else {
            Status::Complete
        };
        findings.sort_by(|one, other| {
            other
                .severity
                .cmp(&one.severity)
                .then((&one.path, one.line).cmp(&(&other.path, other.line)))
        });
        let (findings, outside) = findings.into_iter().partition(|finding| finding.in_diff);
        let summary = Summary { findings: outside, notes: plan.notes() };
        Self {
            status,
            cost,
            budget: plan.options.budget,
            model: plan.model.id.clone(),
            files,
            findings,
            summary,
            dropped,
            advice: remedies.into_iter().map(Remedy::advice).collect(),
        }
    }

    /// The findings in the diff, then those outside it.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.summary.findings)
    }

    /// Whether there is a `floor`, and a finding at or above it.
    pub fn reaches(&self, floor: Option<Severity>) -> bool {
        floor.is_some_and(|floor| self.all_findings().any(|finding| finding.severity >= floor))
    }

    /// The labels of the files with this status, grouped by their reason.
    pub fn files_by_reason(&self, status: FileStatus) -> BTreeMap<&str, Vec<String>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for file in self.files.iter().filter(|file| file.status == status) {
            groups
                .entry(file.reason.as_deref().unwrap_or_default())
                .or_default()
                .push(file.label());
        }
        groups
    }

    /// One sentence that cannot be mistaken for a clean result unless it is one.
    pub fn headline(&self) -> String {
        let files = |status| self.files.iter().filter(|file| file.status == status).count();
        let unverified = self.all_findings().filter(|finding| !finding.verified).count();
        let mut facts = vec![counted(self.all_findings().count(), "finding")];
        facts.extend((unverified > 0).then(|| format!("{unverified} not verified")));
        facts.push(format!("{} reviewed", counted(files(FileStatus::Reviewed), "file")));
        for (status, word) in
            [(FileStatus::Unreviewed, "NOT reviewed"), (FileStatus::Skipped, "skipped")]
        {
            facts.extend((files(status) > 0).then(|| format!("{} {word}", files(status))));
        }
        match self.status {
            Status::Complete if self.files.is_empty() => {
                "Nothing to review: no file changed.".to_owned()
            }
            Status::Complete => format!("Review complete: {}.", facts.join(", ")),
            Status::Partial => format!("Review is partial: {}.", facts.join(", ")),
            Status::Failed => format!("Review failed: {}.", facts.join(", ")),
        }
    }

    /// What it cost, in words.
    pub fn cost_line(&self) -> String {
        let Cost { total, unconfirmed, overrun, earlier, earlier_unconfirmed } = self.cost;
        let mut line = format!("Cost {total} of a {} budget, on {}.", self.budget, self.model);
        for (amount, remark) in [
            (
                unconfirmed,
                "of that is unconfirmed: the most that calls which broke off can have cost",
            ),
            (overrun, "of that was billed above what had been held"),
            (earlier, "more went on earlier runs of this review"),
            (earlier_unconfirmed, "of their cost is unconfirmed"),
        ] {
            line.extend((amount > Money::ZERO).then(|| format!(" {amount} {remark}.")));
        }
        line
    }
}

/// "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
