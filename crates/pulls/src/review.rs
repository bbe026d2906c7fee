//! One review of one commit of a pull request, from its plan to its status.

use std::{collections::BTreeMap, fs::File, sync::Arc};

use fleet_forge::{Forge, State};
use fleet_review::{Earlier, History, Plan, Report, Standing, Status};
use fleet_telemetry::step;
use serde::Serialize;

use crate::{
    Audience, Ceiling, PullError, Stage, Surroundings,
    anchors::Anchors,
    change::{self, blocking},
    comment::Drafter,
    memory::Memory,
    settings::Settings,
};

/// What publishing a report did.
#[derive(Clone, Debug, Serialize)]
pub struct Delivery {
    /// The pull request.
    pub url: String,
    /// The commit that was reviewed.
    pub head: String,
    /// The status that it got.
    pub state: State,
    /// The new inline comments.
    pub posted: usize,
    /// The findings of all its reviews that still hold.
    pub open: usize,
    /// Those that were fixed.
    pub fixed: usize,
    /// Those that a person set aside.
    pub dismissed: usize,
    /// The file that was written instead of the pull request.
    pub shadow: Option<String>,
    /// The findings of all its reviews.
    #[serde(skip)]
    pub findings: Vec<Earlier>,
}

/// A planned review. No other that shares the state folder can show one on the same pull request while it lives.
pub struct PullReview {
    stage: Stage,
    planned: Planned,
    _lock: Option<File>,
}

struct Planned {
    plan: Plan,
    settings: Settings,
    memory: Memory,
    fingerprints: BTreeMap<String, String>,
    anchors: Anchors,
}

impl Stage {
    async fn plan(
        &mut self,
        around: &Surroundings,
        ceiling: Ceiling,
    ) -> Result<Planned, PullError> {
        let mut change = change::fetch(&*self.forge, &self.pull, &around.repositories).await?;
        let (settings, fingerprints, anchors, change) = blocking(move || {
            let settings = Settings::read(&change, ceiling)?;
            settings.skip_files(&mut change);
            let fingerprints = change::fingerprints(&change.files, &settings);
            Ok::<_, PullError>((settings, fingerprints, Anchors::of(&change.files), change))
        })
        .await?;
        if settings.is_shadow && self.audience == Audience::Pull {
            self.audience = Audience::Shadow;
        }
        let memory = match self.poster() {
            Some(poster) => poster.recall().await?.memory,
            None => Memory::default(),
        };
        let options = settings.allowed.options.clone();
        let unchanged = (fingerprints.iter())
            .filter(|(_, fingerprint)| !options.fresh && memory.reviewed.contains(*fingerprint));
        let history = History {
            unchanged: unchanged.map(|(path, _)| path.clone()).collect(),
            findings: memory.findings(),
        };
        let (url, catalog) = (self.forge.url().to_owned(), around.catalog.clone());
        let plan = blocking(move || Plan::after(history, change, &url, options, &catalog)).await?;
        Ok(Planned { plan, settings, memory, fingerprints, anchors })
    }

    /// As [`PullReview::prepare`], for a caller who sees to it that no other review has this pull request, and who
    /// decides what to say of an error.
    pub async fn prepare(
        mut self,
        around: &Surroundings,
        ceiling: Ceiling,
    ) -> Result<PullReview, Box<(Self, PullError)>> {
        match step("fetch and plan", self.plan(around, ceiling)).await {
            Ok(planned) => Ok(PullReview { stage: self, planned, _lock: None }),
            Err(error) => Err(Box::new((self, error))),
        }
    }
}

