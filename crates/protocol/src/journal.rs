//! An agent's journal: its state is a fold over these records.
//!
//! Each record holds the decision that was made, not just its grounds, so that every build folds a journal into the
//! same history.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, AgentSpec, CallError, Effort, Ending, Halt, HookEvent, ModelChoice, Moment, Money,
    Outcome, PermissionUpdate, Prompt, Reply, Ruling, Run, TeamEvent, ToolOutput,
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
    },
    /// Another run took it up.
    Resumed(Arc<Run>),
    /// It was woken in another copy of its workspace than before, or in its first.
    Placed {
        /// Names the copy.
        copy: String,
        /// Where that is.
        folder: PathBuf,
        /// What the model reads with its next request, which this does not bring about.
        notice: Option<String>,
    },
    /// It was given a task.
    Prompted(Prompt),
    /// The API refused the prompt. It leaves the history, where it would spoil every later call.
    PromptWithdrawn,
    /// It became something else, as a resume asked.
    Reconfigured(Arc<AgentSpec>),
    /// Its rights changed.
    Permitted(PermissionUpdate),
    /// It switched models.
    ModelChanged {
        /// The new one.
        model: ModelChoice,
        /// Whether the old one was overloaded, and nobody asked.
        fallback: bool,
    },
    /// These deferred tools joined its others.
    ToolsLoaded(Vec<String>),
    /// A hook had this to tell the model.
    Noticed(String),
    /// It ended without its structured answer, and was reminded with this text.
    Nudged(String),
    /// The hooks of an event in its life are about to run. Those of a tool call are part of that call.
    HookStarted(HookEvent),
    /// They ended.
    HookFinished {
        /// Whether they sent it back to work.
        blocked: bool,
    },
    /// Its next calls ask for a summary of its history.
    CompactionStarted {
        /// Whether the user asked.
        manual: bool,
        /// What the model is told.
        request: String,
        /// About how large the history is.
        tokens: u64,
    },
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
    /// The tool call with this id, whose tool or hooks may have side effects, is about to be judged and run.
    ToolStarted(String),
    /// That call waits for approval, and has had no effects. It is started again if it gets it.
    ToolWaiting(String),
    /// The guards have let a call through that may have effects or has started a subagent.
    ToolCleared {
        /// The call's id.
        call: String,
        /// Their decision.
        ruling: Box<Ruling>,
    },
    /// A tool call got its answer.
    ToolFinished {
        /// The call's id.
        call: String,
        /// The answer.
        output: ToolOutput,
        /// The guards' decision, unless it is stored already or the call never came before them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ruling: Option<Box<Ruling>>,
    },
    /// A subagent is about to start.
    SubagentStarted(Subagent),
    /// A subagent ended.
    SubagentFinished {
        /// Which.
        agent: AgentId,
        /// How.
        outcome: Outcome,
        /// What the model is to be told: a tool result for a foreground subagent, a notice for a background one.
        report: ToolOutput,
        /// Whether it is a teammate that ended only with the run. It keeps its claims, and a later run can recall it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        stays_on_team: bool,
    },
    /// Something happened to it as a member of a team.
    Team(TeamEvent),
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
    /// It is a summary. This text, made from it, takes the place of the history.
    Summary(String),
    /// It is dropped, because the history must shrink first.
    Shrink,
    /// It is dropped, and the agent ends.
    End(Ending),
}

impl Sequel {
    /// Whether the reply joins the history.
    pub fn keeps_reply(&self) -> bool {
        match self {
            Self::Answer | Self::RunTools | Self::Continue(_) | Self::SendBack => true,
            Self::AskAgain { .. } | Self::Summary(_) | Self::Shrink | Self::End(_) => false,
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
    /// The history must shrink first.
    Shrink,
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
    /// What it is for.
    pub errand: Errand,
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
    /// Its name, if it is a teammate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether it was asked to work on a copy of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_isolated: bool,
}

/// What a subagent is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// A task for the definition with this name.
    Task(String),
    /// A web search, with this definition of the API's tool.
    Search(serde_json::Value),
    /// Reading a fetched page, of which these are the facts.
    ReadPage(serde_json::Value),
}
