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
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// The first argument that turns this program into the meter. A report path and a command follow.
pub(crate) const FLAG: &str = "--meter";

const PATIENCE: Duration = Duration::from_secs(600);
const MS_PER_TICK: f64 = 10.0;

/// What one run took.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) cpu_ms: f64,
    pub(crate) wall_ms: f64,
    /// The peak of the largest single process.
    pub(crate) rss_mb: f64,
    /// When it was started, by [`clock_ms`].
    #[serde(default)]
    pub(crate) began_ms: f64,
}

impl Cost {
    /// The median of each figure by itself, for each of several things. They take turns, so that a change in the
    /// machine's load falls on all, and the first round only warms up.
    pub(crate) fn medians<const N: usize>(
        runs: usize,
        mut round: impl FnMut() -> Result<[Self; N]>,
    ) -> Result<[Self; N]> {
        let rounds = (0..=runs).map(|_| round()).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| {
            let of = |figure: fn(Self) -> f64| {
                median(rounds[1..].iter().map(|round| figure(round[index])))
            };
            Self {
                cpu_ms: of(|it| it.cpu_ms),
                wall_ms: of(|it| it.wall_ms),
                rss_mb: of(|it| it.rss_mb),
                ..Self::default()
            }
        }))
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// A clock that all processes share.
pub(crate) fn clock_ms() -> Result<f64> {
    Ok(millis(ClockId::CLOCK_MONOTONIC.now()?.into()))
}

/// The CPU time so far of a running process, and of the children that it has waited for.
pub(crate) fn cpu_ms_of(process: u32) -> Result<f64> {
    let own = clock_getcpuclockid(Pid::from_raw(process.cast_signed()))?.now()?;
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let ticks: f64 = fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?;
    Ok(millis(own.into()) + ticks * MS_PER_TICK)
}

/// Has a program read from disk again. One that was just written is mapped in larger pieces, and so seems larger.
pub(crate) fn evict(program: &Path) -> Result<()> {
    let file = fs::File::open(program)?;
    file.sync_all()?;
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}

/// A command that runs `program` and, if that succeeds, writes its [`Cost`] to `report` as JSON.
pub(crate) fn command(program: &Path, report: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(FLAG).arg(report).arg(program);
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
    nix::sys::prctl::set_child_subreaper(true)?;

    let (started, began_ms) = (Instant::now(), clock_ms()?);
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
        cpu_ms: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e3,
        wall_ms: millis(wall),
        began_ms,
        rss_mb: usage.max_rss() as f64 * 1_024.0 / 1e6,
    })
}

/// Gives up on a wait that takes too long. Its thread then ends with the process.
fn patiently<T: Send + 'static>(wait: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || sender.send(wait()));
    receiver.recv_timeout(PATIENCE).ok()
}
