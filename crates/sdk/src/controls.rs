//! Steering a session while it runs. Nothing here waits for the session, so a callback may use it too.

use std::{collections::VecDeque, sync::Arc};

use fleet_protocol::{AgentId, AgentSpec, Halt, Mail, PermissionMode, PermissionUpdate};
use fleet_runtime::Mailer;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{Error, UserPrompt, models::Models};

/// The most prompts that may wait their turn.
const MAX_QUEUED_PROMPTS: usize = 1_000;

/// What a session has, fixed when it connects.
#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    /// Its id.
    pub session_id: String,
    /// The name, description and argument hint of each slash command.
    pub commands: Vec<(String, String, String)>,
    /// The name and description of each subagent.
    pub agents: Vec<(String, String)>,
    /// Each alias for a model, with the model's id.
    pub models: Vec<(String, String)>,
    /// The name of each skill.
    pub skills: Vec<String>,
    /// Its MCP servers.
    pub mcp_servers: Vec<McpStatus>,
}

/// One MCP server.
#[derive(Clone, Debug, Serialize)]
pub struct McpStatus {
    /// Its name.
    pub name: String,
    /// `connected` or `failed`.
    pub status: &'static str,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its tools.
    #[serde(skip)]
    pub tools: Vec<String>,
}

/// How full the root agent's context is, as of its last reply.
#[derive(Clone, Debug, PartialEq)]
pub struct ContextUsage {
    /// The model.
    pub model: String,
    /// Tokens in the history.
    pub total_tokens: u64,
    /// The model's window.
    pub max_tokens: u64,
    /// The size at which the history is summarised.
    pub compact_at: Option<u64>,
}

/// A prompt that waits its turn.
pub(crate) struct Queued {
    pub(crate) prompt: UserPrompt,
    /// Whether it is one text that must not be read as a command.
    pub(crate) is_verbatim: bool,
    pub(crate) interrupt: CancellationToken,
}

pub(crate) struct Live {
    /// What the next prompt's agent will be.
    pub(crate) spec: AgentSpec,
    /// Changes that the running agent has not confirmed. They win over those that it has.
    pub(crate) unconfirmed: Vec<PermissionUpdate>,
    /// Mail that came while a run was starting, before its agent had a mailbox.
    pub(crate) outbox: Vec<Mail>,
    pub(crate) queue: VecDeque<Queued>,
    /// A change of mode between prompts, which no journal will tell of.
    pub(crate) untold_mode: Option<PermissionMode>,
    pub(crate) current: Option<CancellationToken>,
    pub(crate) is_finishing: bool,
    pub(crate) context_tokens: u64,
}

struct Shared {
    live: Mutex<Live>,
    changed: Notify,
    info: SessionInfo,
    models: Models,
    first_model: String,
    mailer: Mailer,
}

/// Steers a session.
#[derive(Clone)]
pub struct Controls(Arc<Shared>);

impl Controls {
    pub(crate) fn new(spec: AgentSpec, info: SessionInfo, models: Models, mailer: Mailer) -> Self {
        let first_model = spec.model.id.clone();
        let (unconfirmed, outbox, queue) = (Vec::new(), Vec::new(), VecDeque::new());
        let live = Live {
            spec,
            unconfirmed,
            outbox,
            queue,
            untold_mode: None,
            current: None,
            is_finishing: false,
            context_tokens: 0,
        };
        Self(Arc::new(Shared {
            live: live.into(),
            changed: Notify::new(),
            info,
            models,
            first_model,
            mailer,
        }))
    }

    pub(crate) fn live(&self) -> MutexGuard<'_, Live> {
        self.0.live.lock()
    }

    /// Waits until the queue or the outbox may have grown.
    pub(crate) async fn changed(&self) {
        self.0.changed.notified().await;
    }

    /// What the session has.
    pub fn info(&self) -> &SessionInfo {
        &self.0.info
    }

    /// Queues a prompt. It starts when those before it have their results.
    pub fn send(&self, prompt: impl Into<UserPrompt>) -> Result<(), Error> {
        self.queue(prompt.into(), false)
    }

    /// Queues a text that is never taken for a slash command, such as one that someone else wrote.
    pub fn send_verbatim(&self, text: &str) -> Result<(), Error> {
        self.queue(text.into(), true)
    }

    fn queue(&self, prompt: UserPrompt, is_verbatim: bool) -> Result<(), Error> {
        let (prompt, mut live) = (prompt.checked()?, self.live());
        if live.is_finishing {
            return Err(Error::Closed);
        }
        if live.queue.len() >= MAX_QUEUED_PROMPTS {
            return Err(Error::Option(format!("{MAX_QUEUED_PROMPTS} prompts are already waiting")));
        }
        live.queue.push_back(Queued { prompt, is_verbatim, interrupt: CancellationToken::new() });
        self.0.changed.notify_one();
        Ok(())
    }

    /// Says that no more prompts will come. The messages end after the last result.
    pub fn finish(&self) {
        self.live().is_finishing = true;
        self.0.changed.notify_one();
    }

    /// Stops the oldest prompt that has no result yet, with its subagents and their processes. It still gets a result.
    pub fn interrupt(&self) {
        let live = self.live();
        if let Some(token) =
            live.current.as_ref().or(live.queue.front().map(|next| &next.interrupt))
        {
            token.cancel();
        }
    }

    /// Interrupts every prompt, and finishes.
    pub fn abort(&self) {
        self.finish();
        let live = self.live();
        live.current
            .iter()
            .chain(live.queue.iter().map(|next| &next.interrupt))
            .for_each(CancellationToken::cancel);
    }

    /// Changes the mode of every agent, from its next tool call on.
    pub fn set_permission_mode(&self, mode: PermissionMode) -> Result<(), Error> {
        let (update, mut live) = (PermissionUpdate::SetMode(mode), self.live());
        if live.spec.permissions.ceiling.is_some_and(|ceiling| mode > ceiling) {
            return Err(Error::Bypass);
        }
        live.spec.permissions.update(&update);
        live.unconfirmed.push(update.clone());
        if live.current.is_none() {
            live.untold_mode = Some(mode);
            self.0.changed.notify_one();
        }
        self.post(live, Mail::Permit(update));
        Ok(())
    }

    /// Changes the root agent's model from its next call on, or with `None` changes it back. Returns the model's id.
    pub fn set_model(&self, model: Option<&str>) -> Result<String, Error> {
        let (model, mut live) =
            (self.0.models.choose_other(model.unwrap_or(&self.0.first_model))?, self.live());
        (live.spec.compact_at, live.spec.model) = (self.0.models.compact_at(&model), model.clone());
        self.post(live, Mail::SetModel(model.clone()));
        Ok(model.id)
    }

    fn post(&self, mut live: MutexGuard<'_, Live>, mail: Mail) {
        if live.current.is_some() {
            live.outbox.push(mail);
            self.0.changed.notify_one();
        }
    }

    /// Stops the subagent with this task id, if it is running. Its parent carries on.
    pub async fn stop_task(&self, task_id: &str) {
        if task_id != self.0.info.session_id {
            self.0.mailer.post(&AgentId::new(task_id), Mail::Halt(Halt::Interrupted)).await;
        }
    }

    /// How full the root agent's context is.
    pub fn context_usage(&self) -> ContextUsage {
        let live = self.live();
        let (model, compact_at) = (live.spec.model.id.clone(), live.spec.compact_at);
        ContextUsage {
            max_tokens: self.0.models.catalog.context_window(&model),
            total_tokens: live.context_tokens,
            model,
            compact_at,
        }
    }
}
