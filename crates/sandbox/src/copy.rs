//! One copy of a workspace, in volumes that the containers of an agent and its subagents share.
//!
//! The volumes last while any of those containers does. Any of them can tell what has changed.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use fleet_guest::{
    Call, Extent, Request,
    tree::{Selection, Tree},
};
use fleet_protocol::{AgentId, Sandboxing, ToolOutput};
use futures::future::join_all;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::{
    SandboxError,
    container::Container,
    error::could_not,
    git::Git,
    history::History,
    landing::Landing,
    protection::Protection,
    sandboxes::Shared,
    transfer::{land, pull, push},
    worktree::Worktree,
};

/// How often a container tries to join a copy whose other containers keep going away.
const MAX_JOINS: usize = 4;

pub(crate) struct WorkspaceCopy {
    pub(crate) shared: Arc<Shared>,
    /// The workspace and then the added folders, which have these paths in containers too.
    pub(crate) folders: Vec<PathBuf>,
    /// Stands in for the workspace on this machine, for an agent whose changes are to be a patch.
    pub(crate) worktree: Option<Worktree>,
    pub(crate) kind: Sandboxing,
    /// The agent that it was made for.
    owner: AgentId,
    is_made: AtomicBool,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    members: Vec<Container>,
    /// The member that knows what was last agreed.
    keeper: Option<Container>,
    /// Counts the times that the volumes have been made.
    generation: u64,
    landings: Vec<Arc<Mutex<Landing>>>,
    history: Option<History>,
}

impl WorkspaceCopy {
    pub(crate) fn new(
        shared: Arc<Shared>,
        folders: Vec<PathBuf>,
        worktree: Option<Worktree>,
        kind: Sandboxing,
        owner: AgentId,
    ) -> Self {
        Self {
            shared,
            folders,
            worktree,
            kind,
            owner,
            is_made: AtomicBool::new(false),
            state: tokio::sync::Mutex::default(),
        }
    }

    /// Whether any container has had it yet.
    pub(crate) fn is_made(&self) -> bool {
        self.is_made.load(Ordering::Acquire)
    }

    /// The folder on this machine that the workspace's changes go to.
    pub(crate) fn home_folder(&self) -> PathBuf {
        self.worktree.as_ref().map_or_else(|| self.folders[0].clone(), Worktree::folder)
    }

    /// Starts a container on this copy, which is first made if no other has it. The future must not be dropped.
    pub(crate) async fn join(&self, notes: &mut Vec<String>) -> Result<Container, SandboxError> {
        for _ in 0..MAX_JOINS {
            let mut state = self.state.lock().await;
            state.members.retain(Container::is_alive);
            let (Some(donor), generation) = (state.members.first().cloned(), state.generation)
            else {
                return self.seed(&mut state, notes).await;
            };
            drop(state);
            let started = Container::start(&self.shared, &self.folders, Some(&donor)).await;
            let mut state = self.state.lock().await;
            // Had the donor gone first, the volumes would be empty, and every file would seem deleted.
            if state.generation == generation && donor.answers().await {
                state.members.extend(started.clone());
                return started;
            }
            if let Ok(container) = started {
                container.remove().await;
            }
        }
        Err(SandboxError::Failed(
            "start",
            "the containers that share its workspace keep stopping".into(),
        ))
    }

    async fn seed(
        &self,
        state: &mut State,
        notes: &mut Vec<String>,
    ) -> Result<Container, SandboxError> {
        *state = State { generation: state.generation + 1, ..State::default() };
        let (started, packed) = tokio::join!(
            Box::pin(Container::start(&self.shared, &self.folders, None)),
            Box::pin(self.pack(state, notes))
        );
        let container = started?;
        let fill = async {
            if let Some(history) = packed.map_err(could_not("read the workspace"))? {
                let everything = Selection::everything().up_to(self.shared.plan.disk);
                let send = move |output: &mut _| {
                    Tree::open(history.path())?.send_changes(&everything, output)
                };
                push(&container, &self.folders[0].join(".git"), send).await?;
            }
            self.push_all(&container, state, notes).await
        };
        if let Err(error) = fill.await {
            container.remove().await;
            return Err(error);
        }
        (state.members, state.keeper) = (vec![container.clone()], Some(container.clone()));
        // The first look starts the watch, which must be there before any command is.
        notes.extend(Box::pin(self.exchange_in(state, Extent::Everywhere, &[], false)).await);
        self.is_made.store(true, Ordering::Release);
        Ok(container)
    }

    /// Gets this machine's side ready. Returns the `.git` folder to send, if there is one.
    async fn pack(
        &self,
        state: &mut State,
        notes: &mut Vec<String>,
    ) -> io::Result<Option<TempDir>> {
        let (shared, mut packed) = (&self.shared, None);
        for (index, folder) in self.folders.iter().enumerate() {
            let git = Git::new(&shared.environment, folder);
            let home = shared.environment.get("HOME").map(Path::new);
            let protection = Protection::new(folder, &shared.protected, &shared.state_dir, home);
            let target = if index == 0 { self.home_folder() } else { folder.clone() };
            let landing = Landing::new(
                &target,
                protection,
                git.clone(),
                shared.attic(),
                shared.former_rules(folder),
                shared.plan.disk,
            )?;
            state.landings.push(Arc::new(Mutex::new(landing)));
            if index == 0
                && let Some(survey) = Box::pin(git.survey()).await.filter(|it| it.top == *folder)
            {
                match History::prepare(
                    &git,
                    &survey,
                    &self.owner,
                    &shared.attic(),
                    shared.plan.disk,
                )
                .await
                {
                    Ok((history, folder)) => {
                        notes.extend(history.reminder());
                        (state.history, packed) = (Some(history), Some(folder))
                    }
                    Err(error) => notes.push(format!("The sandbox has no git history ({error}).")),
                }
            }
        }
        Ok(packed)
    }

