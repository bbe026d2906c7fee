//! An agent, and the things that it did.

use std::ops::RangeInclusive;

use fleet_protocol::{AgentId, Ending, Halt, Money};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// One agent's journal, folded.
#[derive(Debug, Default)]
pub struct Chronicle {
    /// The agent.
    pub agent: Agent,
    /// What it did, in the order of their starts.
    pub steps: Vec<Step>,
    pub(crate) children: Vec<Child>,
}

impl Chronicle {
    /// Blanks the steps that began at other times, so that the rest keep their places, and says whether any call is left.
    pub fn keep_within(&mut self, millis: RangeInclusive<u64>) -> bool {
        let mut costs = Vec::new();
        for Step { times, what } in &mut self.steps {
            match what {
                _ if !millis.contains(&times.at_ms) => *what = What::Note { text: String::new() },
                What::Model(call) => costs.push(call.cost),
                _ => {}
            }
        }
        self.agent.started_ms = self.agent.started_ms.max(*millis.start());
        self.agent.cost_usd = costs.iter().copied().sum::<Money>().dollars();
        !costs.is_empty()
    }
}

/// What a parent's journal says of a subagent.
#[derive(Debug)]
pub(crate) struct Child {
    pub(crate) id: AgentId,
    pub(crate) name: String,
    /// The step of the call that started it.
    pub(crate) step: Option<usize>,
    pub(crate) asked_ms: u64,
    pub(crate) ending: Option<Ending>,
}

/// Where an agent stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AgentStatus")]
pub enum Standing {
    /// It has no journal yet.
    #[default]
    Queued,
    /// Its journal has no end.
    Running,
    /// It gave its answer.
    Completed,
    /// It was halted, and could go on.
    Stopped,
    /// It ended without an answer.
    Failed,
    /// Its journal cannot be read.
    Unreadable,
}

impl From<&Ending> for Standing {
    fn from(ending: &Ending) -> Self {
        match ending {
            Ending::Completed | Ending::Halted(Halt::ByHook(_)) => Self::Completed,
            Ending::Halted(_) => Self::Stopped,
            Ending::MaxTurns(_) | Ending::NoStructuredOutput | Ending::Failed(..) => Self::Failed,
        }
    }
}

/// An agent, from outside.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Agent {
    /// Its id.
    pub id: String,
    /// The agent that started it.
    pub parent: Option<String>,
    /// What its parent called it.
    pub name: Option<String>,
    /// The name of its definition.
    pub kind: Option<String>,
    /// The model that it started with.
    pub model: String,
    /// Where it stands.
    pub status: Standing,
    /// Why, if it did not simply give its answer.
    pub reason: Option<String>,
    /// When it started, in milliseconds since the Unix epoch.
    pub started_ms: u64,
    /// When its journal last grew.
    pub updated_ms: u64,
    /// What its own replies cost. Calls in flight, and those whose usage never arrived, are not counted.
    pub cost_usd: f64,
}

impl Agent {
    pub(crate) fn end(&mut self, ending: &Ending) {
        self.status = ending.into();
        self.reason = (*ending != Ending::Completed).then(|| ending.to_string());
    }
}

/// When a step took place.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Times {
    /// When it started, in milliseconds since the Unix epoch.
    pub at_ms: u64,
    /// For how long it first waited: for budget, a free slot, a retry or approval.
    pub waited_ms: u64,
    /// When it ended, if it has.
    pub ended_ms: Option<u64>,
}

/// One thing that an agent did, or that happened to it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "AgentStep")]
pub struct Step {
    /// When.
    #[serde(flatten)]
    pub times: Times,
    /// What.
    #[serde(flatten)]
    pub what: What,
}

/// The kinds of [`Step`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum What {
    /// It was given a task.
    Prompt {
        /// The task.
        text: String,
    },
    /// It called the model.
    Model(ModelCall),
    /// The model called a tool.
    Tool(Box<ToolUse>),
    /// It was told something, or changed.
    Note {
        /// What.
        text: String,
    },
    /// It ended, until its next prompt.
    End {
        /// How.
        status: Standing,
        /// The same, in words.
        text: String,
    },
}

/// A call of the model.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ModelCall {
    /// The model that answered.
    pub model: Option<String>,
    /// The price, if the usage arrived.
    pub cost_usd: Option<f64>,
    /// The same, or zero, for sums that come out exact.
    #[serde(skip)]
    pub(crate) cost: Money,
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The part of it that the cache gave.
    pub cached_tokens: u64,
    /// Output, thinking included.
    pub output_tokens: u64,
    /// Its thinking.
    pub thinking: String,
    /// Its prose.
    pub text: String,
    /// Why it gave no reply.
    pub error: Option<String>,
}

/// A call of a tool.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ToolUse {
    /// The call's id.
    pub call: String,
    /// The tool.
    pub tool: String,
    /// The model's input.
    pub input: Value,
    /// The input that a hook or the approver put in its place.
    pub rewritten_input: Option<Value>,
    /// `allowed` or `denied`. Null if the guards have not decided. A call that only reads has it once it has ended.
    pub decision: Option<&'static str>,
    /// `rules`, `hook` or `approver`.
    pub decided_by: Option<String>,
    /// Why it was decided so, or why it was not decided.
    pub reason: Option<String>,
    /// `ok`, `failed`, `denied` or `stopped` part-way, once it has ended.
    pub result: Option<&'static str>,
    /// Whether it waits for approval, or did until it ended.
    pub is_waiting: bool,
    /// What the model was told.
    pub output: String,
    /// The subagent that it started.
    pub subagent: Option<String>,
}

/// Cuts a text after `most` bytes, and says so.
pub(crate) fn clip(text: &mut String, most: usize) {
    let (end, whole) = (text.floor_char_boundary(most), text.len());
    if end < whole {
        text.truncate(end);
        text.push_str(&format!("… ({} more bytes)", whole - end));
    }
}

#[test]
fn a_stretch_of_time_has_only_its_own_calls_and_their_cost() {
    let call = |at_ms| Step {
        times: Times { at_ms, waited_ms: 0, ended_ms: None },
        what: What::Model(ModelCall { cost: Money::from_cents(at_ms * 5), ..ModelCall::default() }),
    };
    let mut chronicle = Chronicle { steps: [1, 2, 4, 8].map(call).into(), ..Chronicle::default() };
    assert!(chronicle.keep_within(2..=4));
    assert_eq!(
        (chronicle.agent.cost_usd, chronicle.agent.started_ms, chronicle.steps.len()),
        (0.3, 2, 4)
    );
    assert!(!chronicle.keep_within(5..=9));
}
