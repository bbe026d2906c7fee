//! The work to measure. To add a scenario, add it to [`all`].

use fleet_testkit::Reply;
use serde_json::{Value, json};

use crate::workspace::{self, Workspace};

/// The model's last word in every scenario.
pub(crate) const ANSWER: &str = "Every function adds up weights.";

/// A prompt, the tool calls that the model makes one turn at a time, and then [`ANSWER`].
#[derive(Clone)]
pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    /// The CLI must take at least this many times Fleet's CPU.
    pub(crate) target: u64,
    pub(crate) prompt: &'static str,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) tool: &'static str,
    pub(crate) input: Value,
    /// Text that the result has only if the tool did its work.
    pub(crate) evidence: String,
}

pub(crate) fn all(workspace: &Workspace) -> Vec<Scenario> {
    vec![
        Scenario {
            name: "One turn",
            target: 15,
            prompt: "Say in one line what this code does.",
            steps: Vec::new(),
        },
        Scenario {
            name: "30 turns of Read and Grep",
            target: 10,
            prompt: "Read the code, then say in one line what it does.",
            // Each turn has a module of its own, so no result can come from a cache.
            steps: (0..30)
                .map(|turn| if turn % 2 == 0 { read(workspace, turn) } else { grep(turn) })
                .collect(),
        },
    ]
}

impl Scenario {
    pub(crate) fn reply(&self, turn: usize) -> Reply {
        match self.steps.get(turn) {
            Some(step) => {
                Reply::text("I will look further.").and_tool(step.tool, step.input.clone())
            }
            None => Reply::text(ANSWER),
        }
    }
}

fn read(workspace: &Workspace, module: usize) -> Step {
    let input = json!({"file_path": workspace.path_of(module).to_string_lossy()});
    Step { tool: "Read", input, evidence: workspace::last_function(module) }
}

fn grep(module: usize) -> Step {
    let input = json!({"pattern": format!(r"fn {}\d+", workspace::function_prefix(module)), "output_mode": "content"});
    Step { tool: "Grep", input, evidence: workspace::last_function(module) }
}
