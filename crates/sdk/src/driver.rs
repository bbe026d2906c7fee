//! The task behind a client: it takes prompts in turn, and sends their messages.

use std::{path::PathBuf, sync::Arc, time::Instant};

use fleet_budget::{Catalog, Spend};
use fleet_mcp::McpClients;
use fleet_policy::HookVerdict;
use fleet_protocol::{
    AgentId, AgentSpec, Block, Ending, Event, FailureKind, Halt, HookEvent, News, Outcome, Prompt,
    Record, ScopeId, Trace, WorkspaceSpec,
};
use fleet_runtime::{Fleet, Order, Speaker, run_hooks};
use fleet_settings::Settings;
use fleet_telemetry::within;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    Body, Controls, Error, Init, McpStatus, Message, Options, SessionInfo, System, UserPrompt,
    controls::Queued,
    projection::Projection,
    sessions::SESSION_SCOPE,
    setup::{Prepared, mcp_notes},
};

pub(crate) struct Driver {
    fleet: Fleet,
    mcp: McpClients,
    session: AgentId,
    folder: PathBuf,
    settings: Settings,
    controls: Controls,
    projection: Projection,
    outbox: mpsc::Sender<Message>,
    /// The limit of this client, and the total of the session.
    scopes: [ScopeId; 2],
    stream_events: bool,
    /// The source to tell the SessionStart hooks, until they have run.
    start: Option<&'static str>,
    /// What hooks have said, for the next prompt that reaches the model.
    context: Vec<String>,
    /// As in [`Prepared`].
    caller: Option<Option<Trace>>,
}

impl Driver {
    pub(crate) async fn new(
        prepared: Prepared,
        options: &Options,
        outbox: mpsc::Sender<Message>,
    ) -> Result<(Self, Controls), Error> {
        let Prepared { caller, fleet, mcp, past, spec, models, folder, settings } = prepared;
        let scopes = [fleet.new_scope(models.budget).await?, ScopeId::new(SESSION_SCOPE)];
        let mut projection =
            Projection::new(past.session.clone(), spec.max_retries, options.forward_subagent_text);
        projection.shows_requests = options.include_partial_messages;
        projection.recall(&past.journal);
        let info = describe(&past.session, &spec, &settings, &mcp, fleet.catalog());
        let controls = Controls::new(spec, info, models, fleet.mailer());
        let start = Some(if past.journal.is_empty() { "startup" } else { "resume" });
        fleet.recall(past.session.clone(), past.journal);
        let driver = Self {
            start,
            session: past.session,
            controls: controls.clone(),
            stream_events: options.include_partial_messages,
            context: Vec::new(),
            caller,
            fleet,
            mcp,
            folder,
            settings,
            projection,
            outbox,
            scopes,
        };
        Ok((driver, controls))
    }

    pub(crate) async fn run(mut self) {
        let (mut last_result, mut trace) = (None, None);
        while let Some(queued) = self.next_prompt().await {
            trace = self.caller.and_then(fleet_telemetry::begin);
            let result = within(trace, self.answer(queued)).await;
            fleet_telemetry::hurry();
            let is_last = {
                let mut live = self.controls.live();
                live.current = None;
                live.is_finishing && live.queue.is_empty()
            };
            // Whoever stops reading at the last result may resume at once, so the session closes before it is sent.
            if is_last {
                last_result = Some(result);
            } else {
                self.send(result).await;
            }
        }
        if self.start.is_none() {
            let reason = json!({"reason": "other"});
            within(trace, self.hooks(HookEvent::SessionEnd, "other", reason)).await;
        }
        self.mcp.close().await;
        self.fleet.host().toolbox.release(&self.session);
        if let Some(sandboxes) = self.fleet.host().sandboxes.clone() {
            for note in Box::pin(sandboxes.close()).await {
                self.remark(note).await;
            }
        }
        self.fleet.shut_down().await;
        if self.caller.is_some() {
            fleet_telemetry::flush_briefly().await;
        }
        if let Some(result) = last_result {
            let _ = self.outbox.send(self.projection.stamp(result)).await;
        }
    }