    async fn push_all(
        &self,
        to: &Container,
        state: &State,
        notes: &mut Vec<String>,
    ) -> Result<(), SandboxError> {
        for (folder, landing) in self.folders.iter().zip(&state.landings) {
            let selection = match self.kind {
                Sandboxing::Scratch => Selection::everything(),
                Sandboxing::Shared | Sandboxing::Worktree => self.shared.selection(folder).await,
            };
            let (agreed, sender) = (landing.lock().versions(), landing.clone());
            let pushed =
                push(to, folder, move |output| sender.lock().push(selection, output)).await;
            notes.extend(pushed.inspect_err(|_| landing.lock().roll_back(agreed))?);
        }
        Ok(())
    }

    /// Brings back what has changed in the copy. With `both_ways`, then sends what has changed here. Returns notes for
    /// the agent and the user. The future must not be dropped.
    pub(crate) async fn exchange(
        &self,
        extent: Extent,
        held: &[OsString],
        both_ways: bool,
    ) -> Vec<String> {
        self.exchange_in(&mut *self.state.lock().await, extent, held, both_ways).await
    }

    /// Runs a tool that writes `file` and brings that back, in one round trip. A call that this member cannot make so is given
    /// back. The future must not be dropped.
    pub(crate) async fn write(
        &self,
        member: &Container,
        call: Box<Call>,
        file: &Path,
    ) -> Result<(ToolOutput, Vec<String>), Box<Call>> {
        let state = &mut *self.state.lock().await;
        let place = self.folders.iter().position(|folder| file.starts_with(folder));
        let may_send =
            |keeper: &mut Container| keeper.name == member.name && self.kind != Sandboxing::Scratch;
        let Some((place, keeper)) =
            place.and_then(|place| Some((place, state.keeper.take_if(may_send)?)))
        else {
            return Err(call);
        };
        let answered = async {
            let mut channel = keeper
                .open(&Request::Write(call, self.folders[place].clone(), file.into()))
                .await?;
            Ok((channel.receiver.receive().await?, channel))
        };
        let (output, channel) = match answered.await {
            Ok(answered) => answered,
            Err(error) => return Ok((keeper.explain("answer", &error).into(), Vec::new())),
        };
        let (mut notes, landed) = land(&keeper, Ok(channel), state.landings[place].clone()).await;
        let outcome = landed.and(self.note_omissions(&notes));
        state.conclude(keeper, outcome, &mut notes);
        Ok((output, notes))
    }

    /// Whether all that this member has sent has been applied, and it is the one that sends.
    pub(crate) async fn is_kept_by(&self, member: &Container) -> bool {
        self.state.lock().await.keeper.as_ref().is_some_and(|keeper| keeper.name == member.name)
    }

    /// As [`exchange`](Self::exchange), for the last time through this member.
    pub(crate) async fn leave(&self, member: &Container) -> Vec<String> {
        let mut state = self.state.lock().await;
        let notes = self.exchange_in(&mut state, Extent::Everywhere, &[], false).await;
        state.members.retain(|other| other.name != member.name);
        state.keeper.take_if(|keeper| keeper.name == member.name);
        notes
    }

    async fn exchange_in(
        &self,
        state: &mut State,
        extent: Extent,
        held: &[OsString],
        both_ways: bool,
    ) -> Vec<String> {
        let mut notes = Vec::new();
        if self.kind == Sandboxing::Scratch {
            return notes;
        }
        state.members.retain(Container::is_alive);
        let known = state.keeper.take().filter(Container::is_alive);
        let Some(keeper) = known.clone().or_else(|| state.members.first().cloned()) else {
            return notes;
        };
        let pulls = self.folders.iter().zip(&state.landings).map(|(folder, landing)| {
            let request = Request::Pull(folder.clone(), extent.clone(), held.to_vec());
            pull(&keeper, folder, request, landing.clone(), known.is_none())
        });
        let commits = async {
            let history = state.history.as_mut().filter(|_| !matches!(extent, Extent::Only(_)))?;
            let brought = history.bring_back(&keeper, &self.folders[0]).await;
            Some(
                brought.unwrap_or_else(|error| {
                    vec![format!("New commits did not come back: {error}.")]
                }),
            )
        };
        let (pulled, commits) = tokio::join!(join_all(pulls), Box::pin(commits));
        let mut outcome = Ok(());
        for (more, pulled) in pulled {
            notes.extend(more);
            outcome = outcome.and(pulled);
        }
        notes.extend(commits.into_iter().flatten().filter(|_| keeper.is_alive()));
        outcome = outcome.and(self.note_omissions(&notes));
        if both_ways && outcome.is_ok() {
            outcome = self.push_all(&keeper, state, &mut notes).await;
        }
        state.conclude(keeper, outcome, &mut notes);
        notes
    }

    fn note_omissions(&self, notes: &[String]) -> Result<(), SandboxError> {
        let noted = self.worktree.as_ref().map_or(Ok(()), |worktree| worktree.omit(notes));
        noted.map_err(could_not("note what a patch lacks"))
    }
}

impl State {
    /// After a failure no member knows what was last agreed.
    fn conclude(
        &mut self,
        keeper: Container,
        outcome: Result<(), SandboxError>,
        notes: &mut Vec<String>,
    ) {
        match outcome {
            Ok(()) => self.keeper = Some(keeper),
            Err(error) => {
                notes.push(format!("The latest changes may not have been copied: {error}."))
            }
        }
    }
}
