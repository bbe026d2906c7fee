//! What every tool implements, and how it reads its input.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_protocol::{AgentId, Memory, ToolOutput, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Workspace;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::page::shorten;

/// Who calls a tool, and where.
#[derive(Clone)]
pub struct ToolContext {
    /// The caller.
    pub agent: AgentId,
    /// The files that this call may reach.
    pub workspace: Workspace,
    /// What the caller's earlier calls asked to remember.
    pub memory: Arc<Memory>,
}

impl ToolContext {
    /// A context for calls that belong to no agent.
    pub fn bare(workspace: Workspace) -> Self {
        Self { agent: AgentId::new(""), workspace, memory: Arc::default() }
    }
}

/// Something that a model can call.
#[async_trait]
pub trait Tool: Send + Sync {
    /// The tool as the model sees it.
    fn spec(&self) -> ToolSpec;

    /// Runs one call. Dropping the future stops the work.
    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput;

    /// Ends whatever this agent's calls left running.
    fn release(&self, _agent: &AgentId) {}
}

/// Reads a call's input, or gives a failed output that names the parameter at fault.
///
/// Unknown parameters are refused when `T` has `#[serde(deny_unknown_fields)]`.
pub fn parse_input<T: DeserializeOwned>(input: Value) -> Result<T, ToolOutput> {
    // serde would also fill a struct from an array, by position.
    if !input.is_object() {
        return Err(failure("Invalid input: expected an object of named parameters."));
    }
    serde_path_to_error::deserialize(input).map_err(|error| match error.path().iter().next() {
        Some(_) => failure(&format!("Invalid parameter `{}`: {}", error.path(), error.inner())),
        None => failure(&format!("Invalid input: {}", error.inner())),
    })
}

/// The schema of an object with these properties. `parse_input` refuses others, so no bytes go on saying so.
pub(crate) fn object_schema(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// A failed output of bounded size.
pub(crate) fn failure(message: &str) -> ToolOutput {
    ToolOutput::failed(shorten(message, MAX_MESSAGE_BYTES))
}
