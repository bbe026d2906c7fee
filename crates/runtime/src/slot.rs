//! A worker's slots. An agent has one while any of its tasks works, and none while it only waits.

use std::{
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

/// A shorter wait keeps the slot, or every grant would let another agent in.
const BRIEF_WAIT: Duration = Duration::from_millis(500);

/// One task's share in its agent's slot. The slot is free once no share holds it.
#[derive(Clone)]
pub(crate) struct Slot {
    slots: Arc<Semaphore>,
    agents: Arc<Mutex<Weak<OwnedSemaphorePermit>>>,
    held: Option<Arc<OwnedSemaphorePermit>>,
}

impl Slot {
    /// A new agent's, which is held if one is free.
    pub(crate) fn among(slots: &Arc<Semaphore>) -> Self {
        let held = slots.clone().try_acquire_owned().ok().map(Arc::new);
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
                None => self.slots.clone().acquire_owned().await.ok().map(Arc::new),
                held => held,
            };
            *agents = self.held.as_ref().map_or_else(Weak::new, Arc::downgrade);
        }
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