impl PullReview {
    /// Fetches the change and plans for what has not been reviewed. It shows nothing, unless it fails.
    pub async fn prepare(
        forge: Arc<dyn Forge>,
        around: &Surroundings,
        ceiling: Ceiling,
        audience: Audience,
    ) -> Result<Self, PullError> {
        let lock = (audience != Audience::Caller).then(|| around.lock(forge.url())).transpose()?;
        let pull = forge.describe().await?;
        if audience == Audience::Pull && !pull.is_open {
            return Err(PullError::Closed);
        }
        let shadow = Arc::new(around.file_for(forge.url(), "shadow.json"));
        let stage = Stage::new(forge, pull, around, audience, shadow);
        match stage.prepare(around, ceiling).await.map_err(|failure| *failure) {
            Ok(review) => Ok(Self { _lock: lock, ..review }),
            Err((stage, error)) => {
                stage.abandon(&error.to_string()).await;
                Err(error)
            }
        }
    }

    /// Where it is shown.
    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// What is left to review.
    pub fn plan(&self) -> &Plan {
        &self.planned.plan
    }

    /// Sets a pending status and writes the summary. That proves the right to post, so call it before spending.
    pub async fn announce(&self) -> Result<(), PullError> {
        let Some(poster) = self.stage.poster() else { return Ok(()) };
        step("post pending status", async {
            poster.set_status(State::Pending, "Reviewing.").await?;
            let (recalled, headline) = (poster.recall().await?, "The review has not ended yet.");
            Ok(poster.write_summary(&recalled, headline, &recalled.memory, None).await?)
        })
        .await
    }

    /// Says that the review has failed, as far as the forge allows.
    pub async fn abandon(&self, cause: &str) {
        self.stage.abandon(cause).await;
    }

    /// Takes findings below the repository's floor out of the plan's report, and shows the rest.
    ///
    /// After an error, [`abandon`](Self::abandon) the review. The next one posts what is missing.
    pub async fn publish(&self, report: &mut Report) -> Result<Option<Delivery>, PullError> {
        step("post review", Box::pin(self.post(report))).await
    }

    async fn post(&self, report: &mut Report) -> Result<Option<Delivery>, PullError> {
        let Self { stage, planned, .. } = self;
        let Stage { forge, pull, shadow, name, .. } = stage;
        planned.settings.sift(report);
        let Some(poster) = stage.poster() else { return Ok(None) };
        // Gitea counts a comment's line in the newest commit, whichever it is told.
        match forge.describe().await? {
            now if now.head != pull.head => return Err(PullError::Superseded),
            now if !now.is_open && !stage.is_shadow() => return Err(PullError::Closed),
            _ => {}
        }
        let (mut memory, allowed) = (planned.memory.clone(), &planned.settings.allowed);
        let drafter = Drafter {
            anchors: &planned.anchors,
            suggestions: poster.board.suggestions(),
            secrets: poster.secrets,
            head: &pull.head,
        };
        memory.follow_earlier(report);
        let drafts = memory.add_new(report, &drafter, allowed.max_comments as usize);
        memory.note_reviewed(report, &planned.fingerprints);
        memory.charge(name.as_ref(), report.cost.total);

        // The summary says which files need no second look, and the status that all is shown. So they come last.
        let recalled = poster.recall().await?;
        let refused = poster.post_inline(&recalled, &drafts).await?;
        for record in memory.records.iter_mut().filter(|record| refused.contains(&record.id)) {
            record.is_inline = false;
        }
        poster.settle(&recalled, &mut memory).await?;
        let state = match report.status {
            Status::Partial | Status::Failed => State::Error,
            Status::Complete if report.reaches(allowed.fail_on) => State::Failure,
            Status::Complete => State::Success,
        };
        poster.write_summary(&recalled, &report.headline(), &memory, Some(report)).await?;
        poster.set_status(state, &report.headline()).await?;

        let count = |standing| memory.with(standing).count();
        Ok(Some(Delivery {
            url: forge.url().to_owned(),
            head: pull.head.clone(),
            state,
            posted: drafts.len() - refused.len(),
            open: count(Standing::Open),
            fixed: count(Standing::Fixed),
            dismissed: count(Standing::Dismissed),
            shadow: stage.is_shadow().then(|| shadow.drawer.name()),
            findings: memory.findings(),
        }))
    }
}
