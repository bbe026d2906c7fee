use fleet_budget::{Answer, Closing, Command, HoldRequest, Period};
use fleet_protocol::Moment;

use crate::{DAY, SONNET, desk::Desk, fleet, hold, request, usd};

#[test]
fn max_tokens_is_whole_while_there_is_room() {
    assert_eq!(
        Desk::with_limit("10", Period::Forever).ask(request(1, "run")),
        Some(Answer::Granted(32_000))
    );
}

#[test]
fn short_room_is_shared_so_that_calls_overlap() {
    let mut desk = Desk::with_limit("1", Period::Forever);
    let answers: Vec<_> =
        (0..9).filter_map(|position| desk.ask(request(position, "run"))).collect();
    assert_eq!(answers.len(), 8);
    assert_eq!((&answers[0], &answers[7]), (&Answer::Granted(15_151), &Answer::Granted(4_096)));
}

#[test]
fn the_queue_serves_foreground_first_then_in_order() {
    let mut desk = Desk::with_limit("0.10", Period::Forever);
    desk.ask(request(0, "run"));
    for (position, background) in [(1, true), (2, false), (3, false)] {
        assert_eq!(desk.ask(HoldRequest { background, ..request(position, "run") }), None);
    }
    for (done, next) in [(0, 2), (2, 3), (3, 1)] {
        assert_eq!(desk.settle(done, "0"), [(next, Answer::Granted(4_096))]);
    }
}

#[test]
fn a_refusal_waits_for_calls_in_flight_and_ends_only_its_run() {
    let mut desk = Desk::with_limit("0.20", Period::Forever);
    desk.ask(request(0, "small"));
    assert_eq!(desk.ask(HoldRequest { input_tokens: 30_000, ..request(1, "large") }), None);
    assert_eq!(desk.ask(request(2, "small")), None, "nobody overtakes");
    assert_eq!(desk.ask(request(3, "large")), None);
    let refused = Answer::Refused(
        "fleet has $0.15 of $0.20 in all left, and the next call could cost $0.1913".into(),
    );
    assert_eq!(
        desk.settle(0, "0.05"),
        [(1, refused.clone()), (3, refused), (2, Answer::Granted(4_096))]
    );
}

#[test]
fn a_loose_bound_is_tightened_before_anything_is_cut_or_refused() {
    let mut desk = Desk::with_limit("1", Period::Forever);
    let loose = HoldRequest { input_tokens: 400_000, can_tighten: true, ..request(1, "run") };
    assert_eq!(desk.ask(loose), Some(Answer::Tighten));
    assert!(matches!(
        desk.ask(HoldRequest { input_tokens: 100_000, ..request(1, "run") }),
        Some(Answer::Granted(_))
    ));
}

#[test]
fn a_second_try_after_a_cut_takes_all_that_fits() {
    let mut desk = Desk::with_limit("1", Period::Forever);
    assert_eq!(
        desk.ask(HoldRequest { at_least: Some(8_192), ..request(1, "run") }),
        Some(Answer::Granted(32_000))
    );
}

#[test]
fn unconfirmed_spend_counts_until_it_is_reconciled() {
    let mut desk = Desk::with_limit("10", Period::Forever);
    desk.ask(request(1, "run"));
    let held = desk.spend().held;
    desk.send(Command::Abandon(None));
    assert_eq!((desk.spend().unconfirmed, desk.spend().total()), (held, held));
    desk.settle(1, "0.01");
    desk.settle(1, "0.01");
    assert_eq!((desk.spend().confirmed, desk.spend().total()), (usd("0.01"), usd("0.01")));
    assert_eq!(desk.spend().by_model[SONNET].1, usd("0.01"));
}

#[test]
fn usage_above_a_hold_is_recorded_in_full() {
    let mut desk = Desk::with_limit("10", Period::Forever);
    desk.ask(request(1, "run"));
    let held = desk.spend().held;
    desk.settle(1, "2");
    assert_eq!((desk.spend().confirmed, desk.spend().overrun), (usd("2"), usd("2") - held));
}

#[test]
fn a_hold_belongs_to_the_day_that_granted_it() {
    let mut desk = Desk::with_limit("0.10", Period::Day);
    desk.now = Moment(DAY - 1);
    desk.ask(request(1, "run"));
    desk.now = Moment(DAY);
    desk.settle(1, "0.07");
    assert_eq!(desk.ask(request(2, "run")), Some(Answer::Granted(4_096)));
    assert_eq!(
        desk.grants.ledger().spend(&fleet(), Period::Day, Moment(0)).unwrap().confirmed,
        usd("0.07")
    );
}

#[test]
fn a_model_with_no_price_is_refused_only_under_a_limit() {
    let mut desk = Desk::with_limit("10", Period::Forever);
    let unpriced = |position| HoldRequest { model: "local".into(), ..request(position, "run") };
    assert!(matches!(desk.ask(unpriced(1)), Some(Answer::Unpriced(_))));
    assert_eq!(
        desk.ask(HoldRequest { shared_scopes: vec![], ..unpriced(2) }),
        Some(Answer::Granted(32_000))
    );
}

#[test]
fn a_pause_holds_back_one_model_until_its_end() {
    let mut desk = Desk::with_limit("10", Period::Forever);
    assert_eq!(
        desk.grants.handle(Command::Pause(SONNET.into(), 500), desk.now).wake_at,
        Some(Moment(500))
    );
    assert_eq!(desk.ask(request(1, "run")), None);
    assert!(
        desk.ask(HoldRequest { model: "claude-haiku-5-5".into(), ..request(2, "run") }).is_some()
    );
    desk.now = Moment(500);
    assert_eq!(desk.send(Command::Tick), [(1, Answer::Granted(32_000))]);
}

#[test]
fn a_request_that_arrives_after_its_withdrawal_gets_nothing() {
    let mut desk = Desk::with_limit("10", Period::Forever);
    desk.send(Command::Close(hold(1), Closing::Released));
    assert_eq!(desk.ask(request(1, "run")), Some(Answer::Stale));
}
