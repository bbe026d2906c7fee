//! Runs a round of steps. A step is one agent, named by what it is asked, so that a later run can take it up.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use fleet_bus::BusError;
use fleet_protocol::{
    AgentId, AgentSpec, Ending, Event, FailureKind, Halt, News, Prompt, Record, Recourse, ScopeId,
    ToolCall, WorkspaceSpec,
};
use fleet_runtime::{Fleet, Order, RunHandle};
use fleet_tools::{Toolbox, Workspace};
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::{
    Activity, Options, Progress, Stage, Watcher,
    claim::Answer,
    digest::digest,
    replay::Replays,
    reuse, reviewer_scope,
    shortfall::Shortfall,
    tools::{BASH, REPORT_FINDING, VERDICT},
};

/// How long siblings wait for their leader's reply to begin before they pay for their own cache entry.
const LEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// The steps that open with the same part. A cache entry can be read only once the reply that wrote it has begun.
#[derive(Default)]
pub(crate) struct Siblings {
    has_leader: AtomicBool,
    cache_is_warm: CancellationToken,
}

pub(crate) struct Step<'a> {
    pub(crate) name: String,
    /// Whose cost it counts as.
    pub(crate) reviewer: String,
    /// Stands for the prompt in the step's id, without line numbers.
    pub(crate) fingerprint: String,
    pub(crate) spec: Arc<AgentSpec>,
    pub(crate) prompt: Prompt,
    pub(crate) siblings: &'a Siblings,
}

pub(crate) struct StepResult {
    pub(crate) shortfall: Option<Shortfall>,
    /// Its ReportFinding or Verdict calls.
    pub(crate) answers: Vec<Answer>,
    /// The part as it was given, whose line numbers a rebase may since have changed.
    pub(crate) opening: Option<Arc<str>>,
}

impl StepResult {
    fn new(stage: Stage, ending: &Ending, journal: &[Record]) -> Self {
        let answers = reuse::calls_of(stage.answering_tool(), journal);
        let shortfall = Shortfall::of(stage, ending, &answers, journal);
        Self { shortfall, answers, opening: reuse::opening_of(journal) }
    }
}

pub(crate) struct Runner<'a> {
    pub(crate) fleet: &'a Fleet,
    pub(crate) options: &'a Options,
    pub(crate) toolbox: Toolbox,
    pub(crate) workspace: Workspace,
    pub(crate) workspace_spec: WorkspaceSpec,
    pub(crate) watcher: Watcher<'a>,
    pub(crate) interrupt: &'a CancellationToken,
    /// Set by a failure that every other step would meet too.
    pub(crate) hopeless: OnceLock<Ending>,
    pub(crate) replays: Replays,
}

enum Attempt {
    Run(AgentId),
    Reuse(AgentId, StepResult),
}

impl Stage {
    fn answering_tool(self) -> &'static str {
        match self {
            Self::Reviewing => REPORT_FINDING,
            Self::Verifying => VERDICT,
        }
    }
}

