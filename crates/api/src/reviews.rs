//! The reviews of pull requests that a fleet does by itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Where a review stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewStatus {
    /// It waits for a worker.
    Queued,
    /// A worker has it.
    Running,
    /// It waits for room in a budget, or for the forge, and goes on by itself.
    Deferred,
    /// Every file was reviewed, and the result is posted.
    Complete,
    /// Some were not. What was found is posted.
    Partial,
    /// It has no result, or could not post it.
    Failed,
    /// The pull request got a newer commit.
    Superseded,
    /// The pull request was closed.
    Cancelled,
    /// It was not wanted after all.
    Skipped,
}

fleet_protocol::named_by_serde!(ReviewStatus);

/// What started a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// The forge told of a change.
    Webhook,
    /// Fleet noticed one.
    Poll,
    /// Someone wrote `/fleet review`.
    Comment,
}

/// A pull request, as a review last saw it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PullSummary {
    /// Its page.
    pub url: String,
    /// Its number.
    pub number: u64,
    /// Its author's words.
    pub title: String,
    /// Who opened it.
    pub author: String,
    /// The commit under review. It is empty until the forge has been asked.
    pub head: String,
    /// The branch that it is meant for.
    pub base_branch: String,
}

/// How many findings there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingCounts {
    /// The inline comments that this review added.
    pub posted: usize,
    /// Those of all the pull request's reviews that still held.
    pub open: usize,
    /// Those that were fixed.
    pub fixed: usize,
    /// Those that a person set aside.
    pub dismissed: usize,
}

/// One review of one commit of a pull request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewSummary {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub status: ReviewStatus,
    /// Why, in a sentence.
    pub reason: Option<String>,
    /// The team that pays.
    pub team: String,
    /// The repository that pays too.
    pub repository: String,
    /// The pull request.
    pub pull: PullSummary,
    /// What started it.
    pub trigger: Trigger,
    /// Who wrote `/fleet review`.
    pub requester: Option<String>,
    /// Whether it is only recorded, and not posted.
    pub shadow: bool,
    /// The worker that has it.
    pub worker: Option<String>,
    /// What it has cost so far, with its calls in flight.
    pub cost_usd: f64,
    /// How many findings there were when it ended.
    pub findings: FindingCounts,
    /// When it was accepted, in milliseconds since 1970.
    pub created_ms: u64,
    /// When it last changed.
    pub updated_ms: u64,
    /// Its trace, if it is traced.
    pub trace_id: Option<String>,
}

/// Which reviews to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewFilter {
    /// Only those with this status.
    pub status: Option<ReviewStatus>,
    /// Only this team's.
    pub team: Option<String>,
    /// Only those of the repository with this URL or name.
    pub repository: Option<String>,
    /// Only those of the pull request with this URL.
    pub pull: Option<String>,
    /// How many: 50 by default, and 1,000 at most.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub before: Option<u64>,
}

/// A page of reviews.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewPage {
    /// The newest first.
    pub reviews: Vec<ReviewSummary>,
    /// The `before` of the next page, if there is one.
    pub next: Option<u64>,
}

/// Where a step stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// It is at work.
    Running,
    /// It did its job.
    Done,
    /// An earlier review had.
    Reused,
    /// It did not.
    Unfinished,
}

/// One reviewer's or verifier's work.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewStep {
    /// A reviewer and its part, or the place of the finding that is checked.
    pub name: String,
    /// `reviewing` or `verifying`.
    pub stage: String,
    /// The reviewer whose cost it counts as.
    pub reviewer: String,
    /// Its agent.
    pub agent: String,
    /// Where it stands.
    pub status: StepStatus,
    /// Why it is unfinished.
    pub reason: Option<String>,
    /// When this review first took it up, in milliseconds since the Unix epoch. Others may have had its agent before.
    pub began_ms: u64,
    /// When its status was last set.
    pub updated_ms: u64,
}

/// A review, with its steps and its report.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewDetail {
    /// How it stands.
    #[serde(flatten)]
    pub summary: ReviewSummary,
    /// Its page in Jaeger, if the operator has said where that is.
    pub trace_url: Option<String>,
    /// In the order in which they began.
    pub steps: Vec<ReviewStep>,
    /// What `fleet review --format json` prints, once there is one.
    pub report: Option<Value>,
}

/// Which reviews to sum up.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsefulnessFilter {
    /// Only this team's.
    pub team: Option<String>,
    /// Only those of the repository with this URL or name.
    pub repository: Option<String>,
}

/// What came of one reviewer's findings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReviewerUsefulness {
    /// Its name.
    pub reviewer: String,
    /// The findings that were shown, inline or in a summary.
    pub posted: usize,
    /// Those that were fixed.
    pub fixed: usize,
    /// Those that a person set aside.
    pub dismissed: usize,
    /// What its steps cost, with the verifying of its findings.
    pub cost_usd: f64,
    /// That, for each fixed finding.
    pub cost_per_fixed_usd: Option<f64>,
}

/// What came of the reviews that are kept.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Usefulness {
    /// By name.
    pub reviewers: Vec<ReviewerUsefulness>,
}

/// The answer to a webhook.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The review that covers it, which is stored.
    pub review: Option<String>,
    /// What became of it, for the forge's list of deliveries.
    pub note: String,
}
