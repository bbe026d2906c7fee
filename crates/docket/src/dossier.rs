//! The journals that a review's worker writes, beside the docket.

use std::collections::HashMap;

use fleet_api::ReviewStep;
use fleet_bus::{Bus, BusError, Journal, read_journal};
use fleet_forge::Address;
use fleet_protocol::Format;
use fleet_review::digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Review;

const FORMAT: Format = Format { name: "fleet-review", version: 1 };

/// A pull request's journal holds its shadow, if it has one.
pub const PULL_FORMAT: Format = Format { name: "fleet-pull", version: 1 };

/// Names a pull request's journal, whose claim is the right to review it.
pub fn pull_journal(address: &Address) -> String {
    format!("{}.pull", digest([address.url.to_lowercase()]))
}

/// One line of a review's journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// How a step stands now.
    Step(ReviewStep),
    /// The report.
    Report(Value),
}

/// What a review's journal says.
#[derive(Default)]
pub struct Dossier {
    /// The steps of all its attempts.
    pub steps: Vec<ReviewStep>,
    /// Its latest report.
    pub report: Option<Value>,
}

impl Dossier {
    pub(crate) fn name(review: &Review) -> String {
        format!("{}.review", review.id)
    }

    /// Reads it as far as it has got.
    pub async fn read(bus: &dyn Bus, review: &Review) -> Result<Self, BusError> {
        read_journal(bus, &Self::name(review), FORMAT).await.map(Self::of)
    }

    /// Becomes its writer.
    pub async fn open(bus: &dyn Bus, review: &Review) -> Result<(Journal<Entry>, Self), BusError> {
        let (journal, entries) = Journal::open(bus, &Self::name(review), FORMAT).await?;
        Ok((journal, Self::of(entries)))
    }

    fn of(entries: Vec<Entry>) -> Self {
        let (mut dossier, mut places) = (Self::default(), HashMap::new());
        for entry in entries {
            match entry {
                Entry::Step(step) => {
                    let place = *places.entry(step.agent.clone()).or_insert(dossier.steps.len());
                    match dossier.steps.get_mut(place) {
                        Some(known) => *known = ReviewStep { began_ms: known.began_ms, ..step },
                        None => dossier.steps.push(step),
                    }
                }
                Entry::Report(report) => dossier.report = Some(report),
            }
        }
        dossier
    }
}
