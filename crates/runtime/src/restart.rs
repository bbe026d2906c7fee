//! When a failed actor is started again.

use std::time::Duration;

use tokio::time::Instant;

/// How often an agent is restarted before it fails for good. Five quiet minutes clear the count.
pub const MAX_RESTARTS: u32 = 3;

/// How many workers may die under an agent before it is taken to be the cause.
pub const MAX_DEATHS: u32 = 5;

const QUIET_SPELL: Duration = Duration::from_secs(300);
const FIRST_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Restarts {
    count: u32,
    last: Option<Instant>,
}

impl Restarts {
    /// Counts a failure, and says how long to wait, or `None` to give up.
    pub(crate) fn after_failure(&mut self, now: Instant) -> Option<Duration> {
        if self.last.replace(now).is_some_and(|last| now - last > QUIET_SPELL) {
            self.count = 0;
        }
        self.count += 1;
        (self.count <= MAX_RESTARTS).then(|| FIRST_DELAY * 3_u32.pow(self.count - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_until_the_limit_and_a_quiet_spell_clears_them() {
        let (mut restarts, start) = (Restarts::default(), Instant::now());
        let delays = [0, 1, 2, 400, 401, 402, 403].map(|second| {
            restarts
                .after_failure(start + Duration::from_secs(second))
                .map(|delay| delay.as_millis())
        });
        assert_eq!(
            delays,
            [Some(100), Some(300), Some(900), Some(100), Some(300), Some(900), None]
        );
    }
}