impl Runner<'_> {
    /// Runs the steps a few at a time and in order, so that a short budget finishes some instead of starting all.
    pub(crate) async fn run_all(
        &self,
        stage: Stage,
        steps: Vec<Step<'_>>,
        scopes: &[ScopeId],
    ) -> Vec<StepResult> {
        (self.watcher)(Progress::Began(
            stage,
            steps.iter().map(|step| step.name.clone()).collect(),
        ));
        // Two parts with the same text are the same step, which cannot run twice at once.
        let mut twins = HashMap::<String, usize>::new();
        let runs = steps.iter().enumerate().map(|(index, step)| {
            let spec = serde_json::json!([
                step.spec.model,
                step.spec.system,
                step.spec.tools,
                step.spec.max_turns
            ])
            .to_string();
            let id = digest([&spec, &step.fingerprint]);
            let twin = *twins.entry(id.clone()).and_modify(|count| *count += 1).or_default();
            async move {
                (index, self.run(stage, index, step, &digest([id, twin.to_string()]), scopes).await)
            }
        });
        let runs: Vec<_> = runs.collect();
        let mut results: Vec<_> =
            stream::iter(runs).buffer_unordered(self.options.parallel.max(1)).collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    async fn run(
        &self,
        stage: Stage,
        index: usize,
        step: &Step<'_>,
        id: &str,
        scopes: &[ScopeId],
    ) -> StepResult {
        let tell = |activity| (self.watcher)(Progress::Step(index, activity));
        let failed = |error: BusError| {
            StepResult::new(stage, &Ending::Failed(FailureKind::Crashed, error.to_string()), &[])
        };
        let attempt = self.find_attempt(stage, id).await;
        if let Ok(Attempt::Reuse(agent, _) | Attempt::Run(agent)) = &attempt {
            (self.watcher)(Progress::Assigned(index, agent.clone(), step.reviewer.clone()));
        }
        let result = match attempt {
            Ok(Attempt::Reuse(_, result)) => {
                tell(Activity::Done { reused: true });
                return result;
            }
            Ok(Attempt::Run(agent)) => {
                let ending = self.run_agent(&agent, step, scopes, &tell).await;
                let journal = self.fleet.journal(&agent).await;
                journal.map_or_else(failed, |journal| StepResult::new(stage, &ending, &journal))
            }
            Err(error) => failed(error),
        };
        tell(match &result.shortfall {
            None => Activity::Done { reused: false },
            Some(shortfall) => Activity::Unfinished(shortfall.reason.clone()),
        });
        result
    }

    /// Reuses the last attempt if it succeeded, resumes it if it was stopped or killed, and otherwise names a new one.
    async fn find_attempt(&self, stage: Stage, id: &str) -> Result<Attempt, BusError> {
        let attempt = |number: u32| AgentId::new(format!("step-{id}-{number}"));
        let (mut next, mut last) = (0, Vec::<Record>::new());
        loop {
            match self.fleet.journal(&attempt(next)).await {
                Ok(journal) if journal.is_empty() => break,
                Ok(journal) => last = journal,
                // It stays on disk, but a review need not fail because an old attempt cannot be read.
                Err(BusError::Damaged { .. } | BusError::Format { .. }) => last.clear(),
                Err(error) => return Err(error),
            }
            next += 1;
        }
        let ending = reuse::ending_of(&last);
        let result = ending.map(|ending| StepResult::new(stage, ending, &last));
        let success = result.filter(|result| result.shortfall.is_none());
        let stopped = !last.is_empty() && matches!(ending, None | Some(Ending::Halted(_)));
        let holds = !self.options.fresh
            && (success.is_some() || stopped)
            && self.reads_are_unchanged(&last).await;
        Ok(match (holds, success) {
            (true, Some(result)) => Attempt::Reuse(attempt(next - 1), result),
            (true, None) => Attempt::Run(attempt(next - 1)),
            (false, _) => Attempt::Run(attempt(next)),
        })
    }

    async fn reads_are_unchanged(&self, journal: &[Record]) -> bool {
        // A checkout is named after what it holds.
        if reuse::checkout_of(journal) == Some(&self.workspace_spec.root) {
            return true;
        }
        // A command may have read any file.
        if !reuse::calls_of(BASH, journal).is_empty() {
            return false;
        }
        let replay =
            self.replays.all_match(reuse::reads_of(journal), &self.toolbox, &self.workspace);
        self.interrupt.run_until_cancelled(replay).await == Some(true)
    }

    async fn run_agent(
        &self,
        agent: &AgentId,
        step: &Step<'_>,
        scopes: &[ScopeId],
        tell: &(impl Fn(Activity) + Sync),
    ) -> Ending {
        let warm = &step.siblings.cache_is_warm;
        if step.siblings.has_leader.swap(true, Ordering::Relaxed) {
            tell(Activity::Working("waiting for the cache".to_owned()));
            let _ = tokio::time::timeout(LEADER_TIMEOUT, warm.cancelled()).await;
        }
        let _release_siblings = warm.drop_guard_ref();
        if let Some(ending) = self.hopeless.get() {
            return ending.clone();
        }
        if self.interrupt.is_cancelled() {
            return Ending::Halted(Halt::Interrupted);
        }
        let order = Order {
            agent: agent.clone(),
            spec: step.spec.clone(),
            prompt: step.prompt.clone(),
            workspace: self.workspace_spec.clone(),
            stream_events: false,
            shared_scopes: [scopes, &[reviewer_scope(&step.reviewer)]].concat(),
        };
        let ending = match self.fleet.start(order).await {
            Ok(run) => self.follow(run, warm, tell).await,
            Err(error) => Ending::Failed(FailureKind::Crashed, error.to_string()),
        };
        if let Ending::Failed(FailureKind::Unauthorized, _) = ending {
            let _ = self.hopeless.set(ending.clone());
        }
        ending
    }

    async fn follow(
        &self,
        mut run: RunHandle,
        warm: &CancellationToken,
        tell: &(impl Fn(Activity) + Sync),
    ) -> Ending {
        let mut interrupted = false;
        loop {
            let news = tokio::select! {
                news = run.next() => news,
                () = self.interrupt.cancelled(), if !interrupted => {
                    interrupted = true;
                    run.interrupt().await;
                    continue;
                }
            };
            match news {
                News::Ended(outcome) => return outcome.ending,
                News::ReplyBegan(_) => {
                    warm.cancel();
                    tell(Activity::Working("thinking".to_owned()));
                }
                News::Grew(_) | News::Streamed(..) | News::Remark(_) => {}
                News::Restarting(_, cause) => {
                    tell(Activity::Working(format!("restarting: {cause}")))
                }
                News::Recorded(_, Record { event, .. }) => match event {
                    Event::Started { .. } | Event::Resumed(_) => {
                        tell(Activity::Working("starting".to_owned()))
                    }
                    Event::CallFailed { error, recourse: Recourse::Retry { .. } } => {
                        warm.cancel();
                        tell(Activity::Working(format!("retrying: {error}")));
                    }
                    Event::Replied { reply, cost, .. } => {
                        (self.watcher)(Progress::Spent(cost.unwrap_or_default()));
                        reply.read().1.iter().map(activity_of).for_each(tell);
                    }
                    _ => {}
                },
            }
        }
    }
}

fn activity_of(call: &ToolCall) -> Activity {
    let subject =
        call.input["file_path"].as_str().or(call.input["pattern"].as_str()).unwrap_or_default();
    if call.name == REPORT_FINDING {
        Activity::Found
    } else {
        Activity::Working(format!("{} {subject}", call.name))
    }
}
