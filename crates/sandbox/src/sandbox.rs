//! One agent's sandbox. It starts a container when one is needed, and another if that is lost.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use fleet_guest::{Aftermath, Call, Extent, HookEnd, Program, Request, Resolved};
use fleet_process::Environment;
use fleet_protocol::{AgentId, ToolOutput, ToolSpec, WEB_FETCH_TOOL, WEB_SEARCH_TOOL};
use fleet_shell::HookRun;
use fleet_telemetry::{Span, within};
use fleet_tools::Toolbox;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::DuplexStream;

use crate::{
    SandboxError, container::Container, copy::WorkspaceCopy, error::could_not,
    protection::away_from, sandboxes::Programs,
};

/// How often a judgement may ask about more paths. Each `cd` through a link may take one more.
const MAX_ROUNDS: usize = 64;
const MAX_UNREAD_NOTES: usize = 32;

const RESTARTED: &str = "The sandbox had stopped, and a new one was started. Background commands and what \
    was in /tmp are gone, and ignored files may be.";

/// The spec of a built-in tool, if a sandboxed agent's calls of it run in its container.
pub fn spec_of(tool: &str) -> Option<ToolSpec> {
    static TOOLS: LazyLock<Toolbox> =
        LazyLock::new(|| fleet_guest::toolbox(Environment::default()));
    TOOLS.spec(tool)
}

/// One agent's sandbox. Cheap to clone.
#[derive(Clone)]
pub struct Sandbox {
    agent: AgentId,
    pub(crate) copy: Arc<WorkspaceCopy>,
    slot: Arc<tokio::sync::Mutex<Slot>>,
    unread: Arc<Mutex<Vec<String>>>,
    /// The files that its processes held after its last command.
    held: Arc<Mutex<Vec<OsString>>>,
}

#[derive(Default)]
struct Slot {
    container: Option<Container>,
    has_ended: bool,
}

/// The container's paths, as far as they have been looked at.
#[derive(Default)]
pub struct View {
    known: HashMap<PathBuf, Resolved>,
    asked: RefCell<BTreeSet<PathBuf>>,
}

impl View {
    /// Where an absolute path leads.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.find(path).map_or_else(|| path.to_owned(), |found| found.path.clone().into())
    }

    /// Whether it leads to a folder.
    pub fn is_folder(&self, path: &Path) -> bool {
        self.find(path).is_none_or(|found| found.is_folder)
    }

    fn find(&self, path: &Path) -> Option<&Resolved> {
        let found = self.known.get(path);
        if found.is_none() {
            self.asked.borrow_mut().insert(path.to_owned());
        }
        found
    }
}

impl Sandbox {
    pub(crate) fn new(agent: AgentId, copy: Arc<WorkspaceCopy>) -> Self {
        Self { agent, copy, slot: Arc::default(), unread: Arc::default(), held: Arc::default() }
    }

    /// Starts the container without waiting for it. If that fails, its first use tries again and reports why.
    pub fn warm(&self) {
        let (me, place) = (self.clone(), fleet_telemetry::current());
        self.copy.shared.tasks.spawn(within(place, async move { drop(me.container().await) }));
    }

    /// The running container. Its start is a task of its own, so a caller that gives up leaves nothing half made.
    pub(crate) async fn container(&self) -> Result<Container, SandboxError> {
        let mut slot = self.slot.clone().lock_owned().await;
        if let Some(container) = slot.container.as_ref().filter(|container| container.is_alive()) {
            return Ok(container.clone());
        }
        if slot.has_ended {
            return Err(SandboxError::Lost("its agent has ended".to_owned()));
        }
        let (me, span) = (self.clone(), Span::start("start container"));
        let start = self.copy.shared.tasks.spawn(async move {
            let mut notes = Vec::from_iter(slot.container.take().map(|_| RESTARTED.to_owned()));
            let joined = Box::pin(me.copy.join(&mut notes)).await;
            me.remember(notes);
            let joined = joined.inspect_err(|error| span.fail("failed", error));
            joined.map(|container| slot.container.insert(container).clone())
        });
        start.await.map_err(could_not("start"))?
    }

