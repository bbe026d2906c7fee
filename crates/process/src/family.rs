//! Finds and kills all that one command started. Without Linux's `/proc` that is its process group only.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::proc;

/// How often to look again for processes that are still dying or multiplying.
const MAX_SWEEPS: usize = 200;
const SWEEP_PAUSE: Duration = Duration::from_millis(1);
/// Process ids cannot have come full circle in this time.
const BRIEF: Duration = Duration::from_millis(500);
/// The most ids to try one by one. Past that, listing every process is as quick.
const MAX_RECENT_IDS: i32 = 1_000;

/// A command and its descendants: those in its session, and those that left it but still carry its marker.
pub(crate) struct Family {
    leader: Pid,
    marker: String,
    started: Instant,
    /// When the leader started, in the kernel's ticks. No older process is looked into.
    start_tick: u64,
}

enum Kinship {
    Member,
    Stranger,
    /// In the middle of starting a program, when its variables cannot be read.
    NotYetKnown,
}

impl Family {
    /// The family of a session leader that was spawned at `started` and has not been reaped.
    pub(crate) fn new(leader: Pid, marker: String, started: Instant) -> Self {
        let start_tick = Stat::read(leader.as_raw()).map_or(0, |stat| stat.start_tick);
        Self { leader, marker, started, start_tick }
    }

    /// Asks the process group to end.
    pub(crate) fn terminate(&self) {
        let _ = killpg(self.leader, Signal::SIGTERM);
    }

    /// Whether anything is left of the process group.
    pub(crate) fn group_exists(&self) -> bool {
        killpg(self.leader, None).is_ok()
    }

    /// Kills every member, and blocks until they have gone. True if there was one.
    pub(crate) fn kill(&self) -> bool {
        let mut found = killpg(self.leader, Signal::SIGKILL).is_ok();
        for _ in 0..MAX_SWEEPS {
            let mut settled = true;
            self.for_each_candidate(|id| match self.kinship(id) {
                Kinship::Member => {
                    found = true;
                    settled &= kill(Pid::from_raw(id), Signal::SIGKILL).is_err();
                }
                Kinship::NotYetKnown => settled = false,
                Kinship::Stranger => {}
            });
            if settled {
                break;
            }
            std::thread::sleep(SWEEP_PAUSE);
        }
        found
    }

    /// After a brief command only the ids given out since can matter, however many processes the machine has.
    fn for_each_candidate(&self, mut visit: impl FnMut(i32)) {
        let leader = self.leader.as_raw();
        let is_near = |last: &i32| (leader..leader + MAX_RECENT_IDS).contains(last);
        let mut next = leader;
        // The range is read again, since a process may fork and exit just ahead of its visit.
        while let Some(last) = newest_id().filter(is_near)
            && self.started.elapsed() < BRIEF
        {
            if last < next {
                return;
            }
            (next..=last).for_each(&mut visit);
            next = last + 1;
        }
        proc::process_ids().for_each(visit);
    }

    fn kinship(&self, id: i32) -> Kinship {
        let may_belong = |stat: &Stat| stat.has_memory && stat.start_tick >= self.start_tick;
        let Some(before) = Stat::read(id).filter(may_belong) else { return Kinship::Stranger };
        if before.session == self.leader.as_raw() {
            return Kinship::Member;
        }
        let Some(variables) = proc::read(&format!("{id}/environ")) else {
            return Kinship::Stranger;
        };
        if variables.split(|byte| *byte == 0).any(|entry| entry.starts_with(self.marker.as_bytes()))
        {
            return Kinship::Member;
        }
        match Stat::read(id) {
            Some(after) if after.code_start == 0 || after.stack_start != before.stack_start => {
                Kinship::NotYetKnown
            }
            Some(_) if before.code_start == 0 => Kinship::NotYetKnown,
            _ => Kinship::Stranger,
        }
    }
}

fn newest_id() -> Option<i32> {
    str::from_utf8(&proc::read("sys/kernel/ns_last_pid")?).ok()?.trim().parse().ok()
}

/// Some fields of `/proc/ID/stat`.
struct Stat {
    session: i32,
    start_tick: u64,
    /// False for a dead process and for a kernel thread.
    has_memory: bool,
    /// Zero until a program is loaded.
    code_start: u64,
    /// Moves when another program is loaded.
    stack_start: u64,
}

impl Stat {
    fn read(id: i32) -> Option<Self> {
        let bytes = proc::read(&format!("{id}/stat"))?;
        let text = String::from_utf8_lossy(&bytes);
        // The second field is the program's name in brackets, which may hold anything.
        let fields: Vec<&str> = text.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            session: field(6)?.try_into().ok()?,
            start_tick: field(22)?,
            has_memory: field(23)? > 0,
            code_start: field(26)?,
            stack_start: field(28)?,
        })
    }
}
