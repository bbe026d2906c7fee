//! The sandboxes of one session's agents.

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use fleet_guest::{
    SCRATCH,
    tree::{Change, Content, Kind, Selection},
};
use fleet_process::Environment;
use fleet_protocol::{AgentId, SandboxOptions, Sandboxing};
use futures::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Engine, Sandbox, SandboxError,
    blueprint::check_folders,
    copy::WorkspaceCopy,
    engine::Image,
    error::could_not,
    git::Git,
    guest_program,
    plan::Plan,
    protection::Protection,
    transfer::push,
    worktree::{self, Worktree},
};

/// The workspace and its added folders.
const MAX_FOLDERS: usize = 16;

/// An engine that is asked for more at once only gets slower, until its requests time out.
static STARTS: Semaphore = Semaphore::const_new(8);

/// What a session's sandboxes are made from.
pub struct Setup {
    /// The operator's choices.
    pub options: SandboxOptions,
    /// Fleet's own variables, for `DOCKER_HOST`, `FLEET_GUEST` and git. None of them enters a container.
    pub environment: Environment,
    /// Fleet's state folder, as an absolute path.
    pub state_dir: PathBuf,
    /// Names this fleet among the engine's users. Only leftovers with this name are reaped.
    pub fleet: String,
    /// The session, which names the folder for what its sandboxes set aside.
    pub session: AgentId,
    /// More files and folders that changes never come back to.
    pub protected: Vec<PathBuf>,
    /// More variables, only for the guards that run on this machine.
    pub guard_variables: BTreeMap<String, String>,
}

impl Setup {
    /// To the engine, all that share a state folder are one fleet.
    pub fn new(
        options: SandboxOptions,
        environment: Environment,
        state_dir: &Path,
        session: AgentId,
    ) -> Self {
        let state_dir = std::path::absolute(state_dir).unwrap_or_else(|_| state_dir.to_owned());
        let fleet = state_dir.display().to_string();
        Self {
            options,
            environment,
            state_dir,
            fleet,
            session,
            protected: Vec::new(),
            guard_variables: BTreeMap::new(),
        }
    }
}

/// An agent that is to have a sandbox.
pub struct Admission<'a> {
    /// Who.
    pub agent: &'a AgentId,
    /// Its parent, whose copy of the workspace it shares if the parent has a sandbox.
    pub parent: Option<&'a AgentId>,
    /// The workspace.
    pub root: &'a Path,
    /// The added folders.
    pub directories: &'a [PathBuf],
    /// What becomes of its changes.
    pub kind: Sandboxing,
}

/// What is left to say when an agent's sandbox has gone.
#[derive(Default)]
pub struct Farewell {
    /// What the user should hear of.
    pub notes: Vec<String>,
    /// What an isolated agent's parent is told of its patch.
    pub patch: Option<String>,
}

/// The sandboxes of one session's agents. It does nothing until one is needed, and dropping it removes them all.
pub struct Sandboxes {
    shared: Arc<Shared>,
    agents: Mutex<HashMap<AgentId, Member>>,
}

#[derive(Clone)]
struct Member {
    sandbox: Sandbox,
    parent: Option<Sandbox>,
    kind: Sandboxing,
}

pub(crate) struct Shared {
    pub(crate) plan: Plan,
    pub(crate) environment: Environment,
    pub(crate) state_dir: PathBuf,
    pub(crate) fleet: String,
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) guard_variables: BTreeMap<String, String>,
    pub(crate) tasks: TaskTracker,
    pub(crate) closing: CancellationToken,
    pub(crate) programs: OnceLock<Programs>,
    session: AgentId,
    ready: OnceCell<Ready>,
}

/// The tools of the session's stdio MCP servers.
pub(crate) struct Programs {
    pub(crate) tools: Vec<String>,
    /// Whether the servers run in the root agent's container.
    pub(crate) are_inside: bool,
}

/// Where a session's sandboxes keep originals, refused changes and patches.
pub fn attic_of(state_dir: &Path, session: &str) -> PathBuf {
    state_dir.join("sandboxes").join(session)
}

/// All that a container needs has been found.
pub(crate) struct Ready {
    pub(crate) engine: Engine,
    pub(crate) image: Image,
    pub(crate) guest: PathBuf,
}