    /// The container, unless it is still starting.
    pub(crate) fn running(&self) -> Option<Container> {
        self.slot.try_lock().ok()?.container.clone()
    }

    /// Runs `judge` on the container's paths and not this machine's.
    ///
    /// It is run again with each batch of answers, until it asks about nothing new, so it must have no effects.
    pub async fn look<T>(&self, judge: impl Fn(&View) -> T) -> Result<T, SandboxError> {
        let mut view = View::default();
        for _ in 0..MAX_ROUNDS {
            let judged = judge(&view);
            let asked = view.asked.take();
            if asked.is_empty() {
                return Ok(judged);
            }
            let request = Request::Resolve(asked.iter().map(|path| path.into()).collect());
            let answers: Vec<Resolved> = self.container().await?.ask(&request).await?;
            view.known.extend(asked.into_iter().zip(answers));
        }
        Err(SandboxError::Failed(
            "resolve the call's paths",
            "they go through too many links".into(),
        ))
    }

    /// Why this call, of a tool that does not run in the container, would be a way out of it.
    pub fn refusal(&self, tool: &str, input: &Value) -> Option<String> {
        if self.programs_with(tool).is_some_and(|it| !it.are_inside || self.copy.worktree.is_some())
        {
            return Some(format!(
                "The server of {tool} runs outside your sandbox, so you cannot use it."
            ));
        }
        let domains = &self.copy.shared.plan.domains;
        let url = input["url"].as_str().and_then(|url| url.parse().ok());
        match tool {
            WEB_FETCH_TOOL | WEB_SEARCH_TOOL if domains.is_empty() => {
                Some(format!("{tool} is off, as the sandbox has no network."))
            }
            WEB_FETCH_TOOL if url.and_then(|url| domains.find(&url)).is_none() => {
                Some("That address is not on the sandbox's list of domains.".to_owned())
            }
            _ => None,
        }
    }

    /// Runs a tool. Dropping the future stops it.
    pub async fn run(&self, call: Call) -> ToolOutput {
        self.call(call.into()).await.0
    }

    /// Runs a tool that may write, and then [brings back](Self::bring_back) what it wrote.
    pub async fn run_writing(&self, call: Call, written: Option<PathBuf>) -> ToolOutput {
        let mut call = Box::new(call);
        if let (Some(file), Some(member)) =
            (written.clone(), self.running().filter(Container::is_alive))
        {
            let me = self.clone();
            let write = async move {
                let (output, notes) = me.copy.write(&member, call, &file).await?;
                me.remember(notes);
                Ok(output)
            };
            match self.copy.shared.tasks.spawn(Box::pin(write)).await {
                Ok(Ok(output)) => return output,
                Ok(Err(unsent)) => call = unsent,
                Err(error) => return could_not("run the tool")(error).into(),
            }
        }
        let (output, is_in_step) = self.call(call).await;
        if !is_in_step {
            self.bring_back(written).await;
        }
        output
    }

    /// Also says whether there is surely nothing to bring back, which spares most commands a round trip.
    async fn call(&self, call: Box<Call>) -> (ToolOutput, bool) {
        let ran = async {
            let container = self.container().await?;
            let (output, aftermath) = container.ask(&Request::Call(call)).await?;
            let Some(Aftermath { held, still }) = aftermath else { return Ok((output, false)) };
            let is_still =
                held.is_empty() && self.copy.folders.iter().all(|folder| still.contains(folder));
            *self.held.lock() = held;
            Ok((output, is_still && self.copy.is_kept_by(&container).await))
        };
        ran.await.unwrap_or_else(|error: SandboxError| (error.into(), false))
    }

    /// Runs a hook's command, and brings its changes back. Dropping the future kills it.
    pub async fn run_hook(&self, command: &str, input: &Value) -> io::Result<HookRun> {
        let request = Request::Hook(command.to_owned(), input.clone());
        let ran = async { self.container().await?.ask::<Result<HookEnd, String>>(&request).await };
        let (exit_code, stdout, stderr) =
            ran.await.map_err(io::Error::other)?.map_err(io::Error::other)?;
        self.bring_back(None).await;
        Ok(HookRun { exit_code, stdout, stderr })
    }

