//! One review of one commit of a pull request, from its plan to its status.

use std::{collections::BTreeMap, fs::File, path::PathBuf, sync::Arc};

use fleet_forge::{Board, Forge, Pull, State};
use fleet_review::{History, Plan, Report, Standing, Status};
use serde::Serialize;

use crate::{
    Ceiling, PullError, Surroundings,
    anchors::Anchors,
    change::{self, blocking},
    comment::Drafter,
    memory::Memory,
    poster::Poster,
    settings::Settings,
    shadow::Shadow,
};

/// Who is shown a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Only the caller. The whole change is reviewed.
    Caller,
    /// A file in the state folder, which stands in for the pull request.
    Shadow,
    /// The pull request, unless its repository asks for shadow mode.
    Pull,
}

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
    pub shadow: Option<PathBuf>,
}

/// The pull request, and where its review is shown.
struct Stage {
    forge: Arc<dyn Forge>,
    pull: Pull,
    poster: Option<Poster>,
    shadow: Option<PathBuf>,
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
    fn show_to(&mut self, audience: Audience, around: &Surroundings) {
        let (url, suggestions) = (self.forge.url().to_owned(), self.forge.suggestions());
        self.shadow = (audience == Audience::Shadow).then(|| around.file_for(&url, "shadow.json"));
        let board: Arc<dyn Board> = match self.shadow.clone() {
            Some(file) => Arc::new(Shadow { file, url, suggestions }),
            None => self.forge.clone(),
        };
        let (head, secrets) = (self.pull.head.clone(), around.secrets.clone());
        self.poster = (audience != Audience::Caller).then_some(Poster { board, head, secrets });
    }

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
        if settings.is_shadow && self.poster.is_some() {
            self.show_to(Audience::Shadow, around);
        }
        let memory = match &self.poster {
            Some(poster) => poster.recall().await?.memory,
            None => Memory::default(),
        };
        let options = settings.allowed.options.clone();
        let unchanged = (fingerprints.iter())
            .filter(|(_, fingerprint)| !options.fresh && memory.reviewed.contains(*fingerprint));
        let history = History {
            unchanged: unchanged.map(|(path, _)| path.clone()).collect(),
            findings: memory.records.iter().map(|record| record.finding.clone()).collect(),
        };
        let (url, catalog) = (self.forge.url().to_owned(), around.catalog.clone());
        let plan = blocking(move || Plan::after(history, change, &url, options, &catalog)).await?;
        Ok(Planned { plan, settings, memory, fingerprints, anchors })
    }

    /// The caller has an error to report already, and a status that cannot be set is not green either.
    async fn abandon(&self, cause: &str) {
        let Some(poster) = &self.poster else { return };
        let _ = poster.set_status(State::Error, "Review failed.").await;
        let Ok(recalled) = poster.recall().await else { return };
        // The summary may be a newer commit's by now.
        let is_ours = |head: &String| *head == self.pull.head;
        if is_ours(&recalled.memory.head)
            || self.forge.describe().await.is_ok_and(|now| is_ours(&now.head))
        {
            let headline = format!("Review failed: {}.", cause.trim_end_matches('.'));
            let _ = poster.write_summary(&recalled, &headline, &recalled.memory, None).await;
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
        let mut stage = Stage { forge, pull, poster: None, shadow: None };
        stage.show_to(audience, around);
        match stage.plan(around, ceiling).await {
            Ok(planned) => Ok(Self { stage, planned, _lock: lock }),
            Err(error) => {
                stage.abandon(&error.to_string()).await;
                Err(error)
            }
        }
    }

    /// What is left to review.
    pub fn plan(&self) -> &Plan {
        &self.planned.plan
    }

    /// Sets a pending status and writes the summary. That proves the right to post, so call it before spending.
    pub async fn announce(&self) -> Result<(), PullError> {
        let Some(poster) = &self.stage.poster else { return Ok(()) };
        poster.set_status(State::Pending, "Reviewing.").await?;
        let (recalled, headline) = (poster.recall().await?, "The review has not ended yet.");
        Ok(poster.write_summary(&recalled, headline, &recalled.memory, None).await?)
    }

    /// Says that the review has failed, as far as the forge allows.
    pub async fn abandon(&self, cause: &str) {
        self.stage.abandon(cause).await;
    }

    /// Takes findings below the repository's floor out of the plan's report, and shows the rest.
    ///
    /// After an error, [`abandon`](Self::abandon) the review. The next one posts what is missing.
    pub async fn publish(&self, report: &mut Report) -> Result<Option<Delivery>, PullError> {
        let (Stage { forge, pull, poster, shadow }, planned) = (&self.stage, &self.planned);
        planned.settings.sift(report);
        let Some(poster) = poster else { return Ok(None) };
        // Gitea counts a comment's line in the newest commit, whichever it is told.
        match forge.describe().await? {
            now if now.head != pull.head => return Err(PullError::Superseded),
            now if !now.is_open && shadow.is_none() => return Err(PullError::Closed),
            _ => {}
        }
        let (mut memory, allowed) = (planned.memory.clone(), &planned.settings.allowed);
        let drafter = Drafter {
            anchors: &planned.anchors,
            suggestions: poster.board.suggestions(),
            secrets: &poster.secrets,
            head: &pull.head,
        };
        memory.follow_earlier(report);
        let drafts = memory.add_new(report, &drafter, allowed.max_comments as usize);
        memory.note_reviewed(report, &planned.fingerprints);
        memory.spent += report.cost.total;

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
            shadow: shadow.clone(),
        }))
    }
}
