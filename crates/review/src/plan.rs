//! What a review will do, worked out before anything is spent.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use fleet_budget::{Catalog, SMALLEST_MAX_TOKENS};
use fleet_git::Comparison;
use fleet_protocol::{Effort, ModelChoice, Money, Usage};
use serde::Serialize;

use crate::{
    FileReport, FileStatus, History, ReviewError, Source,
    digest::digest,
    earlier::{self, Traced},
    prompt, report,
    reviewer::{self, Reviewer},
    rules::BaseTree,
    source::Changeset,
    split::split,
    triage,
};

/// The model used when none is named.
pub const DEFAULT_MODEL: &str = "sonnet";

/// The budget used when none is given.
pub const DEFAULT_BUDGET: Money = Money::from_cents(500);

/// How many agents work at once when no number is given.
pub const DEFAULT_PARALLEL: usize = 8;

/// Why a file counts as reviewed though it is in no part.
pub(crate) const UNCHANGED: &str = "unchanged since it was reviewed";

/// About 45,000 tokens. Attention thins out long before the window is full, and reviewers need room to read.
const MAX_PART_BYTES: u64 = 160_000;

/// The share of the budget that reviewers cannot touch.
const VERIFYING_PERCENT: u64 = 25;

/// Only for the outline's estimate. Holds never rely on it.
const TYPICAL_BYTES_PER_TOKEN: u64 = 3;

/// Roughly what the tools, a speciality and a hold's margin add to a reviewer's first call.
const FIRST_CALL_EXTRA_TOKENS: u64 = 2_500;

/// What a caller can choose about a review.
#[derive(Clone, Debug)]
pub struct Options {
    /// A model's id or alias.
    pub model: String,
    /// How hard the model works. The model's own default if unset.
    pub effort: Option<Effort>,
    /// The most that this run of the review may spend.
    pub budget: Money,
    /// The reviewers to use, whatever the change's size. Chosen by size if empty.
    pub reviewers: Vec<String>,
    /// A folder of further reviewers.
    pub reviewers_dir: Option<PathBuf>,
    /// How many agents work at once.
    pub parallel: usize,
    /// Whether to ignore the steps of earlier runs.
    pub fresh: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: DEFAULT_MODEL.to_owned(),
            effort: None,
            budget: DEFAULT_BUDGET,
            reviewers: Vec::new(),
            reviewers_dir: None,
            parallel: DEFAULT_PARALLEL,
            fresh: false,
        }
    }
}

/// A part of the diff, ready to be read.
pub(crate) struct Assignment {
    pub(crate) files: Vec<usize>,
    pub(crate) opening: Arc<str>,
    /// Names the opening, whatever its line numbers.
    pub(crate) fingerprint: String,
    pub(crate) reviewers: Vec<Reviewer>,
}

/// What a review will do.
pub struct Plan {
    pub(crate) options: Options,
    pub(crate) model: ModelChoice,
    pub(crate) changeset: Changeset,
    pub(crate) skip_reasons: Vec<Option<&'static str>>,
    pub(crate) parts: Vec<Assignment>,
    pub(crate) earlier: Vec<Traced>,
    reading_cost: Money,
    /// An estimate of the largest hold that a reviewer needs to begin.
    first_hold: Money,
    reviewer_notes: Vec<String>,
}

/// A plan, for people and scripts to look at.
#[derive(Debug, Serialize)]
pub struct Outline {
    /// The model's id.
    pub model: String,
    /// The most that the review can cost.
    #[serde(rename = "max_cost_usd", serialize_with = "report::dollars")]
    pub max_cost: Money,
    /// The part of that which is kept for verifying.
    #[serde(rename = "verifying_reserve_usd", serialize_with = "report::dollars")]
    pub verifying_reserve: Money,
    /// An estimate of what the reviewers' first look at the diff costs, before they think or read anything.
    #[serde(rename = "diff_reading_estimate_usd", serialize_with = "report::dollars")]
    pub diff_reading_estimate: Money,
    /// The parts.
    pub parts: Vec<PartOutline>,
    /// Every changed file.
    pub files: Vec<FileReport>,
    /// What else the reader should know.
    pub notes: Vec<String>,
}

/// One part of an [`Outline`].
#[derive(Debug, Serialize)]
pub struct PartOutline {
    /// Its files.
    pub files: Vec<String>,
    /// Who reads it.
    pub reviewers: Vec<String>,
    /// Its size, with the project's rules.
    pub bytes: usize,
}

impl Plan {
    /// Reads the change, from the repository round `folder`. Only a patch can do without one. This blocks on git.
    pub fn new(
        source: &Source,
        folder: Option<&Path>,
        options: Options,
        catalog: &Catalog,
    ) -> Result<Self, ReviewError> {
        Self::of(|| Changeset::load(source, folder), &BTreeSet::new(), options, catalog)
    }

    /// Plans for what a change's `history` has not covered. `name` stays the same as the change moves on.
    pub fn after(
        history: History,
        change: Comparison,
        name: &str,
        options: Options,
        catalog: &Catalog,
    ) -> Result<Self, ReviewError> {
        let earlier = earlier::trace(history.findings, &change, &change.files)?;
        let load = || Ok(Changeset::placed(change, name.to_owned()));
        Ok(Self { earlier, ..Self::of(load, &history.unchanged, options, catalog)? })
    }