    /// Runs a guard's command on this machine, but in an empty folder, where it finds nothing that the agent wrote.
    pub async fn run_guard(&self, command: &str, input: &Value) -> io::Result<HookRun> {
        let shared = &self.copy.shared;
        let environment = shared.environment.clone().with(shared.guard_variables.clone());
        let environment = away_from(&self.copy.folders, &environment);
        let folder = tempfile::Builder::new().prefix("fleet-guard-").tempdir()?;
        fleet_shell::run_hook(command, input, folder.path(), &environment).await
    }

    /// Kills the agent's background commands.
    pub fn stop_commands(&self) {
        if let Some(container) = self.running() {
            let request = Request::Release(self.agent.clone());
            self.copy.shared.tasks.spawn(async move { drop(container.ask::<()>(&request).await) });
        }
    }

    /// Brings the copy's changes back, or only the file `written`, even if it is ignored.
    pub async fn bring_back(&self, written: Option<PathBuf>) {
        self.exchange(written.map_or(Extent::Noticed, |it| Extent::Only(it.into())), false).await;
    }

    /// Brings the copy's changes back after a look at every file, as is due when the agent stops working.
    pub async fn bring_back_all(&self) {
        self.exchange(Extent::Everywhere, false).await;
    }

    /// Brings both sides in step after a tool that is not built in. Only one that ran on this machine can have written here.
    pub async fn follow(&self, tool: &str) {
        match self.programs_with(tool).is_some_and(|programs| programs.are_inside) {
            true => self.bring_back(None).await,
            false => self.refresh().await,
        }
    }

    fn programs_with(&self, tool: &str) -> Option<&Programs> {
        self.copy
            .shared
            .programs
            .get()
            .filter(|programs| programs.tools.iter().any(|name| name == tool))
    }

    /// Brings the copy's changes back, and then sends it what has changed on this machine.
    pub async fn refresh(&self) {
        self.exchange(Extent::Everywhere, true).await;
    }

    async fn exchange(&self, extent: Extent, both_ways: bool) {
        // A copy that is still being made has no changes, and is not worth waiting for.
        if !self.copy.is_made() {
            return;
        }
        let me = self.clone();
        let held = self.held.lock().clone();
        let exchange = async move { me.remember(me.copy.exchange(extent, &held, both_ways).await) };
        if self.copy.shared.tasks.spawn(Box::pin(exchange)).await.is_err() {
            self.remember(vec![
                "The latest changes may not have been copied: Fleet failed.".to_owned(),
            ]);
        }
    }

    /// What the agent and the user should hear of, since this was last asked.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.unread.lock())
    }

    fn remember(&self, notes: Vec<String>) {
        let mut unread = self.unread.lock();
        fleet_protocol::add_new(&mut unread, &notes);
        unread.truncate(MAX_UNREAD_NOTES);
    }

    /// Brings the last changes back and removes the container.
    pub(crate) async fn end(&self) {
        let mut slot = self.slot.lock().await;
        slot.has_ended = true;
        if let Some(container) = slot.container.take() {
            let _ = container.ask::<()>(&Request::Release(self.agent.clone())).await;
            self.remember(self.copy.leave(&container).await);
            container.remove().await;
        }
    }
}

impl From<SandboxError> for ToolOutput {
    fn from(error: SandboxError) -> Self {
        let advice = match error {
            SandboxError::Lost(_) => {
                " What it had changed so far may be lost. The next call starts a new one."
            }
            _ => "",
        };
        Self::failed(format!("The call failed, because {error}.{advice}"))
    }
}

#[async_trait]
impl fleet_mcp::Launcher for Sandbox {
    async fn run(
        &self,
        (command, arguments, variables): (String, Vec<String>, BTreeMap<String, String>),
        input: DuplexStream,
        output: DuplexStream,
        on_errors: &(dyn for<'a> Fn(&'a [u8]) + Sync),
    ) -> Result<(), String> {
        let container = self.container().await.map_err(|error| error.to_string())?;
        let ran =
            container.run(Program { command, arguments, variables }, input, output, on_errors);
        ran.await.map_err(|error| container.explain("keep it running", &error).to_string())
    }
}