    async fn next_prompt(&self) -> Option<Queued> {
        loop {
            let untold_mode = self.controls.live().untold_mode.take();
            if let Some(mode) = untold_mode {
                self.send(Body::System(System::mode_changed(mode))).await;
            }
            {
                let mut live = self.controls.live();
                let next = live.queue.pop_front();
                if next.is_some() || live.is_finishing {
                    live.current = next.as_ref().map(|next| next.interrupt.clone());
                    return next;
                }
            }
            self.controls.changed().await;
        }
    }

    async fn send(&self, body: Body) {
        let _ = self.outbox.send(self.projection.stamp(body)).await;
    }

    async fn remark(&self, content: String) {
        self.send(Body::System(System::Informational { content })).await;
    }

    async fn hooks(&mut self, event: HookEvent, subject: &str, fields: Value) -> HookVerdict {
        let spec = self.controls.live().spec.clone();
        let speaker = Speaker {
            session: &self.session,
            agent: &self.session,
            spec: &spec,
            folder: &self.folder,
        };
        let mut verdict = run_hooks(self.fleet.host(), speaker, event, subject, || fields).await;
        for remark in verdict.system_messages.drain(..) {
            self.remark(remark).await;
        }
        verdict
    }

    async fn answer(&mut self, Queued { prompt, is_verbatim, interrupt }: Queued) -> Body {
        let started = Instant::now();
        let init = Init::new(&self.controls.live().spec, self.controls.info(), &self.folder);
        self.send(Body::System(System::Init(Box::new(init)))).await;
        for note in std::mem::take(&mut self.settings.notes) {
            self.remark(note).await;
        }
        let outcome = match interrupt.run_until_cancelled(self.admit(prompt, is_verbatim)).await {
            Some(Ok(prompt)) => self.follow(prompt, &interrupt).await,
            Some(Err(ending)) => Outcome::bare(ending),
            None => Outcome::bare(Ending::Halted(Halt::Interrupted)),
        };
        let (outcome, spend) = match self.fleet.spend(&ScopeId::new(SESSION_SCOPE)).await {
            Ok(spend) => (outcome, spend),
            Err(error) => {
                (Outcome::bare(crashed(format!("The cost is unknown: {error}"))), Spend::default())
            }
        };
        self.projection.result(outcome, &spend, self.fleet.catalog(), started.elapsed())
    }

    /// Runs the hooks that come before a prompt, and gives their reason if they refuse it.
    async fn admit(&mut self, prompt: UserPrompt, is_verbatim: bool) -> Result<Prompt, Ending> {
        if let Some(source) = self.start.take() {
            for note in mcp_notes(&self.mcp) {
                self.remark(note).await;
            }
            let verdict =
                self.hooks(HookEvent::SessionStart, source, json!({"source": source})).await;
            self.context.extend(verdict.context);
        }
        let text = prompt.text();
        let prompt =
            if is_verbatim { Ok(prompt.verbatim()) } else { prompt.expand(&self.settings) };
        let mut prompt = prompt.map_err(crashed)?;
        if prompt.compact.is_none() {
            let verdict =
                self.hooks(HookEvent::UserPromptSubmit, "", json!({"prompt": text})).await;
            if let Some(reason) = verdict.block.or(verdict.stop) {
                // A hook that broke decided nothing, so the run must not look like a success.
                return Err(if verdict.failed {
                    crashed(reason)
                } else {
                    Ending::Halted(Halt::ByHook(reason))
                });
            }
            let context = self
                .context
                .drain(..)
                .chain(verdict.context)
                .filter(|text| !text.trim().is_empty());
            prompt.content.extend(context.map(|text| Block::text(&text)));
        }
        Ok(prompt)
    }

