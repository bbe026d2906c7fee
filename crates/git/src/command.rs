//! Runs one git process.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::environment::Environment;
use crate::error::{self, GitError, could_not};
use crate::threads::in_parallel;

/// How much of git's standard error is kept.
const MAX_STDERR_BYTES: u64 = 1 << 20;

/// Kills its own process group once its input closes, as it does when Fleet dies.
const WATCHDOG: &str = "trap '' HUP TTIN TTOU; read -r line; kill -s KILL 0";

/// A git command that has not run yet.
pub(crate) struct Git<'a> {
    command: Command,
    name: &'static str,
    input: &'a [u8],
}

/// What a process that succeeded gave.
pub(crate) struct Finished<T> {
    pub(crate) output: T,
    pub(crate) warnings: String,
}

impl<'a> Git<'a> {
    pub(crate) fn new(environment: &Environment, dir: &Path, name: &'static str) -> Self {
        let mut command = Command::new("git");
        command.env_clear().envs(environment.iter()).current_dir(dir);
        command.args([
            "--no-pager",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.hooksPath=/dev/null",
            name,
        ]);
        Self { command, name, input: &[] }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn dir(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub(crate) fn input(mut self, input: &'a [u8]) -> Self {
        self.input = input;
        self
    }

    /// Runs the command for all of its output.
    pub(crate) fn bytes(self) -> Result<Vec<u8>, GitError> {
        Ok(self.finish()?.output)
    }

    /// Runs the command for output that is one word, such as an object id.
    pub(crate) fn word(self) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim().to_owned())
    }

    /// Runs the command, which ends with all its helpers after `limit`, or if Fleet dies.
    pub(crate) fn within(mut self, limit: Duration) -> Result<(), GitError> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut watchdog = watchdog.spawn().map_err(could_not("start /bin/sh"))?;
        self.command.process_group(watchdog.id().cast_signed());
        let (command, lifeline) = (self.name, watchdog.stdin.take());
        let (running, ended) = mpsc::sync_channel::<()>(0);
        let (result, is_late) = in_parallel(
            move || {
                let _running = running;
                self.bytes()
            },
            move || {
                let _lifeline = lifeline;
                ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
            },
        );
        watchdog.wait().map_err(could_not("wait for /bin/sh"))?;
        result
            .map(drop)
            .map_err(|error| if is_late { GitError::TimedOut { command, limit } } else { error })
    }

    /// Runs the command for all of its output and its warnings.
    pub(crate) fn finish(self) -> Result<Finished<Vec<u8>>, GitError> {
        self.stream(|stdout| read_at_most(stdout, u64::MAX))
    }

    /// Runs the command, giving its output to `read` as it comes. If `read` fails, git is stopped.
    pub(crate) fn stream<T>(
        mut self,
        read: impl FnOnce(&mut dyn BufRead) -> Result<T, GitError>,
    ) -> Result<Finished<T>, GitError> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound if self.command.get_current_dir().is_some_and(Path::is_dir) => {
                GitError::NotInstalled
            }
            _ => could_not("start git")(cause),
        })?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };

        let mut warnings = Vec::new();
        let output = thread::scope(|scope| {
            // These fail only if git has gone, and then its exit status tells more.
            scope.spawn(move || stdin.write_all(self.input));
            scope.spawn(|| {
                stderr.by_ref().take(MAX_STDERR_BYTES).read_to_end(&mut warnings)?;
                io::copy(&mut stderr, &mut io::sink())
            });
            let output = read(&mut BufReader::with_capacity(1 << 16, stdout));
            if output.is_err() {
                child.kill().ok();
            }
            output
        });
        let status = child.wait().map_err(could_not("wait for git"))?;
        let warnings = String::from_utf8_lossy(&warnings).into_owned();
        let stopped_by_us = output.is_err() && status.code().is_none();
        if !status.success() && !stopped_by_us {
            return Err(error::from_stderr(self.name, &warnings));
        }
        Ok(Finished { output: output?, warnings })
    }
}

/// Reads to the end, unless that is more than `limit` bytes away.
pub(crate) fn read_at_most(stdout: &mut dyn BufRead, limit: u64) -> Result<Vec<u8>, GitError> {
    let mut bytes = Vec::new();
    stdout
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)
        .map_err(could_not("read from git"))?;
    if bytes.len() as u64 > limit { Err(GitError::DiffTooLarge) } else { Ok(bytes) }
}

/// For commands that answer "no" by failing.
pub(crate) fn unless_refused<T>(result: Result<T, GitError>) -> Result<Option<T>, GitError> {
    match result {
        Err(GitError::Failed { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Splits the output of a command run with `-z`.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split_inclusive(|&byte| byte == 0)
        .map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// Joins a command's input, with `end` after each item.
pub(crate) fn terminated(items: impl IntoIterator<Item: AsRef<[u8]>>, end: u8) -> Vec<u8> {
    let mut input = Vec::new();
    for item in items {
        input.extend_from_slice(item.as_ref());
        input.push(end);
    }
    input
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_past_the_limit_stops_git() {
        let dir = tempfile::tempdir().unwrap();
        let environment = Environment::new(std::env::vars_os()).isolated();
        let input = b"line\n".repeat(100_000);
        let echo = |limit| {
            let git = Git::new(&environment, dir.path(), "stripspace").input(&input);
            git.stream(|stdout| read_at_most(stdout, limit)).map(|finished| finished.output)
        };
        assert_eq!(echo(500_000).unwrap(), input);
        assert!(matches!(echo(10), Err(GitError::DiffTooLarge)));
    }
}
