//! What every tool implements, and how it reads its input.

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Workspace;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::page::shorten;

/// Something that a model can call.
#[async_trait]
pub trait Tool: Send + Sync {
    /// The tool as the model sees it.
    fn spec(&self) -> ToolSpec;

    /// Runs one call. Dropping the future stops the work.
    async fn run(&self, input: Value, workspace: &Workspace) -> ToolOutput;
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

/// A failed output of bounded size.
pub(crate) fn failure(message: &str) -> ToolOutput {
    ToolOutput::failed(shorten(message, MAX_MESSAGE_BYTES))
}
