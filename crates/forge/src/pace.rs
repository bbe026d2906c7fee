//! When a server may be asked again.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep, sleep_until};

use crate::ForgeError;

/// The longest pause for a rate limit.
const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);

const MAX_RETRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);

/// One server's rate limit. Asking during a pause can get a GitHub App banned, so all requests wait together.
#[derive(Default)]
pub(crate) struct Pace(Mutex<Option<Instant>>);

impl Pace {
    pub(crate) fn pause_for(&self, pause: Duration) {
        let mut until = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *until = (*until).max(Some(Instant::now() + pause));
    }

    pub(crate) async fn wait(&self) -> Result<(), ForgeError> {
        loop {
            let until = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(until) = until.filter(|until| *until > Instant::now()) else { return Ok(()) };
            let left = until - Instant::now();
            if left > MAX_PAUSE {
                return Err(ForgeError::Exhausted { minutes: left.as_secs().div_ceil(60) });
            }
            sleep_until(until).await;
        }
    }
}

/// The further tries of one operation: after 1, 2, 4 and 8 seconds.
#[derive(Default)]
pub struct Retries(u32);

impl Retries {
    /// Waits for the next try, or gives the error back if it will not pass or the tries are used up.
    pub async fn after(&mut self, error: ForgeError) -> Result<(), ForgeError> {
        if !error.is_passing() || self.0 == MAX_RETRIES {
            return Err(error);
        }
        sleep(FIRST_BACKOFF * 2_u32.pow(self.0)).await;
        self.0 += 1;
        Ok(())
    }
}
