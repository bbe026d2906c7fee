//! When a server may be asked again.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{ForgeError, github};

/// The longest pause for a rate limit.
const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);

const MAX_RETRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);

/// GitHub's cloud lets so many things be created in a minute and in an hour, and no answer says how many are left.
const CREATIONS: [(usize, Duration); 2] = [(80, Duration::from_secs(60)), (500, HOUR)];
const HOUR: Duration = Duration::from_secs(3_600);

/// Keeps the servers' rate limits. Asking during a pause can get a GitHub App banned, so all requests wait together.
#[async_trait]
pub trait Pacer: Send + Sync {
    /// How long to wait before asking this again. Zero means that the request may go now.
    async fn turn(&self, server: &str, creates: bool) -> Result<Duration, ForgeError>;

    /// Notes that a server wants to be left alone.
    async fn pause(&self, server: &str, pause: Duration);
}

pub(crate) async fn wait(pacer: &dyn Pacer, server: &str, creates: bool) -> Result<(), ForgeError> {
    loop {
        match pacer.turn(server, creates).await? {
            Duration::ZERO => return Ok(()),
            left if left > MAX_PAUSE => {
                return Err(ForgeError::Exhausted { minutes: left.as_secs().div_ceil(60) });
            }
            left => sleep(left).await,
        }
    }
}

#[derive(Default)]
struct Pace {
    paused_until: Option<Instant>,
    /// Those of the last hour.
    creations: VecDeque<Instant>,
}

/// A [`Pacer`] in this process's memory.
#[derive(Default)]
pub struct Paces(Mutex<HashMap<String, Pace>>);

impl Paces {
    fn of<T>(&self, server: &str, work: impl FnOnce(&mut Pace, Instant) -> T) -> T {
        let mut paces = self.0.lock();
        work(paces.entry(server.to_owned()).or_default(), Instant::now())
    }
}

#[async_trait]
impl Pacer for Paces {
    async fn turn(&self, server: &str, creates: bool) -> Result<Duration, ForgeError> {
        Ok(self.of(server, |Pace { paused_until, creations }, now| {
            let paused = paused_until.map_or(Duration::ZERO, |until| until - now);
            if !paused.is_zero() || !creates || !github::is_cloud(server) {
                return paused;
            }
            creations.retain(|made| now - *made < HOUR);
            let wait = |(most, span): (usize, Duration)| {
                Some(creations[creations.len().checked_sub(most)?] + span - now)
            };
            let wait = CREATIONS.into_iter().filter_map(wait).max().unwrap_or_default();
            creations.extend(wait.is_zero().then_some(now));
            wait
        }))
    }

    async fn pause(&self, server: &str, pause: Duration) {
        self.of(server, |pace, now| pace.paused_until = pace.paused_until.max(Some(now + pause)));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_creations_in_githubs_cloud_are_counted() {
        let paces = Paces::default();
        for (server, creates, granted) in [
            ("https://github.com", true, 80),
            ("https://github.com", false, 100),
            ("https://h.test", true, 100),
        ] {
            let mut count = 0;
            for _ in 0..100 {
                count += usize::from(paces.turn(server, creates).await.unwrap().is_zero());
            }
            assert_eq!(count, granted, "{server} {creates}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_hours_creations_are_spread_over_its_minutes_and_the_next_is_put_off() {
        let (paces, began) = (Paces::default(), Instant::now());
        let create = || wait(&paces, "https://github.com", true);
        for _ in 0..500 {
            create().await.unwrap();
        }
        assert_eq!(began.elapsed().as_secs(), 6 * 60);
        assert!(matches!(create().await, Err(ForgeError::Exhausted { minutes: 54 })));
        sleep(HOUR - began.elapsed()).await;
        create().await.unwrap();
    }
}
