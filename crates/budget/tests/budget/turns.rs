//! Fair shares between teams.

use fleet_budget::{Answer, Command, HoldRequest, Period};

use crate::{
    HAIKU, SONNET,
    desk::{Desk, granted},
    team_request,
};

/// Team `big` asks for 1 to 5, the first in the background, and then team `small` for 11 and 12.
fn ask_from_two_teams(desk: &mut Desk) {
    for (team, positions) in [("big", 1..6), ("small", 11..13)] {
        for position in positions {
            let request = team_request(position, team, team);
            assert_eq!(desk.ask(HoldRequest { background: position == 1, ..request }), None);
        }
    }
}

const IN_TURNS: [u64; 7] = [2, 11, 3, 12, 4, 5, 1];

/// With room for one call at a time, which hold 0 has.
fn full() -> Desk {
    let mut desk = Desk::with_limit("0.10", Period::Forever);
    desk.ask(team_request(0, "big", "big"));
    desk
}

#[test]
fn teams_take_turns_for_room() {
    let mut desk = full();
    ask_from_two_teams(&mut desk);
    let mut done = 0;
    for next in IN_TURNS {
        assert_eq!(granted(desk.settle(done, "0")), [next]);
        done = next;
    }
}

#[test]
fn teams_take_turns_after_a_suspension_a_pause_or_at_a_pace() {
    let pace = |pace| Command::Pace(SONNET.into(), Some(pace));
    for (stop, go) in [
        (Command::Suspend(true), Command::Suspend(false)),
        (Command::Pause(SONNET.into(), 500), Command::Tick),
        (pace(0), pace(60)),
    ] {
        let mut desk = Desk::new();
        desk.send(stop);
        ask_from_two_teams(&mut desk);
        let mut order = granted(desk.send(go));
        while desk.wake_at.is_some() {
            order.extend(granted(desk.wake()));
        }
        assert_eq!(order, IN_TURNS);
    }
}

#[test]
fn order_within_a_team_holds_across_models() {
    let mut desk = Desk::new();
    desk.send(Command::Suspend(true));
    for (position, model) in [(1, SONNET), (2, SONNET), (3, HAIKU), (4, SONNET), (5, HAIKU)] {
        let request = team_request(position, "web", "a");
        desk.ask(HoldRequest { model: model.into(), background: position == 1, ..request });
    }
    assert_eq!(granted(desk.send(Command::Suspend(false))), [2, 3, 4, 5, 1]);
}

#[test]
fn calls_to_a_free_model_cost_a_team_no_turn_at_a_paced_one() {
    let mut desk = Desk::new();
    desk.send(Command::Pace(SONNET.into(), Some(0)));
    ask_from_two_teams(&mut desk);
    let mut order = granted(desk.send(Command::Pace(SONNET.into(), Some(60))));
    for position in 100..106 {
        desk.pay(HoldRequest { model: HAIKU.into(), ..team_request(position, "small", "b") }, "0");
        order.extend(granted(desk.wake()));
    }
    assert_eq!(order, IN_TURNS);
}

#[test]
fn a_team_at_its_own_limit_holds_up_no_other() {
    let mut desk = Desk::with_limit("0.60", Period::Forever);
    desk.limit("team:big", "0.50", Period::Forever);
    let large =
        |position| HoldRequest { input_tokens: 80_000, ..team_request(position, "big", "a") };
    desk.ask(large(1));
    assert_eq!(desk.ask(large(2)), None, "it fits neither its team nor the fleet");
    assert_eq!(desk.ask(team_request(3, "big", "a")), None, "nobody in its team overtakes");
    assert!(matches!(desk.ask(team_request(4, "small", "b")), Some(Answer::Granted(_))));
}

#[test]
fn a_session_at_its_own_limit_does_not_hold_up_its_team() {
    let mut desk = Desk::new();
    desk.limit("run:a", "0.10", Period::Forever);
    desk.ask(team_request(1, "web", "a"));
    assert_eq!(desk.ask(team_request(2, "web", "a")), None);
    assert_eq!(desk.ask(team_request(3, "web", "b")), Some(Answer::Granted(32_000)));
}

#[test]
fn one_request_passes_ten_thousand_of_another_team() {
    let mut desk = full();
    for position in 1..=10_000 {
        desk.ask(team_request(position, "big", &position.to_string()));
    }
    desk.ask(team_request(20_000, "small", "b"));
    assert_eq!(
        (granted(desk.settle(0, "0")), granted(desk.settle(1, "0"))),
        (vec![1], vec![20_000])
    );
}
