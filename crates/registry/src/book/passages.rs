//! A run's way through the queue to its result, as spans, metrics and log lines.

use fleet_protocol::{Moment, Trace};
use fleet_telemetry::{Past, log, metrics};

use super::{Book, Effect};
use crate::{Run, Stage};

/// A change that has been stored.
pub(crate) enum Passage {
    Started(Run),
    Ended(Run),
    /// The last coordinator may have died with this run's spans.
    Recalled(Run),
}

impl Book {
    /// Stamps a run that is about to be stored with the times of its attempt.
    pub(super) fn note_passage(&mut self, run: &mut Run) {
        let old = self.runs.get(&run.number);
        let was_queued = old.is_some_and(|old| old.stage == Stage::Queued);
        let passage = match run.stage {
            _ if old.is_some_and(|old| old.conclusions.len() < run.conclusions.len()) => {
                Some(Passage::Ended(run.clone()))
            }
            Stage::Running(_) if was_queued => {
                run.started = Some(self.now);
                Some(Passage::Started(run.clone()))
            }
            Stage::Queued if !was_queued => {
                (run.queued, run.started) = (self.now, None);
                None
            }
            _ => None,
        };
        self.effects.extend(passage.map(|passage| Effect::Report(passage.into())));
    }

    pub(super) fn recall_passages(&mut self, latest: Moment) {
        let unsure = |run: &&Run| {
            run.trace.is_some() && run.updated >= fleet_telemetry::unsure_since(latest)
        };
        let recalled = self.runs.values().filter(unsure).cloned().map(Passage::Recalled);
        self.effects.extend(recalled.map(|passage| Effect::Report(passage.into())));
    }
}

impl Passage {
    pub(crate) fn report(&self) {
        let (Self::Started(run) | Self::Ended(run) | Self::Recalled(run)) = self;
        let has_ended = run.stage == Stage::Ended;
        let attempt = run.conclusions.len().saturating_sub(has_ended.into());
        let (place, began) = (run.place(attempt), run.queued.max(run.created));
        let age = run.updated.since(began);
        match self {
            Self::Started(_) => {
                metrics::left_queue(age);
                log::info(place, format_args!("run {} of team {} started", run.id, run.team));
            }
            Self::Ended(_) => {
                metrics::run_ended(run.status(), age);
                log::info(place, format_args!("run {} ended as {}", run.id, run.status()));
            }
            Self::Recalled(_) => {}
        }
        if let (Some(place), Some(started), false) =
            (place, run.started, matches!(self, Self::Ended(_)))
        {
            Past::new(place, "queue", "queue wait", began, started).export();
        }
        if let (Some(parent), [earlier @ .., last], true) =
            (run.parent_of(attempt), &run.conclusions[..], has_ended)
        {
            let spent_before = earlier.last().map(|it| it.cost).unwrap_or_default();
            Past::new(parent, run.scope().part(attempt).as_str(), "run", began, run.updated)
                .with("fleet.run.id", run.id.to_string())
                .with("fleet.team", run.team.clone())
                .with("fleet.submitter", run.submitter.clone())
                .with_some("fleet.repository", run.repository.clone())
                .costing(last.cost - spent_before.min(last.cost))
                .ending(&last.ending)
                .export();
        }
    }
}

impl Run {
    /// The span of one of its attempts.
    pub(crate) fn place(&self, attempt: usize) -> Option<Trace> {
        Some(self.parent_of(attempt)?.child(self.scope().part(attempt).as_str()))
    }

    /// Later attempts hang under the first, so that the trace has one root.
    fn parent_of(&self, attempt: usize) -> Option<Trace> {
        if attempt == 0 { self.trace } else { self.place(0) }
    }
}
