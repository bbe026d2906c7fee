//! The BashOutput and KillShell tools.

use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use fleet_protocol::{AgentId, ToolOutput, ToolSpec};
use fleet_tools::{Tool, ToolContext, parse_input};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Shell, excerpt, reply};

/// Far above the time that stopping takes.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct BashOutput(pub(crate) Shell);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OutputInput {
    bash_id: String,
    wait: Option<u64>,
    offset: Option<u64>,
}

#[async_trait]
impl Tool for BashOutput {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "BashOutput".into(),
            description:
                "Returns a background command's status and new output, or pages through output \
                that was cut."
                    .into(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "bash_id": { "type": "string" },
                    "wait": {
                        "type": "integer",
                        "description": "Milliseconds to wait for it to end, at most 600000"
                    },
                    "offset": { "type": "integer", "description": "Read from this byte" }
                },
                "required": ["bash_id"]
            }),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        self.call(input, &context.agent).await.unwrap_or_else(ToolOutput::failed)
    }

    fn release(&self, agent: &AgentId) {
        self.0.jobs.release(agent);
    }
}

impl BashOutput {
    async fn call(&self, input: Value, agent: &AgentId) -> Result<ToolOutput, String> {
        let input: OutputInput = parse_input(input).map_err(|failure| failure.text)?;
        let wait = reply::duration("wait", input.wait.unwrap_or(0), 0)?;
        let job = self.0.jobs.find(agent, &input.bash_id)?;
        let mut log = job.log_within(wait).await;
        log.hold_back_partial_character();
        let text = match input.offset {
            Some(offset) => excerpt::page(&log, offset).await,
            None => {
                let seen = job.seen.fetch_max(log.total, Ordering::Relaxed);
                excerpt::both_ends(&log, &job.id, seen).await.text
            }
        };
        let text =
            reply::compose(Some(reply::status_line(&log)), &text, reply::leftovers_note(&log));
        Ok(ToolOutput::ok(text).with_data(reply::data(&log, Some(&job.id))))
    }
}

pub(crate) struct KillShell(pub(crate) Shell);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KillInput {
    shell_id: String,
}

#[async_trait]
impl Tool for KillShell {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "KillShell".into(),
            description: "Stops a background command and all that it started.".into(),
            input_schema: json!({
                "type": "object",
                "properties": { "shell_id": { "type": "string" } },
                "required": ["shell_id"]
            }),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        self.call(input, &context.agent).await.unwrap_or_else(ToolOutput::failed)
    }

    fn release(&self, agent: &AgentId) {
        self.0.jobs.release(agent);
    }
}

impl KillShell {
    async fn call(&self, input: Value, agent: &AgentId) -> Result<ToolOutput, String> {
        let input: KillInput = parse_input(input).map_err(|failure| failure.text)?;
        let job = self.0.jobs.find(agent, &input.shell_id)?;
        let was_running = job.is_running();
        job.stop.cancel();
        let log = job.log_within(STOP_TIMEOUT).await;
        let output = match (was_running, &log.ending) {
            (_, None) => {
                ToolOutput::failed(format!("{} was told to stop, but has not yet.", job.id))
            }
            (true, _) => {
                ToolOutput::ok(format!("Stopped {}. BashOutput still has its output.", job.id))
            }
            (false, _) => ToolOutput::ok(format!(
                "{} had already ended. {}.",
                job.id,
                reply::status_line(&log)
            )),
        };
        Ok(output.with_data(reply::data(&log, Some(&job.id))))
    }
}
