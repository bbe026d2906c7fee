//! Measures one program from a fresh copy of this process.
//!
//! The copy has no other children, so the kernel's totals for its children are the program's alone. It is also
//! small, which matters because Linux starts a child's peak RSS at that of its parent.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// The first argument that turns this program into the meter. A report path and a command follow.
pub(crate) const FLAG: &str = "--meter";

const PATIENCE: Duration = Duration::from_secs(120);
const BYTES_PER_RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

/// What one run took.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) cpu_micros: u64,
    pub(crate) wall_micros: u64,
    /// The peak of the largest single process.
    pub(crate) rss_bytes: u64,
}

impl Cost {
    /// The median of each figure by itself.
    pub(crate) fn median(costs: &[Cost]) -> Cost {
        let median = |figure: fn(&Cost) -> u64| {
            let mut values: Vec<_> = costs.iter().map(figure).collect();
            values.sort_unstable();
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        Cost {
            cpu_micros: median(|cost| cost.cpu_micros),
            wall_micros: median(|cost| cost.wall_micros),
            rss_bytes: median(|cost| cost.rss_bytes),
        }
    }
}

/// A command that runs `program` and, if that succeeds, writes its [`Cost`] to `report` as JSON.
pub(crate) fn command(program: &Path, report: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(FLAG).arg(report).arg(std::path::absolute(program)?);
    Ok(command)
}

pub(crate) fn main(arguments: &[OsString]) -> Result<ExitCode> {
    let [report, program, arguments @ ..] = arguments else {
        bail!("{FLAG} needs a report path and a program")
    };
    let cost = measure(Command::new(program).args(arguments))?;
    fs::write(report, serde_json::to_vec(&cost)?)?;
    Ok(ExitCode::SUCCESS)
}

fn measure(command: &mut Command) -> Result<Cost> {
    // Descendants that outlive the program become our children, and so are counted too.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;

    let started = Instant::now();
    let mut child = command.spawn().context("cannot start the program")?;
    let pid = Pid::from_raw(child.id().try_into()?);
    let Some((status, wall)) = patiently(move || (child.wait(), started.elapsed())) else {
        kill(pid, Signal::SIGKILL)?;
        bail!("the program was killed after {PATIENCE:?}");
    };
    let status = status?;
    if !status.success() {
        bail!("the program ended with {status}");
    }
    patiently(|| while nix::sys::wait::wait().is_ok() {})
        .context("the program left a process running")?;

    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok(Cost {
        cpu_micros: (usage.user_time() + usage.system_time()).num_microseconds().try_into()?,
        wall_micros: wall.as_micros().try_into()?,
        rss_bytes: u64::try_from(usage.max_rss())? * BYTES_PER_RSS_UNIT,
    })
}

/// Gives up on a wait that takes too long. Its thread then ends with the process.
fn patiently<T: Send + 'static>(wait: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || sender.send(wait()));
    receiver.recv_timeout(PATIENCE).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_has_its_own_median() {
        let cost = |cpu_micros, wall_micros| Cost { cpu_micros, wall_micros, rss_bytes: 1 };
        assert_eq!(Cost::median(&[cost(900, 20), cost(2, 30), cost(4, 10)]), cost(4, 20));
        assert_eq!(Cost::median(&[cost(2, 30), cost(4, 10)]), cost(3, 20));
    }
}
