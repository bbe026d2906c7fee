//! The commands that each agent can still read or stop.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use fleet_protocol::AgentId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::launch::Launch;
use crate::limits::{MAX_ENDED_COMMANDS, MAX_RUNNING_COMMANDS};
use crate::log::Log;

/// A background command, or a foreground one whose output did not fit its reply.
pub(crate) struct Job {
    pub(crate) id: String,
    /// How much of the output the agent has been given.
    pub(crate) seen: AtomicU64,
    pub(crate) stop: CancellationToken,
    log: watch::Receiver<Log>,
}

impl Job {
    fn new(id: String, log: watch::Receiver<Log>) -> Self {
        let seen = AtomicU64::new(log.borrow().total);
        Self { id, seen, stop: CancellationToken::new(), log }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.log.borrow().ending.is_none()
    }

    /// The log once the command has ended, or as it is after `patience`.
    pub(crate) async fn log_within(&self, patience: Duration) -> Log {
        let mut log = self.log.clone();
        let _ = tokio::time::timeout(patience, log.wait_for(|log| log.ending.is_some())).await;
        self.log.borrow().clone()
    }
}

struct Entry {
    job: Arc<Job>,
    /// Kills the command when dropped, even while a call holds the job.
    _task: Option<AbortOnDropHandle<()>>,
}

/// Every agent's jobs, oldest first.
#[derive(Default)]
pub(crate) struct Jobs(Mutex<HashMap<AgentId, Vec<Entry>>>);

impl Jobs {
    /// Runs a command in the background, if the agent has room for another.
    pub(crate) fn start(
        &self,
        agent: &AgentId,
        id: String,
        launch: Launch,
        log: Log,
    ) -> Result<(), String> {
        let mut agents = self.0.lock();
        let entries = agents.entry(agent.clone()).or_default();
        let running = entries.iter().filter(|entry| entry.job.is_running());
        let running: Vec<&str> = running.map(|entry| entry.job.id.as_str()).collect();
        if running.len() >= MAX_RUNNING_COMMANDS {
            return Err(format!(
                "{MAX_RUNNING_COMMANDS} background commands are running, which is the limit. \
                 Stop one with KillShell: {}.",
                running.join(", ")
            ));
        }
        let (sender, receiver) = watch::channel(log);
        let job = Arc::new(Job::new(id, receiver));
        let stop = job.stop.clone().cancelled_owned();
        let work = async move { drop(launch.run(&sender, stop).await) };
        let task = AbortOnDropHandle::new(tokio::runtime::Handle::current().spawn(work));
        add(entries, Entry { job, _task: Some(task) });
        Ok(())
    }

    /// Keeps the output of a command that has ended.
    pub(crate) fn keep(&self, agent: &AgentId, id: String, log: watch::Receiver<Log>) {
        let entry = Entry { job: Arc::new(Job::new(id, log)), _task: None };
        add(self.0.lock().entry(agent.clone()).or_default(), entry);
    }

    /// One of this agent's jobs, or the answer for an id that is not.
    pub(crate) fn find(&self, agent: &AgentId, id: &str) -> Result<Arc<Job>, String> {
        let agents = self.0.lock();
        let entry = agents.get(agent).into_iter().flatten().find(|entry| entry.job.id == id);
        entry.map(|entry| entry.job.clone()).ok_or_else(|| {
            format!(
                "You have no command with the id `{id:.100}`. If you started it before this session was \
                 resumed or restarted, it has been stopped: run it again. Otherwise check the id; only \
                 your last {MAX_ENDED_COMMANDS} ended commands are kept."
            )
        })
    }

    /// Kills and forgets an agent's jobs.
    pub(crate) fn release(&self, agent: &AgentId) {
        self.0.lock().remove(agent);
    }
}

fn add(entries: &mut Vec<Entry>, entry: Entry) {
    entries.push(entry);
    let ended = entries.iter().filter(|entry| !entry.job.is_running()).count();
    let mut excess = ended.saturating_sub(MAX_ENDED_COMMANDS);
    entries.retain(|entry| {
        let goes = excess > 0 && !entry.job.is_running();
        excess -= usize::from(goes);
        !goes
    });
}
