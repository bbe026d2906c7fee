//! The Bash tool.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use fleet_process::Ending;
use fleet_protocol::{AgentId, ToolOutput, ToolSpec};
use fleet_tools::{Tool, ToolContext, parse_input};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::launch::{Launch, Recipe};
use crate::limits::{DEFAULT_TIMEOUT_MS, MAX_COMMAND_BYTES};
use crate::log::Log;
use crate::state::{Report, State};
use crate::{Shell, excerpt, reply, store};

pub(crate) struct Bash(pub(crate) Shell);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    command: String,
    timeout: Option<u64>,
    #[serde(rename = "description")]
    _description: Option<String>,
    run_in_background: Option<bool>,
}

#[async_trait]
impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Bash".into(),
            description: "Runs a bash command, with no terminal or stdin, and returns stdout and stderr \
                together. The working folder and exported variables carry over to later calls. Long \
                output is cut in the middle. Processes left running are killed, so use run_in_background, \
                not `&`, for servers and long jobs. Prefer the file tools for reading, searching and editing."
                .into(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "command": { "type": "string" },
                    "timeout": {
                        "type": "integer",
                        "description": "Milliseconds until it is killed. Default 120000, at most 600000"
                    },
                    "description": { "type": "string", "description": "What it does, in a few words" },
                    "run_in_background": {
                        "type": "boolean",
                        "description": "Return an id for BashOutput at once. No timeout applies"
                    }
                },
                "required": ["command"]
            }),
            read_only: false,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        self.call(input, context).await.unwrap_or_else(ToolOutput::failed)
    }

    fn release(&self, agent: &AgentId) {
        self.0.jobs.release(agent);
    }
}

impl Bash {
    async fn call(&self, input: Value, context: &ToolContext) -> Result<ToolOutput, String> {
        let input: Input = parse_input(input).map_err(|failure| failure.text)?;
        check_command(&input.command)?;
        let timeout = match input.run_in_background {
            Some(true) => None,
            _ => Some(reply::duration("timeout", input.timeout.unwrap_or(DEFAULT_TIMEOUT_MS), 1)?),
        };
        let root = context.workspace.root();
        let earlier = State::recall(&context.memory);
        let mut state = earlier.clone();
        let mut notes = Vec::new();
        // Looking up `.` inside it also fails for a folder that cannot be entered.
        if let Some(folder) = state.folder.take_if(|folder| !folder.join(".").is_dir()) {
            let shown: String = folder.to_string_lossy().chars().take(150).collect();
            notes.push(format!(
                "The folder {shown} has gone, so this started in the workspace root."
            ));
        }

        let launch = self.launch(&input.command, self.recipe(&state, root)).await?;
        let id = store::new_id();
        let log = Log::new(store::path_for(&self.0.output_dir, &id));
        let mut output = match timeout {
            None => {
                let started = format!("Started in the background with the id {id}.");
                let data = reply::data(&log, Some(&id));
                self.0.jobs.start(&context.agent, id, launch, log)?;
                ToolOutput::ok(reply::compose(None, &started, notes)).with_data(data)
            }
            Some(timeout) => {
                let (sender, receiver) = watch::channel(log);
                let report = launch.run(&sender, tokio::time::sleep(timeout)).await;
                let log = receiver.borrow().clone();
                if let (Some(Ok(Ending::Exited { .. })), Some(report)) =
                    (&log.ending, Report::parse(&report))
                {
                    notes.extend(state.update(&report, root, &self.0.environment));
                }
                let excerpt = excerpt::both_ends(&log, &id, 0).await;
                if excerpt.is_cut {
                    self.0.jobs.keep(&context.agent, id, receiver);
                }
                foreground_reply(&log, &excerpt.text, timeout, notes)
            }
        };
        output.remember = state.changes_since(&earlier);
        if let Some(spare) = &self.0.spare {
            spare.prepare(self.recipe(&state, root));
        }
        Ok(output)
    }

    fn recipe(&self, state: &State, root: &Path) -> Recipe {
        Recipe {
            interpreter: self.0.interpreter.clone(),
            folder: state.folder.as_deref().unwrap_or(root).to_owned(),
            environment: state.environment(&self.0.environment),
        }
    }

    async fn launch(&self, command: &str, recipe: Recipe) -> Result<Launch, String> {
        let waiting = match &self.0.spare {
            Some(spare) => spare.take(&recipe).await,
            None => None,
        };
        let shell = waiting.map_or_else(|| recipe.spawn(), Ok).map_err(|error| {
            format!("Cannot start a shell in {}: {error}", recipe.folder.display())
        })?;
        Ok(Launch::new(shell, command))
    }
}

fn check_command(command: &str) -> Result<(), String> {
    let fault = if command.trim().is_empty() {
        "it is empty".to_owned()
    } else if command.contains('\0') {
        "it holds a NUL character".to_owned()
    } else if command.len() > MAX_COMMAND_BYTES {
        format!("it is over {MAX_COMMAND_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(format!("Invalid parameter `command`: {fault}."))
}

fn foreground_reply(
    log: &Log,
    text: &str,
    timeout: Duration,
    mut notes: Vec<String>,
) -> ToolOutput {
    notes.extend(reply::leftovers_note(log));
    let failure = match log.ending {
        Some(Ok(Ending::Exited { status, .. })) if status.success() => None,
        Some(Ok(Ending::Stopped)) => Some(format!(
            "Command timed out after {} ms and was killed. Give it a longer timeout, or run_in_background.",
            timeout.as_millis()
        )),
        _ => Some(reply::status_line(log)),
    };
    let output = match failure {
        None => ToolOutput::ok(reply::compose(None, text, notes)),
        Some(_) => ToolOutput::failed(reply::compose(failure, text, notes)),
    };
    output.with_data(reply::data(log, None))
}
