//! The agent tree, with each call's time and cost but none of its text.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Agent, Chronicle, Step, Times, What};

/// Agents and their calls.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Timeline {
    /// Each comes before its subagents.
    pub agents: Vec<Lane>,
}

/// One agent's calls.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Lane {
    /// The agent.
    #[serde(flatten)]
    pub agent: Agent,
    /// Its calls of the model and of tools.
    pub calls: Vec<Bar>,
}

/// One call.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Bar {
    /// Its place among the agent's steps.
    pub step: usize,
    /// When.
    #[serde(flatten)]
    pub times: Times,
    /// `model`, `tool`, `subagent`, or `approval` for a call that has not got past that.
    pub kind: &'static str,
    /// The model or the tool.
    pub name: Option<String>,
    /// A model call's price.
    pub cost_usd: Option<f64>,
    /// Whether it failed or was denied.
    pub failed: bool,
}

impl FromIterator<Chronicle> for Timeline {
    fn from_iter<I: IntoIterator<Item = Chronicle>>(chronicles: I) -> Self {
        let lane = |Chronicle { agent, steps, .. }| Lane {
            agent,
            calls: Vec::<Step>::into_iter(steps).enumerate().filter_map(bar).collect(),
        };
        Self { agents: chronicles.into_iter().map(lane).collect() }
    }
}

fn bar((step, Step { times, what }): (usize, Step)) -> Option<Bar> {
    let (kind, name, cost_usd, failed) = match what {
        What::Model(call) => ("model", call.model, call.cost_usd, call.error.is_some()),
        What::Tool(tool) => {
            let kind = match (tool.is_waiting, &tool.subagent) {
                (true, _) => "approval",
                (false, Some(_)) => "subagent",
                (false, None) => "tool",
            };
            (kind, Some(tool.tool), None, tool.result.is_some_and(|result| result != "ok"))
        }
        What::Prompt { .. } | What::Note { .. } | What::End { .. } => return None,
    };
    Some(Bar { step, times, kind, name, cost_usd, failed })
}
