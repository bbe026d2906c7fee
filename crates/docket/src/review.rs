//! What the docket knows of a review. It is stored, whole, each time that it changes.

use std::collections::BTreeMap;

use fleet_api::{
    FindingCounts, PullSummary, ReviewStatus, ReviewSummary, Trigger, repository_name,
};
use fleet_forge::{Address, Person, Pull};
use fleet_protocol::{AgentId, Moment, Money, ScopeId, Trace};
use serde::{Deserialize, Serialize};

/// Why a review was opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The forge told of a change.
    Webhook,
    /// Fleet noticed one.
    Poll,
    /// This user asked, and may turn out to have no right to.
    Comment(Person),
    /// The pull request was closed. Nothing is reviewed or listed: its findings are only counted a last time.
    Closing,
}

/// What a deferred review waits for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// This much room in every shared scope.
    Room(Money),
    /// A time.
    Until(Moment),
}

/// How the findings of all a pull request's reviews stand.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Each finding once.
    pub all: FindingCounts,
    /// A finding counts for each reviewer who reported it.
    pub by_reviewer: BTreeMap<String, FindingCounts>,
}

/// How a review stands after an attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// An attempt that was handed back is queued again.
    pub status: ReviewStatus,
    /// Why, in a sentence.
    pub reason: Option<String>,
    /// Set if it is deferred.
    pub wait: Option<Wait>,
    /// Whether it waits out a fault, which it does only so often.
    #[serde(default)]
    pub is_setback: bool,
    /// Set if the findings were counted.
    pub tally: Option<Tally>,
    /// What all its attempts have cost, by reviewer.
    pub costs: BTreeMap<String, Money>,
}

impl Outcome {
    /// One with nothing to add.
    pub fn of(status: ReviewStatus) -> Self {
        Self {
            status,
            reason: None,
            wait: None,
            is_setback: false,
            tally: None,
            costs: BTreeMap::new(),
        }
    }

    /// One with its reason.
    pub fn because(status: ReviewStatus, reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..Self::of(status) }
    }
}

/// One review of one commit of a pull request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    /// Its place in the order of arrival.
    pub number: u64,
    /// Its id.
    pub id: String,
    /// The team that pays.
    pub team: String,
    /// The pull request.
    pub address: Address,
    /// What was last heard of that.
    pub pull: Pull,
    /// Why it was opened.
    pub cause: Cause,
    /// The webhooks that it covers.
    pub keys: Vec<String>,
    /// How it stands.
    pub outcome: Outcome,
    /// Whether its commit is settled, and the pull request may have been told of it.
    pub is_announced: bool,
    /// Whether it is only recorded.
    pub is_shadow: bool,
    /// Names its latest attempt, and the worker that made it.
    pub attempt: Option<(String, String)>,
    /// How many it has had.
    pub attempts: u32,
    /// How many of them ended with their worker's death.
    pub deaths: u32,
    /// How many were deferred for a time.
    pub setbacks: u32,
    /// What its span hangs under, if it is traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// When its first webhook reached a server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<Moment>,
    /// When it was accepted.
    pub created: Moment,
    /// When it last changed.
    pub updated: Moment,
}

impl Review {
    /// Where it stands.
    pub fn status(&self) -> ReviewStatus {
        self.outcome.status
    }

    /// Whether it has yet to end.
    pub fn is_live(&self) -> bool {
        matches!(
            self.status(),
            ReviewStatus::Queued | ReviewStatus::Running | ReviewStatus::Deferred
        )
    }

    pub(crate) fn is_automatic(&self) -> bool {
        matches!(self.cause, Cause::Webhook | Cause::Poll)
    }

    pub(crate) fn repository(&self) -> String {
        repository_name(&self.address.repository_url())
    }

    /// The scope of all that it spends.
    pub fn scope(&self) -> ScopeId {
        ScopeId::session(&AgentId::new(self.id.as_str()))
    }

    /// The scopes that it shares with others.
    pub fn shared_scopes(&self) -> [ScopeId; 3] {
        [ScopeId::repository(&self.repository()), ScopeId::team(&self.team), ScopeId::fleet()]
    }

    /// The review as the API shows it.
    pub fn summary(&self, cost: Money) -> ReviewSummary {
        let Pull { title, author, head, base_branch, .. } = self.pull.clone();
        let (url, number) = (self.address.url.clone(), self.address.number);
        let (trigger, requester) = match &self.cause {
            Cause::Comment(who) => (Trigger::Comment, Some(who.login.clone())),
            Cause::Poll => (Trigger::Poll, None),
            Cause::Webhook | Cause::Closing => (Trigger::Webhook, None),
        };
        let attempt = self.attempt.as_ref().filter(|_| self.status() == ReviewStatus::Running);
        ReviewSummary {
            id: self.id.clone(),
            status: self.status(),
            reason: self.outcome.reason.clone(),
            team: self.team.clone(),
            repository: self.repository(),
            pull: PullSummary { url, number, title, author: author.login, head, base_branch },
            trigger,
            requester,
            shadow: self.is_shadow,
            worker: attempt.map(|(_, worker)| worker.clone()),
            cost_usd: cost.dollars(),
            findings: self.outcome.tally.as_ref().map(|tally| tally.all).unwrap_or_default(),
            created_ms: self.created.0,
            updated_ms: self.updated.0,
            trace_id: self.trace.map(Trace::hex_id),
        }
    }
}
