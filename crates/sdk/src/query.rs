//! One prompt, run to its result on a fleet of its own.

use std::{collections::VecDeque, io, path::PathBuf, time::Instant};

use fleet_budget::{ChoiceError, NoPrice};
use fleet_policy::RuleError;
use fleet_protocol::{AgentId, News, Prompt, WorkspaceSpec};
use fleet_runtime::{Config, Fleet, Interrupter, Order, RunHandle, SetupError, Unavailable};
use fleet_tools::Toolbox;
use uuid::Uuid;

use crate::{Message, Options, projection::Projection};

/// The longest prompt, which is more than any context window holds.
pub const MAX_PROMPT_BYTES: usize = 10 << 20;

/// A run that could not start, or whose cost cannot be read. What goes wrong inside a run is in its result.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// The prompt is blank.
    #[error("the prompt is empty; give the agent something to do")]
    EmptyPrompt,
    /// The prompt is too long.
    #[error("the prompt is larger than {} MiB; put the material in files that the agent can read", MAX_PROMPT_BYTES >> 20)]
    LongPrompt,
    /// The workspace cannot be used.
    #[error("cannot work in {0}: {1}")]
    Workspace(PathBuf, io::Error),
    /// The model or effort cannot be used.
    #[error(transparent)]
    Choice(#[from] ChoiceError),
    /// There is a budget, and the model has no price.
    #[error(transparent)]
    NoPrice(#[from] NoPrice),
    /// A permission rule cannot be read.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// The fleet cannot start.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The ledger cannot be reached.
    #[error(transparent)]
    Ledger(#[from] Unavailable),
}

/// A run in progress. Dropping it kills the run.
pub struct Query {
    fleet: Fleet,
    run: RunHandle,
    projection: Projection,
    ready: VecDeque<Message>,
    started: Instant,
    ended: bool,
}

/// Starts an agent on `prompt`.
pub async fn query(prompt: impl Into<String>, options: Options) -> Result<Query, QueryError> {
    let (started, prompt) = (Instant::now(), prompt.into());
    if prompt.trim().is_empty() {
        return Err(QueryError::EmptyPrompt);
    }
    if prompt.len() > MAX_PROMPT_BYTES {
        return Err(QueryError::LongPrompt);
    }
    let config = options.config.clone().map_or_else(Config::from_env, Ok)?;
    let root = workspace_root(options.cwd.clone().unwrap_or_else(|| ".".into()))?;
    let toolbox = Toolbox::built_in();
    let spec = options.spec(&config, &toolbox, &root)?.into();
    let session = AgentId::new(Uuid::new_v4().to_string());
    let fleet = Fleet::embedded(&config, &format!("{session}.ledger"), toolbox).await?;
    let order = Order {
        agent: session.clone(),
        spec,
        prompt: Prompt::new(prompt),
        workspace: WorkspaceSpec { root, honour_ignore_files: true },
        limit: options.max_budget_usd,
        shared_scopes: Vec::new(),
    };
    let run = fleet.start(order).await?;
    Ok(Query {
        fleet,
        run,
        projection: Projection::new(session),
        ready: VecDeque::new(),
        started,
        ended: false,
    })
}

fn workspace_root(folder: PathBuf) -> Result<PathBuf, QueryError> {
    let root = folder.canonicalize().and_then(|root| match root.to_str() {
        None => Err(io::Error::other("its path is not UTF-8")),
        Some(_) if !root.is_dir() => Err(io::ErrorKind::NotADirectory.into()),
        Some(_) => Ok(root),
    });
    root.map_err(|cause| QueryError::Workspace(folder, cause))
}

impl Query {
    /// The next message. The last is the one [`Body::Result`](crate::Body::Result).
    pub async fn next(&mut self) -> Result<Option<Message>, QueryError> {
        while self.ready.is_empty() && !self.ended {
            match self.run.next().await {
                News::Recorded(agent, record) => {
                    self.ready.extend(self.projection.messages_for(&agent, record))
                }
                News::Ended(outcome) => {
                    self.ended = true;
                    let spend = self.fleet.spend(&self.run.id).await?;
                    self.ready.push_back(self.projection.result(
                        outcome,
                        &spend,
                        self.fleet.catalog(),
                        self.started.elapsed(),
                    ));
                }
                News::ReplyBegan(_) | News::Restarting(..) => {}
            }
        }
        Ok(self.ready.pop_front())
    }

    /// A way to stop the run from elsewhere.
    pub fn interrupter(&self) -> Interrupter {
        self.run.interrupter()
    }
}
