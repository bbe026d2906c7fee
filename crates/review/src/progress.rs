//! News of a review while it runs.

use fleet_protocol::{AgentId, Money};

/// Hears of a review's progress. It must not block.
pub type Watcher<'a> = &'a (dyn Fn(Progress) + Sync);

/// The two rounds of a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Reviewers read the change.
    Reviewing,
    /// Verifiers try to refute the findings.
    Verifying,
}

/// What one step is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// It is at work, on this.
    Working(String),
    /// It reported one more finding.
    Found,
    /// It did its job, or an earlier run of the review had.
    Done {
        /// Whether it was an earlier run.
        reused: bool,
    },
    /// It did not, for this reason.
    Unfinished(String),
}

/// News of a review.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// A round began, with steps of these names.
    Began(Stage, Vec<String>),
    /// News of the step with this index in the current round.
    Step(usize, Activity),
    /// The step with this index has this agent, who works for this reviewer or checks its finding.
    Assigned(usize, AgentId, String),
    /// So much more was spent.
    Spent(Money),
}
