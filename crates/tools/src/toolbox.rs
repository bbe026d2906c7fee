//! A set of tools, found by name.

use std::sync::Arc;

use fleet_protocol::{ToolOutput, ToolSpec};
use serde_json::Value;

use crate::glob::Glob;
use crate::grep::Grep;
use crate::read::Read;
use crate::tool::failure;
use crate::{Tool, Workspace};

/// The tools that an agent can call. Cheap to clone.
#[derive(Clone, Default)]
pub struct Toolbox {
    entries: Arc<Vec<Entry>>,
}

#[derive(Clone)]
struct Entry {
    spec: ToolSpec,
    tool: Arc<dyn Tool>,
}

impl Toolbox {
    /// Read, Glob and Grep.
    pub fn built_in() -> Self {
        Self::default().with(Arc::new(Read)).with(Arc::new(Glob)).with(Arc::new(Grep))
    }

    /// Adds a tool, which takes the place of any with the same name.
    #[must_use]
    pub fn with(mut self, tool: Arc<dyn Tool>) -> Self {
        let added = Entry { spec: tool.spec(), tool };
        let entries = Arc::make_mut(&mut self.entries);
        match entries.iter_mut().find(|entry| entry.spec.name == added.spec.name) {
            Some(entry) => *entry = added,
            None => entries.push(added),
        }
        self
    }

    /// The spec of the tool with this name.
    pub fn spec(&self, name: &str) -> Option<ToolSpec> {
        self.find(name).map(|entry| entry.spec.clone())
    }

    /// Every tool's spec, in the order added.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.entries.iter().map(|entry| entry.spec.clone()).collect()
    }

    /// Runs the tool with this name. An unknown name gives a failed output.
    pub async fn run(&self, name: &str, input: Value, workspace: &Workspace) -> ToolOutput {
        match self.find(name) {
            Some(entry) => entry.tool.run(input, workspace).await,
            None => failure(&format!("There is no tool named `{name}`.")),
        }
    }

    fn find(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.spec.name == name)
    }
}
