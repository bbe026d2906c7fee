//! When a model may next be called: its pace, and the pause after a 429.

use std::collections::HashMap;

use fleet_protocol::Moment;

/// Times here are microseconds, because a fast pace has gaps below a millisecond.
const MILLISECOND: u64 = 1_000;
const MINUTE: u64 = 60_000 * MILLISECOND;

/// A grant this late still counts as on time, or slow timers would lower the pace. The minute is stretched to match.
const GRACE: u64 = 20 * MILLISECOND;

/// After a pause, grant N is followed by a gap of `RAMP / (RAMP_START + N)`: 10 ms at first, and 10,000 grants in 2.2 s.
/// The gaps count from the pause's end, so a lone caller, who is slower than that, never waits.
const RAMP: u64 = 400 * MILLISECOND;
const RAMP_START: u64 = 40;

#[derive(Debug)]
struct Ramp {
    due: u64,
    grants: u64,
}

/// It is not stored: a new coordinator learns of a rate limit from the next 429.
#[derive(Debug, Default)]
pub(crate) struct Pacing {
    /// When each paced model's last grant was due.
    last_slots: HashMap<String, u64>,
    ramps: HashMap<String, Ramp>,
}

impl Pacing {
    pub(crate) fn pause(&mut self, model: &str, until: Moment, now: Moment) {
        self.ramps.retain(|_, ramp| ramp.due.saturating_add(MINUTE) > micros(now));
        let due = micros(until);
        if self.ramps.get(model).is_none_or(|ramp| ramp.due < due) {
            self.ramps.insert(model.to_owned(), Ramp { due, grants: 0 });
        }
    }

    /// The first moment for the model's next grant. A pace of 0 has none.
    pub(crate) fn due(&self, model: &str, pace: Option<u32>) -> Option<Moment> {
        let slot = pace.map_or(Some(0), |pace| self.next_slot(model, pace))?;
        let ramp = self.ramps.get(model).map_or(0, |ramp| ramp.due);
        Some(Moment(slot.max(ramp).div_ceil(MILLISECOND)))
    }

    pub(crate) fn note_grant(&mut self, model: &str, pace: Option<u32>, now: Moment) {
        if let Some(ramp) = self.ramps.get_mut(model) {
            ramp.due = ramp.due.saturating_add(RAMP / (RAMP_START + ramp.grants));
            ramp.grants += 1;
        }
        if let Some(slot) = pace.and_then(|pace| self.next_slot(model, pace)) {
            let on_time = micros(now).saturating_sub(slot) <= GRACE;
            self.last_slots.insert(model.to_owned(), if on_time { slot } else { micros(now) });
        }
    }

    fn next_slot(&self, model: &str, pace: u32) -> Option<u64> {
        let gap = (pace > 0).then(|| (MINUTE + GRACE).div_ceil(pace.into()))?;
        Some(self.last_slots.get(model).map_or(0, |last| last.saturating_add(gap)))
    }
}

fn micros(moment: Moment) -> u64 {
    moment.0.saturating_mul(MILLISECOND)
}
