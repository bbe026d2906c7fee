//! What goes into the loop and what comes out.

use fleet_budget::{Closing, HoldRequest};
use fleet_protocol::{
    AgentId, CallError, HoldId, Mail, Record, Reply, Request, Ticket, ToolCall, ToolOutput,
};

/// Something that happened outside the loop.
#[derive(Debug)]
pub enum Input {
    /// The agent's actor started, for the first time or after a crash. Always first.
    Woken,
    /// The call of the last [`Effect::Call`] ended.
    CallEnded(CallEnd),
    /// The tool of the [`Effect::RunTool`] with this slot answered.
    ToolEnded(usize, ToolOutput),
    /// Mail arrived.
    Mail(Mail),
}

/// How a planned call ended.
#[derive(Debug)]
pub enum CallEnd {
    /// With a whole reply.
    Replied {
        /// The reply.
        reply: Reply,
        /// The `max_tokens` that the budget granted.
        max_tokens: u64,
        /// How long the API took.
        duration_ms: u64,
    },
    /// Without one.
    Failed(CallError),
    /// The budget refused the hold, for this reason.
    Refused(String),
}

/// A model call, to be held for and then sent.
#[derive(Debug)]
pub struct Call {
    /// How long to wait first.
    pub delay_ms: u64,
    /// The hold to ask for.
    pub hold: HoldRequest,
    /// What to send once it is granted.
    pub request: Request,
}

/// Work for the caller, to be started in order.
#[derive(Debug)]
pub enum Effect {
    /// Make a call, and report [`Input::CallEnded`] whatever happens.
    Call(Call),
    /// End a hold. It must be in the ledger before the next effect starts.
    Close(HoldId, Closing),
    /// Keep every agent from calling this model for so many milliseconds.
    Pause(String, u64),
    /// Run a tool, and report [`Input::ToolEnded`] with this slot.
    RunTool(usize, ToolCall),
    /// Start a subagent, unless it is running.
    StartSubagent(Ticket),
    /// Send mail.
    Tell(AgentId, Mail),
    /// Kill the running tools, and give up a call that has not been sent.
    StopWork {
        /// Whether to drop a call that has been sent, too.
        cut_stream: bool,
    },
}

/// What one input led to.
#[derive(Debug, Default)]
pub struct Step {
    /// To be appended to the journal first.
    pub records: Vec<Record>,
    /// To be carried out afterwards.
    pub effects: Vec<Effect>,
}
