//! Works through a growing stack of jobs, with more threads only when they pay.
//!
//! The caller starts alone, so a small tree costs no thread. A worker that finds the stack empty leaves instead
//! of waiting, and one that keeps finding more starts a helper. Nobody sleeps or spins.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope};

use parking_lot::Mutex;

/// A worker does this many jobs between attempts to start a helper, so that starting one is cheap by comparison.
const JOBS_PER_HELPER: usize = 32;
/// Beyond this, threads mostly contend in the file system.
const MAX_THREADS: usize = 12;

/// Workers in the whole process. When other calls keep the cores busy, a helper would only add cost.
static WORKERS: AtomicUsize = AtomicUsize::new(0);
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS));

/// Jobs not yet taken. The newest goes first, which keeps a walk's open folders few.
pub(super) struct Jobs<J>(Mutex<Vec<J>>);

impl<J> Jobs<J> {
    /// Adds a job for whichever worker is free first.
    pub(super) fn push(&self, job: J) {
        self.0.lock().push(job);
    }

    fn pop(&self) -> Option<J> {
        self.0.lock().pop()
    }
}

/// One count in `WORKERS`.
struct Seat;

impl Seat {
    fn take() -> Self {
        WORKERS.fetch_add(1, Ordering::Relaxed);
        Self
    }

    fn take_if_free() -> Option<Self> {
        let add_one = |busy| (busy < *CORES).then_some(busy + 1);
        WORKERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add_one).ok().map(|_| Self)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        WORKERS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Does `first` and every job that follows from it. Each thread gets its own worker from `new_worker`.
pub(super) fn work_through<J: Send, W: FnMut(J, &Jobs<J>)>(
    first: J,
    new_worker: impl Fn() -> W + Sync,
) {
    let jobs = Jobs(Mutex::new(vec![first]));
    thread::scope(|scope| work(scope, &jobs, &new_worker, Seat::take()));
}

fn work<'scope, J: Send, W: FnMut(J, &Jobs<J>)>(
    scope: &'scope Scope<'scope, '_>,
    jobs: &'scope Jobs<J>,
    new_worker: &'scope (impl Fn() -> W + Sync),
    _seat: Seat,
) {
    let mut worker = new_worker();
    let mut done = 0;
    while let Some(job) = jobs.pop() {
        if done >= JOBS_PER_HELPER
            && !jobs.0.lock().is_empty()
            && let Some(seat) = Seat::take_if_free()
        {
            done = 0;
            // If no thread can be had, this worker does the rest itself.
            let _ = thread::Builder::new()
                .spawn_scoped(scope, move || work(scope, jobs, new_worker, seat));
        }
        worker(job, jobs);
        done += 1;
    }
}
