//! Limits that change and turn, the fleet's pause, exhaustion and the statement.

use fleet_budget::{Answer, Closing, Command, HoldRequest, Limit, NoPrice, Period};
use fleet_protocol::{Moment, ScopeId};

use crate::{
    DAY, SONNET,
    desk::{Desk, granted},
    fleet, hold, request, team_request, usd,
};

fn web(position: u64) -> HoldRequest {
    team_request(position, "web", "a")
}

fn refusal(answer: Option<Answer>) -> String {
    let Some(Answer::Refused(reason)) = answer else { panic!("{answer:?} is no refusal") };
    reason
}

#[test]
fn a_limit_for_each_period_holds_at_once() {
    let mut desk = Desk::with_limit("1", Period::Day);
    desk.limit("fleet", "1.50", Period::Month);
    desk.pay(web(1), "0.97");
    assert!(refusal(desk.ask(web(2))).starts_with("fleet has $0.03 of $1.00 a day left"));
    desk.now = Moment(DAY);
    desk.pay(web(3), "0.50");
    assert!(refusal(desk.ask(web(4))).starts_with("fleet has $0.03 of $1.50 a month left"));
    desk.send(Command::Unlimit(fleet(), Period::Month));
    desk.restart();
    assert_eq!(
        desk.grants.ledger().limits(&fleet()),
        [Limit { amount: usd("1"), period: Period::Day }]
    );
    desk.pay(web(5), "0.01");
}

#[test]
fn raising_or_removing_a_limit_serves_the_queue() {
    for change in [
        Command::Limit(fleet(), Limit::forever(usd("5"))),
        Command::Unlimit(fleet(), Period::Forever),
    ] {
        let mut desk = Desk::with_limit("0.10", Period::Forever);
        desk.ask(web(1));
        assert_eq!(desk.ask(web(2)), None);
        assert_eq!(desk.send(change), [(2, Answer::Granted(32_000))]);
    }
}

#[test]
fn a_waiter_is_served_when_its_period_turns() {
    // Day 40 is the 10th of February 1970, and day 364 is New Year's Eve.
    for (period, today, turn) in
        [(Period::Day, 40, 41), (Period::Month, 40, 59), (Period::Month, 364, 365)]
    {
        let mut desk = Desk::with_limit("0.10", period);
        desk.now = Moment(today * DAY + 5);
        desk.ask(web(1));
        assert_eq!((desk.ask(web(2)), desk.wake_at), (None, Some(Moment(turn * DAY))));
        assert_eq!((granted(desk.wake()), desk.wake_at), (vec![2], None));
    }
}

#[test]
fn requests_queue_while_the_fleet_is_suspended_even_across_a_restart() {
    let mut desk = Desk::new();
    desk.send(Command::Suspend(true));
    desk.restart();
    assert_eq!((desk.ask(web(1)), desk.ask(web(2))), (None, None));
    assert_eq!(granted(desk.send(Command::Suspend(false))), [1, 2]);
}

#[test]
fn a_limit_set_while_an_unpriced_call_queues_stops_it() {
    let mut desk = Desk::new();
    desk.send(Command::Suspend(true));
    desk.ask(HoldRequest { model: "local".into(), ..web(1) });
    desk.limit("team:web", "5", Period::Day);
    assert_eq!(
        desk.send(Command::Suspend(false)),
        [(1, Answer::Unpriced(NoPrice("local".into())))]
    );
}

#[test]
fn a_shared_limit_set_at_or_below_its_spend_exhausts_it() {
    let mut desk = Desk::new();
    desk.pay(web(1), "2");
    desk.ask(web(2));
    for (scope, amount, reason) in [
        ("team:web", "2.01", None),
        ("team:web", "2", Some("team:web has $0.00 of $2.00 a day left")),
        ("fleet", "1", Some("fleet has $0.00 of $1.00 a day left")),
        ("repository:a/b", "0", Some("repository:a/b has $0.00 of $0.00 a day left")),
        ("run:a", "1", None),
    ] {
        desk.limit(scope, amount, Period::Day);
        let expected = reason.map(|reason| (ScopeId::new(scope), reason.to_owned()));
        assert_eq!(desk.exhausted, Vec::from_iter(expected), "{scope} at {amount}");
    }
}