impl Shared {
    pub(crate) async fn ready(&self) -> Result<&Ready, SandboxError> {
        let find = async {
            let engine = Engine::connect(&self.environment).await?;
            let image = engine.image(&self.plan.image).await?;
            if let Some(runtime) = &self.plan.runtime {
                engine.check_runtime(runtime).await?;
            }
            let guest = guest_program::find(&self.environment)?;
            guest_program::check(&guest, &image.architecture)?;
            let (reaper, fleet) = (engine.clone(), self.fleet.clone());
            // What one reaper misses, the next session's takes.
            self.tasks.spawn(async move { drop(reaper.reap(&fleet).await) });
            Ok(Ready { engine, image, guest })
        };
        self.ready.get_or_try_init(|| Box::pin(find)).await
    }

    pub(crate) async fn turn_to_start(&self) -> Result<SemaphorePermit<'static>, SandboxError> {
        let turn = STARTS.acquire().await.map_err(could_not("start"))?;
        self.check_open().map(|()| turn)
    }

    pub(crate) fn check_open(&self) -> Result<(), SandboxError> {
        if self.closing.is_cancelled() {
            return Err(SandboxError::Lost("its session has closed".to_owned()));
        }
        Ok(())
    }

    pub(crate) fn attic(&self) -> PathBuf {
        attic_of(&self.state_dir, self.session.as_str())
    }

    /// Where the ignore files that agents have replaced in a folder are. They outlast this process, for a resume.
    pub(crate) fn former_rules(&self, folder: &Path) -> PathBuf {
        self.attic().join("ignores").join(folder.strip_prefix("/").unwrap_or(folder))
    }

    /// What is copied in from a folder.
    pub(crate) async fn selection(&self, folder: &Path) -> Selection {
        Box::pin(Git::new(&self.environment, folder).selection(self.former_rules(folder))).await
    }
}

impl Sandboxes {
    /// Checks the options, and touches nothing.
    pub fn new(setup: Setup) -> Result<Self, SandboxError> {
        let Setup { options, environment, state_dir, fleet, session, protected, guard_variables } =
            setup;
        let (plan, (tasks, closing, programs, ready)) = (Plan::new(options)?, Default::default());
        let shared = Shared {
            plan,
            environment,
            state_dir,
            fleet,
            protected,
            guard_variables,
            tasks,
            closing,
            programs,
            session,
            ready,
        };
        Ok(Self { shared: Arc::new(shared), agents: Mutex::default() })
    }

    /// Makes sure of the engine, the image and the program that goes into it.
    pub async fn check(&self) -> Result<(), SandboxError> {
        self.shared.ready().await.map(drop)
    }

    /// Names the tools of stdio MCP servers, which an agent may use only if they work on its own files.
    pub fn set_programs(&self, tools: Vec<String>, are_inside: bool) {
        let _ = self.shared.programs.set(Programs { tools, are_inside });
    }

    /// Whether sandboxes may reach any host.
    pub fn have_network(&self) -> bool {
        !self.shared.plan.domains.is_empty()
    }

    /// An agent's sandbox, if it has been admitted and has not ended.
    pub fn get(&self, agent: &AgentId) -> Option<Sandbox> {
        self.agents().get(agent).map(|member| member.sandbox.clone())
    }

    /// Whether an isolated agent's copy, or its patch, is on this machine.
    pub fn has_worktree(&self, agent: &AgentId) -> bool {
        Worktree::is_at(&self.shared.attic().join(agent.as_str()))
    }

    /// Gives an agent a sandbox, or the one that it has. No container starts yet.
    pub async fn admit(&self, admission: Admission<'_>) -> Result<Sandbox, SandboxError> {
        let Admission { agent, parent, root, directories, kind } = admission;
        if let Some(sandbox) = self.get(agent) {
            return Ok(sandbox);
        }
        let parent = parent.and_then(|parent| self.get(parent));
        let copy = match &parent {
            Some(parent) if kind == Sandboxing::Shared => parent.copy.clone(),
            _ => {
                let folders = outermost(root, directories)?;
                check_folders(&folders, &self.shared.plan)?;
                self.check().await?;
                let worktree = match kind {
                    Sandboxing::Worktree => {
                        Some(self.worktree(agent, root, parent.as_ref()).await?)
                    }
                    Sandboxing::Shared | Sandboxing::Scratch => None,
                };
                Arc::new(WorkspaceCopy::new(
                    self.shared.clone(),
                    folders,
                    worktree,
                    kind,
                    agent.clone(),
                ))
            }
        };
        let member = Member { sandbox: Sandbox::new(agent.clone(), copy), parent, kind };
        Ok(self.agents().entry(agent.clone()).or_insert(member).sandbox.clone())
    }

