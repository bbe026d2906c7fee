//! A review's way from its webhook to its outcome, as spans, metrics and log lines.

use fleet_api::ReviewStatus;
use fleet_protocol::{Moment, Trace};
use fleet_telemetry::{Past, log, metrics};

use crate::{Cause, Review};

/// A review that has just changed in a way that shows.
pub(crate) enum Passage {
    Opened(Review),
    /// It had waited since this moment.
    Started(Review, Moment),
    /// Its worker died, and another has it.
    Moved(Review),
    /// It has ended, or must wait.
    Stopped(Review),
}

impl Review {
    /// Its own span.
    pub fn place(&self) -> Option<Trace> {
        Some(self.trace?.child(&self.id))
    }
}

impl Passage {
    pub(crate) fn between(old: Option<&Review>, new: &Review) -> Option<Self> {
        let passage = match old {
            _ if new.cause == Cause::Closing => return None,
            None => Self::Opened(new.clone()),
            Some(old) if old.deaths < new.deaths => Self::Moved(new.clone()),
            Some(old) if old.attempts < new.attempts => Self::Started(
                new.clone(),
                if old.attempts == 0 { old.created } else { old.updated },
            ),
            Some(old) if old.status() != new.status() && new.status() != ReviewStatus::Queued => {
                Self::Stopped(new.clone())
            }
            Some(_) => return None,
        };
        Some(passage)
    }

    /// Counts it, logs it and exports its span.
    pub(crate) fn report(&self) {
        let review = self.review();
        let (id, place) = (&review.id, review.place());
        match self {
            Self::Opened(_) => {
                log::info(place, format_args!("review {id} of {} is queued", review.address.url));
            }
            Self::Started(_, queued) => metrics::left_queue(review.updated.since(*queued)),
            Self::Moved(_) => {
                metrics::agent_restarted("worker_lost");
                log::warn(place, format_args!("review {id} lost its worker"));
            }
            Self::Stopped(_) => {
                if !review.is_live() {
                    metrics::review_ended(review.status());
                }
                let reason = review.outcome.reason.as_deref().unwrap_or_default();
                log::info(place, format_args!("review {id} is {}. {reason}", review.status()));
            }
        }
        self.export();
    }

    fn review(&self) -> &Review {
        let (Self::Opened(it) | Self::Started(it, _) | Self::Moved(it) | Self::Stopped(it)) = self;
        it
    }

    pub(crate) fn export(&self) -> Option<()> {
        let review = self.review();
        let (place, now) = (review.place()?, review.updated);
        let span = match self {
            Self::Opened(_) => {
                Past::new(place, "webhook", "webhook", review.received?, review.created)
            }
            Self::Started(_, queued) => {
                Past::new(place, &format!("queue/{}", review.attempts), "queue wait", *queued, now)
            }
            Self::Stopped(_) if !review.is_live() => whole(review)?,
            Self::Moved(_) | Self::Stopped(_) => return None,
        };
        span.export();
        Some(())
    }
}

fn whole(review: &Review) -> Option<Past> {
    let (began, status) = (review.received.unwrap_or(review.created), review.status());
    let span = Past::new(review.trace?, &review.id, "review", began, review.updated)
        .with("fleet.review.id", review.id.clone())
        .with("fleet.review.status", status.to_string())
        .with("fleet.review.url", review.address.url.clone())
        .with("fleet.team", review.team.clone())
        .with("fleet.repository", review.repository())
        .costing(review.outcome.costs.values().copied().sum());
    Some(match (status, &review.outcome.reason) {
        (ReviewStatus::Partial | ReviewStatus::Failed, Some(why)) => {
            span.failed(status.to_string(), why)
        }
        _ => span,
    })
}