    fn of(
        load: impl FnOnce() -> Result<Changeset, ReviewError>,
        unchanged: &BTreeSet<String>,
        options: Options,
        catalog: &Catalog,
    ) -> Result<Self, ReviewError> {
        let model = catalog.choose(&options.model, options.effort)?;
        let price = catalog.price(&model.id)?;
        let mut changeset = load()?;
        let (files, trees) = (&changeset.files, changeset.trees.as_deref());
        triage::excuse(&mut changeset.left_out, trees)?;
        let base = BaseTree::new(trees)?;
        let (reviewers, reviewer_notes) =
            reviewer::load(&base, options.reviewers_dir.as_deref(), &options.reviewers)?;
        let mut skip_reasons = triage::skip_reasons(files, trees)?;
        for (reason, file) in skip_reasons.iter_mut().zip(files) {
            *reason = reason.or(unchanged.contains(&file.path).then_some(UNCHANGED));
        }

        // A byte is at most a token, so a part always leaves a small window some room.
        let max_bytes = MAX_PART_BYTES.min(catalog.context_window(&model.id) * 4 / 5);
        let wanted = files.iter().enumerate().filter(|(index, _)| skip_reasons[*index].is_none());
        let parts = split(wanted, usize::try_from(max_bytes).unwrap_or(usize::MAX));
        let paths: Vec<Vec<_>> = parts
            .iter()
            .map(|part| part.files.iter().map(|index| files[*index].path.as_str()).collect())
            .collect();
        let fewest_lines = reviewers.iter().map(|reviewer| reviewer.min_lines).min().unwrap_or(0);
        let parts: Vec<_> = (parts.into_iter().zip(base.rules_for(&paths)?))
            .map(|(part, rules)| {
                let preface = prompt::preface(&rules, trees.is_some());
                // Every part gets a reviewer, even if all of them were meant for larger ones.
                let called = reviewers
                    .iter()
                    .filter(|reviewer| reviewer.min_lines <= part.weight.max(fewest_lines));
                Assignment {
                    opening: prompt::opening(&preface, &part.diff),
                    fingerprint: digest([&changeset.repository, &preface, &part.fingerprint]),
                    reviewers: called.cloned().collect(),
                    files: part.files,
                }
            })
            .collect();
        let tokens_in = |part: &Assignment| {
            (prompt::REVIEWER_SYSTEM.len() + part.opening.len()) as u64 / TYPICAL_BYTES_PER_TOKEN
        };
        let first_hold = parts.iter().map(tokens_in).max().map_or(Money::ZERO, |tokens| {
            price.ceiling(tokens + FIRST_CALL_EXTRA_TOKENS).at(SMALLEST_MAX_TOKENS)
        });
        let reading_cost = (parts.iter())
            .map(|part| {
                let tokens = tokens_in(part);
                let cache_read = tokens * (part.reviewers.len() as u64 - 1);
                price.cost(&Usage { cache_write_5m: tokens, cache_read, ..Usage::default() }, false)
            })
            .sum();
        Ok(Self {
            options,
            model,
            changeset,
            skip_reasons,
            parts,
            earlier: Vec::new(),
            reading_cost,
            first_hold,
            reviewer_notes,
        })
    }

    /// The name of this review's ledger, which is the same for every run on the same change.
    pub fn ledger(&self) -> String {
        let parts = self.parts.iter().map(|part| &part.fingerprint);
        format!("review-{}.ledger", digest(parts.chain([&self.changeset.repository])))
    }

    /// The most that this run may spend.
    pub fn budget(&self) -> Money {
        self.options.budget
    }

    pub(crate) fn verifying_reserve(&self) -> Money {
        self.options.budget.scaled(VERIFYING_PERCENT, 100)
    }

    /// Why there is nothing to review, where that may be a mistake.
    pub fn hint(&self) -> Option<&str> {
        self.changeset.hint
    }

    fn budget_warning(&self) -> Option<String> {
        let needed = self.first_hold.scaled(100, 100 - VERIFYING_PERCENT);
        (self.options.budget < needed).then(|| {
            format!("The budget is too small: a reviewer's first call needs one of about {needed}. Raise --max-budget-usd.")
        })
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let alone = self.changeset.trees.is_none() && !self.parts.is_empty();
        let note = "The patch fits no repository here, so reviewers see only the patch and not the code around it.";
        let notes = alone.then_some(note).into_iter().chain(self.hint()).map(str::to_owned);
        notes.chain(self.reviewer_notes.iter().cloned()).collect()
    }

    /// The plan, for people and scripts to look at.
    pub fn outline(&self) -> Outline {
        let if_any = |amount| if self.parts.is_empty() { Money::ZERO } else { amount };
        let outline = |part: &Assignment| PartOutline {
            files: part
                .files
                .iter()
                .map(|index| self.changeset.files[*index].path.clone())
                .collect(),
            reviewers: part.reviewers.iter().map(|reviewer| reviewer.name.clone()).collect(),
            bytes: part.opening.len(),
        };
        Outline {
            model: self.model.id.clone(),
            max_cost: if_any(self.options.budget),
            verifying_reserve: if_any(self.verifying_reserve()),
            diff_reading_estimate: self.reading_cost,
            parts: self.parts.iter().map(outline).collect(),
            files: report::account_for_files(self, FileStatus::Planned, &[]),
            notes: self.notes().into_iter().chain(self.budget_warning()).collect(),
        }
    }
}
