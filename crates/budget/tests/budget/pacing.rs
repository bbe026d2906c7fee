//! A model's pace, and the way back from a pause.

use fleet_budget::{Command, HoldRequest};
use fleet_protocol::Moment;

use crate::{
    DAY, HAIKU, SONNET,
    desk::{Desk, granted},
    request,
};

fn paced(pace: u32) -> Desk {
    let mut desk = Desk::new();
    desk.now = Moment(DAY);
    desk.send(Command::Pace(SONNET.into(), Some(pace)));
    desk
}

/// When each of so many requests is granted, if every tick comes `late` milliseconds late.
fn grant_times(desk: &mut Desk, requests: u64, late: u64) -> Vec<u64> {
    let at_once = (0..requests).filter_map(|position| desk.ask(request(position, "run"))).count();
    let mut times = vec![desk.now.0; at_once];
    while let Some(due) = desk.wake_at {
        desk.wake_at = Some(due.after(late));
        let grants = granted(desk.wake());
        times.extend(grants.iter().map(|_| desk.now.0));
    }
    assert_eq!(times.len() as u64, requests);
    times
}

#[test]
fn a_pace_spreads_grants_evenly_and_survives_a_restart() {
    let mut desk = paced(60);
    desk.restart();
    let times = grant_times(&mut desk, 20, 0);
    assert!(
        times.windows(2).all(|pair| (1_000..=1_001).contains(&(pair[1] - pair[0]))),
        "{times:?}"
    );
}

#[test]
fn no_minute_passes_the_pace_and_late_ticks_do_not_lower_it() {
    for (pace, late) in [(1, 0), (7, 3), (3_000, 0), (3_000, 15)] {
        let times = grant_times(&mut paced(pace), 2 * u64::from(pace), late);
        for minute in times.windows(pace as usize + 1) {
            let length = minute[minute.len() - 1] - minute[0];
            assert!((60_000..60_050).contains(&length), "{pace} grants took {length} ms");
        }
    }
}

#[test]
fn a_pace_may_be_faster_than_one_grant_a_millisecond() {
    let times = grant_times(&mut paced(240_000), 400, 0);
    assert_eq!(times[399] - times[0], 101);
}

#[test]
fn a_quiet_time_saves_up_no_burst() {
    let mut desk = paced(60);
    desk.ask(request(100, "run"));
    desk.now = desk.now.after(600_000);
    let times = grant_times(&mut desk, 2, 0);
    assert_eq!(times[1] - times[0], 1_001);
}

#[test]
fn a_pace_binds_one_model_until_it_is_lifted() {
    let mut desk = paced(0);
    assert_eq!(
        (desk.ask(request(1, "run")), desk.ask(request(2, "run")), desk.wake_at),
        (None, None, None)
    );
    assert!(desk.ask(HoldRequest { model: HAIKU.into(), ..request(3, "run") }).is_some());
    assert_eq!(granted(desk.send(Command::Pace(SONNET.into(), None))), [1, 2]);
}

#[test]
fn waiters_come_back_from_a_pause_slowly_at_first() {
    let mut desk = Desk::new();
    desk.send(Command::Pause(SONNET.into(), 500));
    desk.send(Command::Pause(SONNET.into(), 300));
    let times = grant_times(&mut desk, 2_000, 0);
    assert_eq!(times[..3], [500, 510, 520]);
    assert!(times[1_999] < 2_500, "{}", times[1_999]);
}

#[test]
fn a_lone_caller_is_not_slowed_after_a_pause() {
    let mut desk = Desk::new();
    desk.send(Command::Pause(SONNET.into(), 500));
    for position in 0..100 {
        desk.now = Moment(500 + 10 * position);
        desk.pay(request(position, "run"), "0.01");
    }
    assert_eq!(desk.wake_at, None);
}

#[test]
fn a_clock_that_is_put_back_lengthens_no_pause_or_pace() {
    let mut desk = paced(60);
    desk.pay(request(0, "run"), "0.01");
    desk.send(Command::Pause(SONNET.into(), 500));
    assert_eq!(desk.ask(request(1, "run")), None);
    desk.now = Moment(1_000);
    assert_eq!(granted(desk.send(Command::Tick)), [1]);
    assert_eq!((desk.ask(request(2, "run")), desk.wake_at), (None, Some(Moment(2_001))));
}