#[test]
fn a_refusal_exhausts_a_shared_scope_only_when_little_is_left() {
    // Two of the smallest replies cost $0.12288, which is above 2% of $1 and below 2% of $20.
    for (limit, spent, exhausts) in
        [("20", "19.60", false), ("20", "19.61", true), ("1", "0.877", false), ("1", "0.878", true)]
    {
        let mut desk = Desk::new();
        desk.limit("team:web", limit, Period::Day);
        desk.pay(web(1), spent);
        let reason = refusal(desk.ask(HoldRequest { input_tokens: 100_000, ..web(2) }));
        let left = usd(limit) - usd(spent);
        assert_eq!(
            reason,
            format!(
                "team:web has {left} of ${limit}.00 a day left, and the next call could cost $0.4801"
            )
        );
        assert_eq!(
            desk.exhausted,
            Vec::from_iter(exhausts.then(|| (ScopeId::new("team:web"), reason)))
        );
    }
}

#[test]
fn a_runs_own_limit_exhausts_nothing_and_hides_no_exhaustion() {
    let mut desk = Desk::new();
    desk.limit("run:a/1", "0.01", Period::Forever);
    assert_eq!(
        refusal(desk.ask(web(1))),
        "$0.01 of $0.01 is left, and the next call could cost $0.0717"
    );
    assert_eq!(desk.exhausted, []);
    desk.limit("run:a/2", "0.01", Period::Forever);
    desk.limit("fleet", "0.01", Period::Forever);
    let reason = refusal(desk.ask(web(2)));
    assert_eq!(desk.exhausted, [(fleet(), reason)]);
}

#[test]
fn many_refusals_at_once_tell_of_one_exhaustion() {
    let mut desk = Desk::with_limit("0.10", Period::Forever);
    (1..5).for_each(|position| drop(desk.ask(web(position))));
    assert_eq!((desk.settle(1, "0.07").len(), desk.exhausted.len()), (3, 1));
}

#[test]
fn a_statement_has_the_shared_scopes_by_period() {
    let mut desk = Desk::new();
    desk.limit("repository:a/b", "7", Period::Month);
    for (day, cost) in [(0, "1"), (31, "2"), (32, "4")] {
        desk.now = Moment(day * DAY);
        desk.pay(web(day), cost);
    }
    desk.send(Command::Pace(SONNET.into(), Some(60)));
    desk.send(Command::Suspend(true));
    desk.ask(web(100));
    let statement = desk.grants.statement(desk.now);
    let rows = statement.scopes.iter().map(|row| {
        let [forever, month, day] = [&row.forever, &row.month, &row.day].map(|spend| spend.total());
        format!("{} {} {forever} {month} {day}", row.scope, row.limits.len())
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            "fleet 0 $7.00 $6.00 $4.00",
            "team:web 0 $7.00 $6.00 $4.00",
            "repository:a/b 1 $0.00 $0.00 $0.00"
        ]
    );
    assert_eq!((statement.suspended, statement.waiting, statement.paces[SONNET]), (true, 1, 60));
    let json = serde_json::to_string(&statement).unwrap();
    assert_eq!(statement, serde_json::from_str(&json).unwrap());
}

#[test]
fn a_statement_lists_the_newest_thousand_unconfirmed_holds() {
    let mut desk = Desk::new();
    for position in (0..1_010).rev() {
        desk.now = desk.now.after(1);
        desk.ask(request(position, "run"));
        desk.send(Command::Close(hold(position), Closing::Unconfirmed));
    }
    let listed = desk.grants.statement(desk.now).unconfirmed;
    assert!(listed.iter().map(|(id, _)| id.position).eq(0..1_000));
}