    async fn follow(&mut self, prompt: Prompt, interrupt: &CancellationToken) -> Outcome {
        let spec = {
            let mut live = self.controls.live();
            live.outbox.clear();
            live.unconfirmed.clear();
            Arc::new(live.spec.clone())
        };
        let workspace = WorkspaceSpec { root: self.folder.clone(), honour_ignore_files: true };
        let order = Order {
            agent: self.session.clone(),
            spec,
            prompt,
            workspace,
            shared_scopes: self.scopes.to_vec(),
            stream_events: self.stream_events,
        };
        let mut run = match self.fleet.start(order).await {
            Ok(run) => run,
            Err(error) => return Outcome::bare(crashed(error)),
        };
        let (mut unsent, mut interrupted) = (std::collections::VecDeque::new(), false);
        loop {
            // Steering gets through even while the reader is not reading.
            tokio::select! {
                biased;
                () = interrupt.cancelled(), if !interrupted => {
                    interrupted = true;
                    run.interrupt().await;
                }
                () = self.controls.changed() => {
                    let mail = std::mem::take(&mut self.controls.live().outbox);
                    for mail in mail {
                        self.fleet.mailer().post(&self.session, mail).await;
                    }
                }
                place = self.outbox.reserve(), if !unsent.is_empty() => {
                    if let (Some(body), Ok(place)) = (unsent.pop_front(), place) {
                        place.send(self.projection.stamp(body));
                    }
                }
                news = run.next(), if unsent.is_empty() => match news {
                    News::Ended(outcome) => {
                        self.controls.live().context_tokens = outcome.tally.context_tokens;
                        return outcome;
                    }
                    news => {
                        track(&self.controls, &self.session, &news);
                        unsent.extend(self.projection.bodies_for(news));
                    }
                },
            }
        }
    }
}

fn crashed(cause: impl ToString) -> Ending {
    Ending::Failed(FailureKind::Crashed, cause.to_string())
}

/// Keeps what the next prompt starts from in step with what the root agent has become.
fn track(controls: &Controls, root: &AgentId, news: &News) {
    let News::Recorded(agent, Record { event, .. }) = news else { return };
    let live = &mut *controls.live();
    match event {
        Event::Permitted(update) if agent == root => {
            if let Some(index) = live.unconfirmed.iter().position(|sent| sent == update) {
                live.unconfirmed.remove(index);
            }
            std::iter::once(update)
                .chain(&live.unconfirmed)
                .for_each(|update| live.spec.permissions.update(update));
        }
        Event::Replied { reply, .. } if agent == root => {
            live.context_tokens = reply.usage.unwrap_or_default().total()
        }
        _ => {}
    }
}

fn describe(
    session: &AgentId,
    spec: &AgentSpec,
    settings: &Settings,
    mcp: &McpClients,
    catalog: &Catalog,
) -> SessionInfo {
    let compact = (
        "compact".to_owned(),
        "Summarises the conversation".to_owned(),
        "[instructions]".to_owned(),
    );
    let commands = settings.commands.iter().map(|command| {
        (command.name.clone(), command.description.clone(), command.argument_hint.clone())
    });
    let skills = settings
        .skills
        .iter()
        .map(|skill| (skill.name.clone(), skill.description.clone(), String::new()));
    let status = |server: fleet_mcp::ServerStatus| McpStatus {
        status: if server.error.is_some() { "failed" } else { "connected" },
        name: server.name,
        error: server.error,
        tools: server.tools,
    };
    SessionInfo {
        session_id: session.to_string(),
        commands: std::iter::once(compact).chain(commands).chain(skills).collect(),
        agents: spec
            .subagents
            .iter()
            .map(|agent| (agent.name.clone(), agent.description.clone()))
            .collect(),
        models: catalog.aliases().clone().into_iter().collect(),
        skills: settings.skills.iter().map(|skill| skill.name.clone()).collect(),
        mcp_servers: mcp.statuses().into_iter().map(status).collect(),
    }
}
