//! Names for agents, budget scopes, holds and moments.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            /// Wraps a name.
            pub fn new(name: impl Into<Arc<str>>) -> Self {
                Self(name.into())
            }

            /// The name.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(&self.0)
            }
        }
    };
}

text_id! {
    /// An agent's address, and the name of its journal.
    AgentId
}

text_id! {
    /// Something that spends and may have a limit, such as a run or a review.
    ScopeId
}

impl ScopeId {
    /// Everything that a fleet spends.
    pub fn fleet() -> Self {
        Self::new("fleet")
    }

    /// What a team spends.
    pub fn team(name: &str) -> Self {
        Self::new(format!("team:{name}"))
    }

    /// What is spent on a repository.
    pub fn repository(name: &str) -> Self {
        Self::new(format!("repository:{name}"))
    }

    /// What the session under this root spends, over all its prompts.
    pub fn session(root: &AgentId) -> Self {
        Self::new(format!("run:{root}"))
    }

    /// One prompt, or one resume, of this session.
    #[must_use]
    pub fn part(&self, name: impl fmt::Display) -> Self {
        Self::new(format!("{self}/{name}"))
    }

    /// The team, if this is a team's scope.
    pub fn team_name(&self) -> Option<&str> {
        self.0.strip_prefix("team:")
    }
}

/// An agent in one run. Its ticket and its mail belong to that run alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The run.
    pub run: ScopeId,
    /// The agent.
    pub agent: AgentId,
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.run, self.agent)
    }
}

impl AgentId {
    /// The subagent started at `position` in this agent's journal. A restart arrives at the same name.
    #[must_use]
    pub fn child(&self, position: u64) -> Self {
        Self::new(format!("{self}_{position}"))
    }

    /// Whether [`child`](Self::child) made this name from `parent`.
    pub fn is_child_of(&self, parent: &Self) -> bool {
        self.0.rsplit_once('_').is_some_and(|(start, _)| start == parent.as_str())
    }
}

/// The money set aside for one model call, named by the journal entry that planned the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HoldId {
    /// Who calls.
    pub agent: AgentId,
    /// Where its journal records the plan.
    pub position: u64,
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(pub u64);

impl Moment {
    /// This moment, `millis` later.
    #[must_use]
    pub fn after(self, millis: u64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    /// Milliseconds from `earlier` to this moment, or none if the clock went back.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}