    async fn worktree(
        &self,
        agent: &AgentId,
        root: &Path,
        parent: Option<&Sandbox>,
    ) -> Result<Worktree, SandboxError> {
        let shared = &self.shared;
        let source = parent.map_or_else(|| root.to_owned(), |parent| parent.copy.home_folder());
        let home = shared.environment.get("HOME").map(Path::new);
        let withheld = Protection::new(root, &[], &shared.state_dir, home).withheld;
        let selection = shared.selection(root).await.without(withheld);
        // Git reads a patch's paths from the top of the repository. In a container, none starts above the workspace.
        let survey = match parent {
            Some(_) => None,
            None => Box::pin(Git::new(&shared.environment, root).survey()).await,
        };
        let prefix = survey.map(|survey| survey.prefix).unwrap_or_default();
        let made =
            Worktree::make(shared.attic().join(agent.as_str()), prefix, source, selection).await;
        made.map_err(could_not("copy the workspace"))
    }

    /// Brings an agent's last changes back, and removes its container. Unless it `is_done`, it may be resumed.
    pub async fn end(&self, agent: &AgentId, is_done: bool) -> Farewell {
        let Some(Member { sandbox, parent, kind }) = self.agents().remove(agent) else {
            return Farewell::default();
        };
        Box::pin(sandbox.end()).await;
        let mut farewell = Farewell { notes: sandbox.take_notes(), patch: None };
        if let Some(worktree) =
            sandbox.copy.worktree.as_ref().filter(|_| kind == Sandboxing::Worktree)
        {
            let handed = Box::pin(self.hand_over(
                worktree,
                &sandbox.copy.folders[0],
                agent,
                parent,
                is_done,
            ))
            .await;
            farewell.patch = Some(handed.unwrap_or_else(|error| {
                format!("The subagent's changes are in {}, as {error}.", worktree.place().display())
            }));
        }
        farewell
    }

    /// Makes the patch, and puts it where the parent's tools can reach it.
    async fn hand_over(
        &self,
        worktree: &Worktree,
        root: &Path,
        agent: &AgentId,
        parent: Option<Sandbox>,
        is_done: bool,
    ) -> Result<String, SandboxError> {
        let git = Git::new(&self.shared.environment, worktree.place());
        let file = worktree.finish(git, is_done).await.map_err(could_not("make a patch"))?;
        let mut shown = file.clone();
        if let Some(parent) = parent {
            let (folder, name) = (Path::new(SCRATCH).join("patches"), format!("{agent}.patch"));
            shown = folder.join(&name);
            let source = file.clone();
            let send = move |output: &mut std::io::BufWriter<_>| {
                let content = Content {
                    kind: Kind::File,
                    bytes: std::fs::read(source)?,
                    modified: 0,
                    closed: 0,
                };
                Change::Set(name.into(), Some(content)).write(output)?;
                Change::write_end(None, output).and_then(|()| output.flush())
            };
            push(&parent.container().await?, &folder, send).await?;
        }
        worktree::describe(&file, &shown, root).map_err(could_not("read the patch"))
    }

    /// Ends every sandbox, and completes once the engine has removed them all. Returns what the user should hear of.
    pub async fn close(&self) -> Vec<String> {
        let agents: Vec<_> = self.agents().drain().map(|(_, member)| member.sandbox).collect();
        if agents.iter().all(|sandbox| sandbox.running().is_none()) {
            // Nothing has changes to bring back, so a start that is under way need not finish.
            self.shared.closing.cancel();
        }
        join_all(agents.iter().map(|sandbox| Box::pin(sandbox.end()))).await;
        self.shared.closing.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        agents.iter().flat_map(Sandbox::take_notes).collect()
    }

    fn agents(&self) -> MutexGuard<'_, HashMap<AgentId, Member>> {
        self.agents.lock()
    }
}

impl Drop for Sandboxes {
    fn drop(&mut self) {
        self.shared.closing.cancel();
    }
}

/// The workspace, and the added folders that no other holds.
fn outermost(root: &Path, directories: &[PathBuf]) -> Result<Vec<PathBuf>, SandboxError> {
    let (mut folders, mut added) = (vec![root.to_owned()], directories.to_vec());
    added.sort();
    for folder in added {
        if folders.iter().any(|outer| folder.starts_with(outer)) {
            continue;
        }
        if root.starts_with(&folder) || folders.len() == MAX_FOLDERS {
            let problem = format!(
                "add at most {} folders, and none that holds the workspace",
                MAX_FOLDERS - 1
            );
            return Err(SandboxError::Option("workspace", problem));
        }
        folders.push(folder);
    }
    Ok(folders)
}
