//! One agent's steps with their text, a page at a time.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Chronicle, Step, What, clip};

const STEPS_PER_PAGE: usize = 200;
const MAX_TEXT_BYTES: usize = 32_000;

/// A page of an agent's steps.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "AgentSteps")]
pub struct Transcript {
    /// 200 at most. Each text is cut after 32,000 bytes, and then says so. A step changes only until it has ended.
    pub steps: Vec<Step>,
    /// How many the agent has in all.
    pub total: usize,
}

impl Transcript {
    /// The page that starts at step `from`.
    pub fn new(chronicle: Chronicle, from: usize) -> Self {
        let total = chronicle.steps.len();
        let mut steps: Vec<_> =
            chronicle.steps.into_iter().skip(from).take(STEPS_PER_PAGE).collect();
        for step in &mut steps {
            let texts = match &mut step.what {
                What::Prompt { text } | What::Note { text } | What::End { text, .. } => vec![text],
                What::Model(call) => vec![&mut call.text, &mut call.thinking],
                What::Tool(tool) => vec![&mut tool.output],
            };
            texts.into_iter().for_each(|text| clip(text, MAX_TEXT_BYTES));
        }
        Self { steps, total }
    }
}
