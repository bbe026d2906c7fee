//! A review outlives its worker and its forge's bad moments, and each comment lands once.

use std::sync::mpsc;

use fleet_testkit::{
    Gate, eventually,
    forge::{Answer, Call, Fault, Service, TestForge},
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::{
    pulls::case::{BOTH, Case, Open, assert_red, break_one, bug_finder, slow_bug_finder},
    support::{assert_holds, nanos, reviewers::roles},
};

/// The forge carries out this write, and whichever process could have made it gets a `kill -9` first.
fn kill_at(case: &Case, service: &mut Service, write: usize) {
    let ((tell, killed), mut victims) = (mpsc::channel(), Vec::from_iter(&mut service.workers));
    victims.extend(victims.is_empty().then_some(&mut service.server));
    let ids: Vec<_> = victims.iter().map(|it| Pid::from_raw(it.id().cast_signed())).collect();
    break_one(case, Call::is_write, write, move || {
        ids.iter().for_each(|id| kill(*id, Signal::SIGKILL).unwrap());
        tell.send(()).unwrap();
        Fault::After(Answer::error(502, "Nobody reads this"))
    });
    case.forge.webhook(7).send(&service.api);
    eventually("the write is made", || killed.try_recv().ok());
    let shown = case.forge.shown();
    assert!(shown.status != "success" || shown.inline.len() == 2, "green too early");
    victims.into_iter().for_each(|victim| victim.restart());
    service.api = service.server.api();
}

fn survives_a_kill_at(open: Open, write: usize, workers: usize) -> usize {
    let (case, model) = (Case::with_two_bugs(open, &[]), bug_finder("It crashes"));
    let mut service = case.serve(&model, workers, "");
    kill_at(&case, &mut service, write);
    let (review, shown) = (service.settle(1), case.assert_shows(&BOTH));
    assert_eq!(
        (&review["status"], shown.status.as_str()),
        (&json!("complete"), "success"),
        "write {write}"
    );
    assert_eq!(roles(&model.calls()), ["correctness", "verifier", "verifier"], "write {write}");
    assert_eq!(nanos(&review["cost_usd"]), model.bill());
    let cost = fleet_protocol::Money::from_nanos(model.bill());
    assert!(
        shown.notes[0].replace('\\', "").contains(&format!("this change: {cost}.")),
        "{}",
        shown.notes[0]
    );
    case.forge.calls().iter().filter(|call| call.is_write()).count()
}

/// A review that is killed at its last write makes four more: a status and a summary to begin, and again to end.
fn survives_a_kill_at_each_write(open: fn(&std::path::Path) -> TestForge, writes: usize) {
    let made = std::thread::scope(|scope| {
        let rounds = Vec::from_iter(
            (1..=writes).map(|write| scope.spawn(move || survives_a_kill_at(&open, write, 0))),
        );
        Vec::from_iter(rounds.into_iter().map(|round| round.join().unwrap()))
    });
    assert_eq!(made.last(), Some(&(writes + 4)));
}

#[test]
fn a_kill_at_each_write_to_github() {
    survives_a_kill_at_each_write(|it| TestForge::github_app(it, 1_000), 5);
}

#[test]
fn a_kill_at_each_write_to_gitlab() {
    survives_a_kill_at_each_write(TestForge::gitlab, 6);
}

#[test]
fn a_worker_that_is_killed_between_two_comments_is_followed_by_another() {
    survives_a_kill_at(&TestForge::gitlab, 3, 1);
}

#[test]
fn a_review_moves_when_its_worker_dies_or_drains() {
    for (signal, reviewer_calls) in [(Signal::SIGKILL, 2), (Signal::SIGTERM, 1)] {
        let (case, gate) = (Case::with_two_bugs(&TestForge::github, &[]), Gate::default());
        let model = slow_bug_finder(&gate);
        let mut service = case.serve(&model, 2, "");
        service.hear(&case.forge.webhook(7));
        model.wait_until("the review has begun", |calls| !calls.is_empty());
        let worker = service.busy_worker();
        worker.signal(signal);
        gate.open();
        worker.wait();
        let review = service.settle(1);
        assert_eq!(case.assert_shows(&BOTH).status, "success");
        assert_eq!(roles(&model.calls()).len(), reviewer_calls + 2);
        let fleet = service.api.standing("fleet");
        assert_eq!(
            (fleet["unconfirmed_usd"] != 0.0, &fleet["held_usd"]),
            (signal == Signal::SIGKILL, &json!(0.0))
        );
        assert!(nanos(&review["cost_usd"]) >= model.bill());
    }
}

#[test]
fn a_review_goes_on_through_its_servers_death() {
    let (case, gate) = (Case::with_two_bugs(&TestForge::github, &[]), Gate::default());
    let model = slow_bug_finder(&gate);
    let mut service = case.serve(&model, 2, "");
    service.hear(&case.forge.webhook(7));
    model.wait_until("the review has begun", |calls| !calls.is_empty());
    service.restart();
    gate.open();
    service.settle(1);
    assert_eq!(
        (case.assert_shows(&BOTH).status.as_str(), roles(&model.calls()).len()),
        ("success", 3)
    );
}

#[test]
fn a_rate_limit_that_one_worker_meets_holds_back_the_others() {
    let (case, gate) = (Case::with_two_bugs(&TestForge::github, &[]), Gate::default());
    let model = slow_bug_finder(&gate);
    let mut service = case.serve(&model, 2, "");
    let limit =
        || Fault::Instead(Answer::error(403, "Secondary rate limit").header("retry-after", "3600"));
    break_one(&case, Call::is_review, 1, limit);
    service.hear(&case.forge.webhook(7));
    model.wait_until("the review has begun", |calls| !calls.is_empty());
    let first = service.busy_worker().id();
    gate.open();
    assert_holds(&service.settle(1)["reason"], "rate limit is spent");
    let worker = service.workers.iter_mut().find(|it| it.id() == first).unwrap();
    worker.signal(Signal::SIGTERM);
    worker.wait();

    service.hear(&case.forge.webhook(8));
    service.settle(2);
    assert_eq!(service.statuses(), ["deferred"; 2]);
    assert!(
        case.forge.calls().last().unwrap().is_review() && case.forge.shown().status == "pending"
    );
}

#[test]
fn a_forges_bad_moments_are_waited_out_and_its_refusal_costs_nothing() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), bug_finder("It crashes"));
    let service = case.serve(&model, 0, "");
    break_one(&case, Call::is_write, 1, || Fault::Instead(Answer::error(403, "Not accessible")));
    service.hear(&case.forge.webhook(7));
    assert_eq!((&service.settle(1)["status"], model.calls().len()), (&json!("failed"), 0));
    assert_red(&case.assert_shows(&[]), "Not accessible");

    (0..130).for_each(|_| case.forge.comment_as_stranger("So there are several pages."));
    let mut faults = vec![
        Fault::After(Answer::error(502, "Bad Gateway")),
        Fault::Instead(Answer::error(403, "A secondary rate limit").header("retry-after", "1")),
        Fault::Instead(Answer::error(422, "Line could not be resolved")),
    ];
    case.forge.break_with(move |call| call.is_review().then(|| faults.pop()).flatten());
    case.push(&[]);
    service.hear(&case.forge.webhook(7));
    service.settle(2);
    assert_eq!(case.assert_shows(&BOTH).status, "success");
}

#[test]
fn a_fetch_that_fails_defers_it_and_a_mistake_in_the_settings_fails_it() {
    let wrong = [(".fleet/review.toml", "version = 1\nshadows = true\n")];
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &wrong), bug_finder("It crashes"));
    let service = case.serve(&model, 0, "");
    case.forge.break_with(|call| {
        call.target.contains(".git/").then(|| Fault::Instead(Answer::error(503, "Down")))
    });
    service.hear(&case.forge.webhook(7));
    let shown =
        eventually("it is deferred", || Some(case.forge.shown()).filter(|it| !it.notes.is_empty()));
    assert!(
        shown.status == "pending" && shown.notes[0].contains("will be tried again"),
        "{shown:?}"
    );

    case.forge.break_with(|_| None);
    eventually("it is tried again", || (service.statuses() == ["failed"]).then_some(()));
    assert_red(&case.assert_shows(&[]), "did you mean");
}
