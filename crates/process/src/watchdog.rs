//! The small shell that cleans up when Fleet cannot.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::unistd::Pid;

static IS_NEEDED: AtomicBool = AtomicBool::new(true);

/// Starts no more watchdogs, in a process whose container ends with it. Each costs a command a second shell.
pub fn forgo_watchdogs() {
    IS_NEEDED.store(false, Ordering::Relaxed);
}

/// Blocks on a pipe that only Fleet holds, so it wakes however Fleet dies.
///
/// It has a process group of its own, which no signal to Fleet's group or the command's reaches.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Starts watching for the processes that carry `marker`.
    pub(crate) fn start(marker: &str) -> io::Result<Option<Self>> {
        if !IS_NEEDED.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let mut search_path = std::ffi::OsString::from("/usr/bin:/bin:");
        search_path.push(std::env::var_os("PATH").unwrap_or_default());
        let started = Command::new("/bin/sh")
            .args(["-c", include_str!("watchdog.sh"), "fleet-watchdog", marker])
            .env_clear()
            .env("PATH", search_path)
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        started.map(Self).map(Some).map_err(|error| {
            io::Error::other(format!("cannot start the watchdog /bin/sh: {error}"))
        })
    }

    /// Adds the session that `leader` leads.
    pub(crate) fn watch(&mut self, leader: Pid) -> io::Result<()> {
        let pipe = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        // One write, so that half a number is never taken for another process.
        pipe.write_all(format!("{leader}\n").as_bytes())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}
