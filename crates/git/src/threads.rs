//! Spreads work over threads.

use std::thread;

/// The most git processes that share one job.
const MAX_SHARES: usize = 8;

/// Does two pieces of work at once.
pub(crate) fn in_parallel<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Gives each processor a run of `items`, of at least `fewest`, and returns their results in order.
pub(crate) fn in_shares<T: Sync, R: Send>(
    items: &[T],
    fewest: usize,
    work: impl Fn(&[T]) -> R + Sync,
) -> Vec<R> {
    let processors = thread::available_parallelism().map_or(1, usize::from).min(MAX_SHARES);
    let shares = (items.len() / fewest).clamp(1, processors);
    thread::scope(|scope| {
        let runs = items.chunks(items.len().div_ceil(shares).max(1));
        let workers: Vec<_> = runs.map(|run| scope.spawn(|| work(run))).collect();
        (workers.into_iter())
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
