//! An agent's journal: its state is a fold over these records.
//!
//! Each record holds the decision that was made, not just its grounds, so that every build folds a journal into the
//! same history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, AgentSpec, CallError, Effort, Ending, Halt, Moment, Money, Outcome, Prompt, Reply,
    Run, ToolOutput,
};

/// A stored format's name and version, which head every journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// What the journal holds.
    pub name: &'static str,
    /// Raised by any change that an older build would misread.
    pub version: u32,
}

/// The format of [`Record`]s.
pub const AGENT_JOURNAL: Format = Format { name: "fleet-agent", version: 1 };

/// One line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// When it was written.
    pub at: Moment,
    /// What happened.
    pub event: Event,
}

/// Something that happened to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// It came into being. Always first.
    Started {
        /// What it is.
        spec: Arc<AgentSpec>,
        /// The run that pays.
        run: Arc<Run>,
        /// Its task.
        prompt: Prompt,
    },
    /// Another run took up its unfinished work.
    Resumed(Arc<Run>),
    /// It is about to ask for a hold and call the model. This record's position names the hold.
    CallPlanned,
    /// The planned call gave a reply.
    Replied {
        /// The reply.
        reply: Reply,
        /// Its price, if it came with usage.
        cost: Option<Money>,
        /// How long it took.
        duration_ms: u64,
        /// What the loop made of it.
        sequel: Sequel,
    },
    /// The planned call gave no reply.
    CallFailed {
        /// Why not.
        error: CallError,
        /// What the loop made of it.
        recourse: Recourse,
    },
    /// The tool call with this id, which may have side effects, is about to run.
    ToolStarted(String),
    /// A tool call got its answer.
    ToolFinished {
        /// The call's id.
        call: String,
        /// The answer.
        output: ToolOutput,
    },
    /// A subagent is about to start.
    SubagentStarted(Subagent),
    /// A subagent ended.
    SubagentFinished {
        /// Which.
        agent: AgentId,
        /// How.
        outcome: Outcome,
        /// What the model is told: the tool result for a foreground subagent, a notice for a background one.
        report: ToolOutput,
    },
    /// It was told to stop, and starts nothing more.
    Halted(Halt),
    /// It ended, after all its subagents.
    Finished(Outcome),
}

/// What follows a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sequel {
    /// It is the answer.
    Answer,
    /// Its tool calls run.
    RunTools,
    /// It was cut short, and stays. Its whole tool calls run; this text answers the cut one or asks for the rest.
    Continue(String),
    /// It stays, and goes back unchanged for the API to carry on.
    SendBack,
    /// It is dropped and asked for again.
    AskAgain {
        /// The fewest output tokens worth holding, if a reduced limit cut it.
        at_least: Option<u64>,
    },
    /// It is dropped, and the agent ends.
    End(Ending),
}

impl Sequel {
    /// Whether the reply joins the history.
    pub fn keeps_reply(&self) -> bool {
        match self {
            Self::Answer | Self::RunTools | Self::Continue(_) | Self::SendBack => true,
            Self::AskAgain { .. } | Self::End(_) => false,
        }
    }
}

/// What follows a failed call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recourse {
    /// Try again later.
    Retry {
        /// How many calls in a row have failed.
        attempt: u32,
        /// How long to wait.
        delay_ms: u64,
    },
    /// A halt or a crash ended it, not the API. The call is made again if the agent goes on.
    Replan,
    /// The agent ends.
    End(Ending),
}

/// A subagent, as its parent asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subagent {
    /// Its address.
    pub agent: AgentId,
    /// The tool call that asked for it.
    pub call: String,
    /// The name of its definition.
    pub kind: String,
    /// A few words for people.
    pub description: String,
    /// Its task.
    pub prompt: String,
    /// The model asked for.
    pub model: Option<String>,
    /// The effort asked for.
    pub effort: Option<Effort>,
    /// Whether its parent carries on meanwhile.
    pub background: bool,
}
