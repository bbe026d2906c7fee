//! What people do to a run. Each act is stored together with what it changes, so before that has any effect.

use fleet_protocol::{AgentId, Moment};
use serde::{Deserialize, Serialize};

use super::{Book, Change};
use crate::Target;

/// Something that a token's holder did to a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Act {
    /// When.
    pub at: Moment,
    /// The token's name.
    pub by: String,
    /// What.
    pub deed: Deed,
}

/// What can be done to a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    /// It was sent another prompt.
    Messaged,
    /// It was told to stop.
    Cancelled,
    /// It was taken up again.
    Resumed,
    /// A call that waited for approval got its answer.
    Answered {
        /// The caller.
        agent: String,
        /// The call's id.
        call: String,
        /// Its tool.
        tool: String,
        /// The answer.
        is_allowed: bool,
    },
}

impl Book {
    pub(super) fn note_act(&mut self, run: &str, Target { by, .. }: &Target, deed: Deed) {
        if let Some(by) = by.clone() {
            self.record(Change::Act(AgentId::new(run), Act { at: self.now, by, deed }));
        }
    }

    pub(crate) fn acts(&mut self, run: AgentId) -> Vec<Act> {
        self.acts.get(&run).cloned().unwrap_or_default()
    }

    pub(super) fn acts_as_changes(&self) -> impl Iterator<Item = Change> {
        let acts = self.acts.iter().flat_map(|(run, acts)| acts.iter().map(move |act| (run, act)));
        acts.map(|(run, act)| Change::Act(run.clone(), act.clone()))
    }
}
