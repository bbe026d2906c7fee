//! What goes into the loop and what comes out.

use std::sync::Arc;

use fleet_budget::{Closing, HoldRequest};
use fleet_protocol::{
    AgentId, AgentSpec, CallError, Halt, HoldId, HookEvent, Mail, Memory, PermissionUpdate, Record,
    Reply, Request, Ruling, Ticket, ToolCall, ToolOutput, ToolSpec,
};
use serde_json::Value;

/// Something that happened outside the loop.
#[derive(Debug)]
pub enum Input {
    /// The agent's actor started, for the first time or after a crash. Always first. The mail is what must hold before
    /// anything is started.
    Woken(Vec<Mail>),
    /// The call of the last [`Effect::Call`] ended.
    CallEnded(CallEnd),
    /// The [`ToolJob`] with this slot ended.
    ToolEnded(usize, ToolEnd, Remarks),
    /// The [`ToolJob`] with this slot, which has run no hook, waits for approval or has got it. It goes on only once the
    /// step is stored.
    ToolWaits(usize, bool),
    /// The guards have decided on the call of the [`ToolJob`] with this slot.
    ToolRuled(usize, Box<Ruling>),
    /// The [`HookJob`] ended, perhaps with a reason to send the agent back to work.
    HookEnded(Option<String>, Remarks),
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
    /// Before it was sent, for a reason that planning it again cures.
    Withdrawn(&'static str),
    /// The budget refused the hold, for this reason.
    Refused(String),
}

/// How a [`ToolJob`] ended.
#[derive(Debug)]
pub enum ToolEnd {
    /// With the call's result.
    Answered(ToolOutput),
    /// With leave for the loop to answer the call, which now has this input. For WebFetch, the page comes too.
    Cleared(Value, Option<ToolOutput>),
}

/// What hooks and approvals said on the side.
#[derive(Debug, Default)]
pub struct Remarks {
    /// For the model.
    pub notices: Vec<String>,
    /// Changes to the session's rights.
    pub updates: Vec<PermissionUpdate>,
    /// Why the agent must stop.
    pub halt: Option<Halt>,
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

/// Work on one tool call.
#[derive(Debug)]
pub struct ToolJob {
    /// Names the job in [`Input::ToolEnded`].
    pub slot: usize,
    /// The call.
    pub call: ToolCall,
    /// The tool.
    pub tool: ToolSpec,
    /// The caller, with its rights and hooks as they are now.
    pub spec: Arc<AgentSpec>,
    /// What is to be done.
    pub stage: ToolStage,
}

/// What a [`ToolJob`] is to do.
#[derive(Debug)]
pub enum ToolStage {
    /// Judge the call, and run it with its hooks.
    Run(Arc<Memory>),
    /// Run the hooks that follow this answer by the loop.
    Finish(ToolOutput),
}

/// The hooks of an event in an agent's life.
#[derive(Debug)]
pub struct HookJob {
    /// The event.
    pub event: HookEvent,
    /// What matchers are tried on.
    pub subject: String,
    /// The event's own fields, for the hooks' input.
    pub fields: Value,
    /// The agent.
    pub spec: Arc<AgentSpec>,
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
    /// Work on a tool call, and report [`Input::ToolEnded`].
    RunTool(Box<ToolJob>),
    /// Run hooks, and report [`Input::HookEnded`].
    RunHooks(HookJob),
    /// Start a subagent, unless it is running.
    StartSubagent(Ticket),
    /// Tell the user something.
    Remark(String),
    /// Send mail.
    Tell(AgentId, Mail),
    /// Kill the running tools and hooks, and give up a call that has not been sent.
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
