//! A worker's slots. An agent has one while any of its tasks works, and none while it only waits.

use std::{
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

/// A shorter wait keeps the slot, or every grant would let another agent in.
const BRIEF_WAIT: Duration = Duration::from_millis(500);

/// For each slot, how many calls may wait for the budget before the worker stops taking tickets. Without a limit, a long
/// rate limit would have it check out every queued run. These calls wait for nothing in the queue, so it cannot deadlock.
const STALLED_PER_SLOT: usize = 8;

/// All of a worker's slots.
#[derive(Clone)]
pub(crate) struct Slots {
    free: Arc<Semaphore>,
    /// Has a token for each call that waits for the budget.
    stalled: TaskTracker,
    most_stalled: usize,
}

impl Slots {
    pub(crate) fn new(count: usize) -> Self {
        let most_stalled = count.saturating_mul(STALLED_PER_SLOT);
        Self { free: Semaphore::new(count).into(), stalled: TaskTracker::new(), most_stalled }
    }

    pub(crate) fn free(&self) -> usize {
        self.free.available_permits()
    }

    /// Waits until there is room for another agent, and takes nothing.
    pub(crate) async fn room(&self) {
        while self.free.acquire().await.is_ok() && self.stalled.len() >= self.most_stalled {
            tokio::time::sleep(BRIEF_WAIT / 10).await;
        }
    }
}

/// One task's share in its agent's slot. The slot is free once no share holds it.
#[derive(Clone)]
pub(crate) struct Slot {
    slots: Slots,
    agents: Arc<Mutex<Weak<OwnedSemaphorePermit>>>,
    held: Option<Arc<OwnedSemaphorePermit>>,
}

impl Slot {
    /// A new agent's, which is held if one is free.
    pub(crate) fn among(slots: &Slots) -> Self {
        let held = slots.free.clone().try_acquire_owned().ok().map(Arc::new);
        let agents = Arc::new(held.as_ref().map_or_else(Weak::new, Arc::downgrade).into());
        Self { slots: slots.clone(), agents, held }
    }

    /// A share for another task, which holds the slot only if the agent has it now.
    pub(crate) fn share(&self) -> Self {
        let held = self.agents.try_lock().ok().and_then(|held| held.upgrade());
        Self { held, ..self.clone() }
    }

    /// A share that does not hold the slot.
    pub(crate) fn idle(&self) -> Self {
        Self { held: None, ..self.clone() }
    }

    pub(crate) async fn take(&mut self) {
        if self.held.is_none() {
            let mut agents = self.agents.lock().await;
            self.held = match agents.upgrade() {
                None => self.slots.free.clone().acquire_owned().await.ok().map(Arc::new),
                held => held,
            };
            *agents = self.held.as_ref().map_or_else(Weak::new, Arc::downgrade);
        }
    }

    /// As [`lend_during`](Self::lend_during), for a wait for the budget or the provider.
    pub(crate) async fn stall_during<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let _stalled = self.slots.stalled.token();
        self.lend_during(wait).await
    }

    /// Waits, and lets another agent work meanwhile.
    pub(crate) async fn lend_during<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        if let Ok(done) = tokio::time::timeout(BRIEF_WAIT, &mut wait).await {
            return done;
        }
        self.held = None;
        let done = wait.await;
        self.take().await;
        done
    }
}
