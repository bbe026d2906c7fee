//! What the program that hosts a fleet gives its agents. None of it can be journalled.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use fleet_process::Environment;
use fleet_protocol::{AgentId, PermissionUpdate};
use fleet_sandbox::Sandboxes;
use fleet_tools::Toolbox;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::Keeper;

/// A hook in the host program. It takes and gives the same JSON as a command hook.
pub type HookCallback =
    Arc<dyn Fn(Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

/// Decides the calls that need approval.
pub type Approver = Arc<dyn Fn(ApprovalRequest) -> BoxFuture<'static, Approval> + Send + Sync>;

/// A tool call that needs approval.
#[derive(Clone, Debug)]
pub struct ApprovalRequest {
    /// The tool.
    pub tool_name: String,
    /// Its input.
    pub input: Value,
    /// The call's id.
    pub tool_use_id: String,
    /// The caller, if it is a subagent.
    pub agent_id: Option<AgentId>,
    /// Why it needs approval.
    pub reason: String,
    /// Allow rules that would cover it.
    pub suggested_rules: Vec<String>,
}

/// The answer to an [`ApprovalRequest`].
#[derive(Clone, Debug)]
pub enum Approval {
    /// It may run.
    Allow {
        /// The input to run it with instead. The deny rules judge it again.
        updated_input: Option<Value>,
        /// Changes to the session's rights.
        updated_permissions: Vec<PermissionUpdate>,
    },
    /// It may not.
    Deny {
        /// What the model is told.
        message: String,
        /// Whether the whole run stops too.
        interrupt: bool,
    },
}

impl Approval {
    /// It may run as it is.
    pub fn allow() -> Self {
        Self::Allow { updated_input: None, updated_permissions: Vec::new() }
    }

    /// It may not run, and the agent carries on.
    pub fn deny(message: impl Into<String>) -> Self {
        Self::Deny { message: message.into(), interrupt: false }
    }
}

/// What the program that hosts a fleet gives its agents.
#[derive(Clone)]
pub struct Host {
    /// Every tool that an agent here may be offered.
    pub toolbox: Toolbox,
    /// Hook callbacks, by name.
    pub callbacks: HashMap<String, HookCallback>,
    /// Without one, a call that needs approval is denied.
    pub approver: Option<Approver>,
    /// What command hooks run in.
    pub environment: Environment,
    /// What `~` means in rules.
    pub home: Option<PathBuf>,
    /// The session's journal, which hooks are told of.
    pub transcript: PathBuf,
    /// Whether the file tools stay in the workspace whatever is approved, as whoever approves does not own this machine.
    pub is_confined: bool,
    /// Stores the workspace's changes, if its agents may have to go on elsewhere.
    pub keeper: Option<Arc<dyn Keeper>>,
    /// Without these, an agent that must have a container does not start.
    pub sandboxes: Option<Arc<Sandboxes>>,
}

impl From<Toolbox> for Host {
    fn from(toolbox: Toolbox) -> Self {
        let (callbacks, environment) = (HashMap::new(), Environment::new([]));
        Self {
            toolbox,
            callbacks,
            approver: None,
            environment,
            home: None,
            transcript: PathBuf::new(),
            is_confined: false,
            keeper: None,
            sandboxes: None,
        }
    }
}
