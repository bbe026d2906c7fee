//! The Bash tool, background commands and command hooks.
//!
//! Every call gets a fresh shell. What persists between calls travels in the agent's memory, so it outlasts a
//! crash; background commands do not.

mod background;
mod bash;
mod excerpt;
mod exports;
mod hook;
mod interpreter;
mod jobs;
mod launch;
pub mod limits;
mod log;
mod reply;
mod spare;
mod state;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_process::Environment;
use fleet_tools::Tool;

pub use hook::{HookRun, run_hook};
pub use state::working_folder;

/// Runs commands for any number of agents. Dropping the last clone and tool kills those in the background.
#[derive(Clone)]
pub struct Shell {
    environment: Environment,
    interpreter: interpreter::Interpreter,
    output_dir: Arc<Path>,
    jobs: Arc<jobs::Jobs>,
    spare: Option<Arc<spare::Spare>>,
}

impl Shell {
    /// Commands start with `environment`. Long output goes to `output_dir`, which is created when first needed.
    pub fn new(environment: Environment, output_dir: PathBuf) -> Self {
        let interpreter = interpreter::Interpreter::find(&environment);
        Self {
            environment,
            interpreter,
            output_dir: output_dir.into(),
            jobs: Arc::default(),
            spare: None,
        }
    }

    /// After each command, starts the shell for the next. That suits one agent, as a process is then always waiting.
    #[must_use]
    pub fn with_spare(self) -> Self {
        Self { spare: Some(Arc::default()), ..self }
    }

    /// Bash, BashOutput and KillShell.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![
            Arc::new(bash::Bash(self.clone())),
            Arc::new(background::BashOutput(self.clone())),
            Arc::new(background::KillShell(self.clone())),
        ]
    }
}
