//! A running command, and the ways in which it ends.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use process_wrap::tokio::{CommandWrap, CommandWrapper, ProcessSession};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::family::Family;
use crate::proc;
use crate::watchdog::Watchdog;

/// Starts the name of the variable that marks a command's descendants. Each command has a name of its own,
/// so a Fleet inside a Fleet adds to the marks and replaces none.
pub const MARKER_PREFIX: &str = "FLEET_GUARD_";

/// How long a helper such as `>(tee log)` may go on writing after the command has exited.
const LINGER: Duration = Duration::from_millis(250);
/// The time between SIGTERM and SIGKILL, in which a program can remove its lock files.
const STOP_GRACE: Duration = Duration::from_millis(500);
const STOP_POLL: Duration = Duration::from_millis(5);
/// How long to read on after the kill, in case a process that was not found holds a pipe.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A command in a session of its own, so with no terminal. Dropping it kills all that the command started.
pub struct GuardedChild {
    // Dropped first, so that the child is dead when its turn comes to be reaped.
    guard: Guard,
    child: Child,
}

/// How a command ended. Nothing that it started is still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself.
    Exited {
        /// Its exit code or signal.
        status: ExitStatus,
        /// Whether it left processes behind, which were killed.
        had_leftovers: bool,
    },
    /// It was told to stop.
    Stopped,
}

struct Guard {
    family: Family,
    killed: bool,
    _watchdog: Option<Watchdog>,
}

impl Guard {
    fn kill(mut self) -> bool {
        self.killed = true;
        self.family.kill()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if !self.killed {
            self.family.kill();
        }
    }
}

impl GuardedChild {
    /// Starts a command made by [`Environment::command`](crate::Environment::command).
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let marker = format!("{MARKER_PREFIX}{}", Uuid::new_v4().simple());
        // The watchdog comes first, so there is no moment at which the command is unguarded.
        let mut watchdog = Watchdog::start(&marker)?;
        command.env(&marker, "1");
        // Only the library's `setsid` is wanted: its child wrapper would wait for the whole group.
        ProcessSession.pre_spawn(&mut command, &CommandWrap::from(Command::new("")))?;
        let started = Instant::now();
        let child = command.spawn()?;
        let id = child.id().and_then(|id| i32::try_from(id).ok());
        let leader = Pid::from_raw(id.ok_or_else(|| io::Error::other("the child has no id"))?);
        let watched = watchdog.as_mut().map_or(Ok(()), |watchdog| watchdog.watch(leader));
        let family = Family::new(leader, marker, started);
        let guarded = Self { guard: Guard { family, killed: false, _watchdog: watchdog }, child };
        watched.map(|()| guarded)
    }

    /// Whether it is alive and in the folder that now has this real path. False without Linux's `/proc`.
    pub fn is_in(&self, folder: &Path) -> bool {
        let link = self.child.id().and_then(|id| proc::read_link(&format!("{id}/cwd")));
        link.is_some_and(|path| path == folder)
    }

    /// Takes all three standard streams, which must have been set to `Stdio::piped()`.
    pub fn take_pipes(&mut self) -> io::Result<(ChildStdin, ChildStdout, ChildStderr)> {
        match (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take()) {
            (Some(input), Some(output), Some(errors)) => Ok((input, output, errors)),
            _ => Err(io::Error::other("the child's standard streams are not all pipes")),
        }
    }

    /// Runs until the command exits or `stop` completes, then kills whatever is left.
    ///
    /// `streams` serves the command's pipes meanwhile, and should complete when they close. If it fails, the
    /// command is killed and that is the error.
    pub async fn run(
        self,
        streams: impl Future<Output = io::Result<()>>,
        stop: impl Future<Output = ()>,
    ) -> io::Result<Ending> {
        let closed = Notify::new();
        let mut streams = pin!(streams);
        let mut life = pin!(self.live(closed.notified(), stop));
        tokio::select! {
            biased;
            ending = &mut life => {
                timeout(DRAIN_TIMEOUT, streams).await.unwrap_or(Ok(()))?;
                ending
            }
            served = &mut streams => {
                served?;
                closed.notify_one();
                life.await
            }
        }
    }

    async fn live(
        mut self,
        pipes_closed: impl Future<Output = ()>,
        stop: impl Future<Output = ()>,
    ) -> io::Result<Ending> {
        let status = tokio::select! {
            biased;
            status = self.child.wait() => Some(status?),
            () = stop => None,
        };
        let _ = match status {
            Some(_) => timeout(LINGER, pipes_closed).await,
            None => timeout(STOP_GRACE, self.terminate()).await,
        };
        let guard = self.guard;
        let had_leftovers = tokio::task::spawn_blocking(|| guard.kill()).await?;
        Ok(status.map_or(Ending::Stopped, |status| Ending::Exited { status, had_leftovers }))
    }

    async fn terminate(&mut self) {
        self.guard.family.terminate();
        let _ = self.child.wait().await;
        while self.guard.family.group_exists() {
            sleep(STOP_POLL).await;
        }
    }
}
