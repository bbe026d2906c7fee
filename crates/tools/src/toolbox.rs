//! A set of tools, found by name.

use std::sync::Arc;

use fleet_protocol::{AgentId, ToolOutput, ToolSpec};
use serde_json::Value;

use crate::editing::{Edit, Write};
use crate::glob::Glob;
use crate::grep::Grep;
use crate::notebook::NotebookEdit;
use crate::read::Read;
use crate::todo::TodoWrite;
use crate::tool::failure;
use crate::{Tool, ToolContext};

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

    /// Adds Write, Edit, NotebookEdit and TodoWrite.
    #[must_use]
    pub fn with_editing(self) -> Self {
        self.with(Arc::new(Write))
            .with(Arc::new(Edit))
            .with(Arc::new(NotebookEdit))
            .with(Arc::new(TodoWrite))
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

    /// Keeps only the tools that `keeps` picks.
    #[must_use]
    pub fn retain(mut self, keeps: impl Fn(&ToolSpec) -> bool) -> Self {
        Arc::make_mut(&mut self.entries).retain(|entry| keeps(&entry.spec));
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
    pub async fn run(&self, name: &str, input: Value, context: &ToolContext) -> ToolOutput {
        match self.find(name) {
            Some(entry) => entry.tool.run(input, context).await,
            None => failure(&format!("There is no tool named `{name}`.")),
        }
    }

    /// Ends whatever this agent's calls left running.
    pub fn release(&self, agent: &AgentId) {
        self.entries.iter().for_each(|entry| entry.tool.release(agent));
    }

    fn find(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.spec.name == name)
    }
}
