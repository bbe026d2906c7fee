//! Spend over time.

use fleet_budget::{Closing, Command, Period, Trend};
use fleet_protocol::{Moment, ScopeId};

use crate::{DAY, desk::Desk, hold, request, team_request, usd};

const MINUTE: u64 = 60_000;

fn trends(desk: &Desk) -> Vec<Trend> {
    desk.grants.ledger().trends(None, desk.now)
}

#[track_caller]
fn assert_points(trend: &Trend, wanted: &[(u64, &str)]) {
    let wanted: Vec<_> = wanted.iter().map(|(at, spent)| (Moment(*at), usd(spent))).collect();
    assert_eq!(trend.points, wanted);
}

#[test]
fn spend_is_by_the_minute_today_and_by_the_day_before_and_outlasts_a_checkpoint() {
    let mut desk = Desk::with_limit("100", Period::Month);
    desk.limit("fleet", "50", Period::Day);
    let (yesterday, today) = (31 * DAY, 32 * DAY);
    let calls = [
        (yesterday - 1, "8"),
        (yesterday + 5, "4"),
        (today + MINUTE + 5, "1"),
        (today + 9 * MINUTE, "2"),
    ];
    for (position, (at, cost)) in (0..).zip(calls) {
        desk.now = Moment(at);
        desk.pay(request(position, "run"), cost);
    }
    desk.now = desk.now.after(5);
    let (before, minute) = (trends(&desk), |count| today + count * MINUTE);
    let [month, day] = &before[..] else { panic!("{before:?}") };
    assert_points(day, &[(minute(1), "0"), (minute(2), "1"), (minute(9), "1"), (desk.now.0, "3")]);
    assert_points(
        month,
        &[
            (yesterday, "0"),
            (today, "4"),
            (minute(1), "4"),
            (minute(2), "5"),
            (minute(9), "5"),
            (desk.now.0, "7"),
        ],
    );
    assert_eq!((day.limit, day.turns), (Some(usd("50")), Some(Moment(today + DAY))));
    desk.checkpoint();
    desk.restart();
    assert_eq!(trends(&desk), before);
}

#[test]
fn a_reconciled_call_counts_at_its_true_cost_when_it_was_made() {
    let mut desk = Desk::new();
    desk.ask(request(0, "run"));
    desk.send(Command::Close(hold(0), Closing::Unconfirmed));
    desk.now = Moment(5 * MINUTE);
    assert_eq!(trends(&desk)[0].points[1], (Moment(MINUTE), desk.spend().unconfirmed));
    desk.send(Command::Reconcile(hold(0), usd("0.01")));
    assert_points(&trends(&desk)[0], &[(0, "0"), (MINUTE, "0.01"), (5 * MINUTE, "0.01")]);
}

#[test]
fn the_fleet_and_the_fullest_come_first_with_few_points() {
    let mut desk = Desk::new();
    for minute in 0..1_000 {
        desk.now = Moment(minute * MINUTE);
        desk.pay(team_request(minute, &(minute % 60).to_string(), "s"), "0.01");
    }
    desk.limit("team:59", "1", Period::Forever);
    desk.limit("team:7", "9", Period::Forever);
    let all = trends(&desk);
    let names: Vec<_> = all.iter().take(3).map(|trend| trend.scope.as_str()).collect();
    assert_eq!((names, all.len()), (vec!["fleet", "team:59", "team:7"], 48));
    assert!(all[0].points.len() <= 121 && all[0].points.last() == Some(&(desk.now, usd("10"))));
    assert_eq!(desk.grants.ledger().trends(Some(&[ScopeId::team("7")]), desk.now), all[2..3]);
}

#[test]
fn a_clock_that_is_put_back_over_midnight_does_not_show_tomorrows_spend_today() {
    let mut desk = Desk::new();
    for (position, at, cost) in [(0, DAY + 5, "4"), (1, DAY - MINUTE, "1")] {
        desk.now = Moment(at);
        desk.pay(request(position, "run"), cost);
    }
    assert_points(&trends(&desk)[0], &[(DAY - MINUTE, "1")]);
}
