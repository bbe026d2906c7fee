//! Writes a review's progress to its journal.

use std::collections::{BTreeSet, HashMap};

use fleet_api::{ReviewStep, StepStatus};
use fleet_bus::{Bus, BusError, Journal, now};
use fleet_docket::{Dossier, Entry, Review};
use fleet_review::{Activity, Progress, Report, Stage};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::lease::once_free;

#[derive(Default)]
struct Notes {
    /// The current round, and its steps' names.
    stage: &'static str,
    names: Vec<String>,
    steps: HashMap<usize, ReviewStep>,
    unwritten: Vec<Entry>,
    /// Those of every attempt.
    reviewers: BTreeSet<String>,
    is_over: bool,
}

pub(crate) struct Diary {
    journal: tokio::sync::Mutex<Journal<Entry>>,
    notes: Mutex<Notes>,
    has_news: Notify,
}

impl Diary {
    pub(crate) async fn open(bus: &dyn Bus, review: &Review) -> Result<Self, BusError> {
        let (journal, dossier) = once_free(|| Dossier::open(bus, review)).await?;
        let reviewers = dossier.steps.into_iter().map(|step| step.reviewer).collect();
        let notes = Mutex::new(Notes { reviewers, ..Notes::default() });
        Ok(Self { journal: journal.into(), notes, has_news: Notify::new() })
    }

    pub(crate) fn reviewers(&self) -> BTreeSet<String> {
        self.notes.lock().reviewers.clone()
    }

    pub(crate) fn note(&self, progress: Progress) {
        let (notes, updated_ms) = (&mut *self.notes.lock(), now().0);
        let (index, status, reason) = match progress {
            Progress::Began(stage, names) => {
                notes.stage = if stage == Stage::Reviewing { "reviewing" } else { "verifying" };
                notes.names = names;
                return notes.steps.clear();
            }
            Progress::Assigned(index, agent, reviewer) => {
                notes.reviewers.insert(reviewer.clone());
                let (name, stage) = (notes.names[index].clone(), notes.stage.to_owned());
                let (agent, status) = (agent.to_string(), StepStatus::Running);
                notes.steps.insert(
                    index,
                    ReviewStep {
                        name,
                        stage,
                        reviewer,
                        agent,
                        status,
                        reason: None,
                        began_ms: updated_ms,
                        updated_ms,
                    },
                );
                (index, status, None)
            }
            Progress::Step(index, Activity::Done { reused: false }) => {
                (index, StepStatus::Done, None)
            }
            Progress::Step(index, Activity::Done { reused: true }) => {
                (index, StepStatus::Reused, None)
            }
            Progress::Step(index, Activity::Unfinished(why)) => {
                (index, StepStatus::Unfinished, Some(why))
            }
            Progress::Step(..) | Progress::Spent(_) => return,
        };
        let step = notes.steps.get(&index).cloned();
        notes.unwritten.extend(
            step.map(|step| Entry::Step(ReviewStep { status, reason, updated_ms, ..step })),
        );
        self.has_news.notify_one();
    }

    /// Writes what is noted while `work` runs. A write is never cut short, as its journal could take no other.
    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> Result<T, BusError> {
        let working = async {
            let done = work.await;
            self.notes.lock().is_over = true;
            self.has_news.notify_one();
            Ok(done)
        };
        let writing = async {
            loop {
                self.has_news.notified().await;
                let (entries, is_over) = {
                    let mut notes = self.notes.lock();
                    (std::mem::take(&mut notes.unwritten), notes.is_over)
                };
                self.journal.lock().await.append(&entries).await?;
                if is_over {
                    return Ok::<_, BusError>(());
                }
            }
        };
        Ok(tokio::try_join!(working, writing)?.0)
    }

    pub(crate) async fn keep(&self, report: &Report) -> Result<(), BusError> {
        self.journal.lock().await.append(&[Entry::Report(serde_json::json!(report))]).await
    }
}
