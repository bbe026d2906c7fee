//! Each comment lands exactly once, whatever breaks.

use std::sync::{Arc, OnceLock};

use fleet_testkit::{
    Gate,
    forge::{Answer, Call, Fault, GiteaServer, TestForge},
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::case::{
    BOTH, Case, IMITATIONS, Open, assert_red, break_one, bug_finder, code, fixed, slow_bug_finder,
};
use crate::support::{finish, run};

/// Posts, with a `kill -9` as this write arrives, and says whether there was such a write. The forge carries it out.
fn is_killed_at(case: &Case, write: usize) -> bool {
    let (process, model) = (Arc::new(OnceLock::new()), bug_finder("It crashes"));
    let victim = Arc::clone(&process);
    break_one(case, Call::is_write, write, move || {
        kill(*victim.wait(), Signal::SIGKILL).unwrap();
        Fault::After(Answer::error(502, "Nobody reads this"))
    });
    let child = case.posting(&model, &[]).spawn().unwrap();
    process.set(Pid::from_raw(child.id().cast_signed())).unwrap();
    let ran = finish(child);
    case.forge.break_with(|_| None);
    assert!(matches!(ran.code, None | Some(0)), "{}", ran.stderr);
    ran.code.is_none()
}

/// Gives the most writes that a run made.
fn survives_a_kill_at_each_write(open: Open, can_resolve: bool) -> usize {
    let round = |write: &usize| {
        let case = Case::with_two_bugs(open, &[]);
        let is_first_killed = is_killed_at(&case, *write);
        let shown = case.forge.shown();
        assert!(shown.status != "success" || shown.inline.len() == 2, "green too early");
        case.post(&bug_finder("Other words"), &[]).json(0);
        case.assert_shows(&BOTH);

        case.push(&[("a.py", &code(&[(10, "mended(a)"), (25, "BUG(c)")]))]);
        let is_second_killed = is_killed_at(&case, *write);
        case.post(&bug_finder("Yet more"), &[]).json(0);
        let shown = case.assert_shows(&["a.py:10", "a.py:25", "b.py:20"]);
        assert_eq!(shown.status, "success");
        assert!(shown.notes[0].contains("2 open, 1 fixed"), "write {write}: {shown:#?}");
        assert_eq!((fixed(&shown), shown.inline[0].is_resolved), (vec!["a.py:10"], can_resolve));
        is_first_killed || is_second_killed
    };
    (1..).take_while(round).count()
}

#[test]
fn a_kill_at_each_write_to_github() {
    assert_eq!(survives_a_kill_at_each_write(&|it| TestForge::github_app(it, 1_000), true), 7);
}

#[test]
fn a_kill_at_each_write_to_gitlab() {
    assert_eq!(survives_a_kill_at_each_write(&TestForge::gitlab, true), 7);
}

#[test]
fn a_kill_at_each_write_to_a_real_gitea() {
    let gitea = GiteaServer::start();
    assert_eq!(survives_a_kill_at_each_write(&|it| gitea.open(it, false, "write"), false), 6);
}

#[test]
fn a_review_that_a_real_gitea_left_in_draft_is_replaced_unless_it_is_a_persons() {
    let gitea = GiteaServer::start();
    for is_a_persons in [false, true] {
        let case = Case::with_two_bugs(&|it| gitea.open(it, false, "write"), &[]);
        let mut is_broken = false;
        case.forge.break_with(move |call| {
            let mut draft = (call.is_review() && !is_broken).then(|| call.json())?;
            (is_broken, draft["event"]) = (true, "PENDING".into());
            draft["comments"].as_array_mut().unwrap().pop();
            if is_a_persons {
                draft["comments"][0]["body"] = "Not ready to be read".into();
            }
            Some(Fault::Partly(draft, Answer::error(500, "It broke off")))
        });
        case.post(&bug_finder("It crashes"), &[]).json(if is_a_persons { 3 } else { 0 });
        match is_a_persons {
            true => assert_red(&case.assert_shows(&[]), "has a review in draft"),
            false => assert_eq!(case.assert_shows(&BOTH).reviews, 1),
        }
    }
}

#[test]
fn a_502_is_read_back_whether_or_not_it_was_stored() {
    let is_note: fn(&Call) -> bool = |call| {
        call.method == "POST" && ["/notes", "/comments"].iter().any(|it| call.path().ends_with(it))
    };
    for open in IMITATIONS {
        for fault in [Fault::After, Fault::Instead] {
            let case = Case::with_two_bugs(open, &[]);
            (0..230).for_each(|_| case.forge.comment_as_stranger("So ours are on the third page."));
            let mut unbroken = vec![is_note, Call::is_review];
            case.forge.break_with(move |call| {
                unbroken.extract_if(.., |kind| kind(call)).next()?;
                Some(fault(Answer::error(502, "Bad Gateway")))
            });
            case.post(&bug_finder("It crashes"), &[]).json(0);
            assert_eq!(case.assert_shows(&BOTH).status, "success");
        }
    }
}

#[test]
fn a_rate_limit_half_way_is_waited_for() {
    let limits = [(403, "You have exceeded a secondary rate limit", 1), (429, "Retry later", 2)];
    for (open, (status, message, review)) in IMITATIONS.into_iter().zip(limits) {
        let case = Case::with_two_bugs(open, &[]);
        let limit =
            move || Fault::Instead(Answer::error(status, message).header("retry-after", "1"));
        break_one(&case, Call::is_review, review, limit);
        case.post(&bug_finder("It crashes"), &[]).json(0);
        assert_eq!(case.assert_shows(&BOTH).status, "success");
    }
}

#[test]
fn a_long_rate_limit_ends_the_run_and_nothing_more_is_asked() {
    let case = Case::with_two_bugs(&TestForge::github, &[]);
    let limit = || Fault::Instead(Answer::error(403, "Slow down").header("retry-after", "3600"));
    break_one(&case, Call::is_review, 1, limit);
    let ran = case.post(&bug_finder("It crashes"), &[]);
    assert_eq!(ran.json(3)["findings"].as_array().unwrap().len(), 2);
    assert!(ran.stderr.contains("rate limit is spent; try again in"), "{}", ran.stderr);
    assert!(case.forge.calls().last().unwrap().is_review());
    assert_eq!(case.assert_shows(&[]).status, "pending");
}

#[test]
fn a_refused_anchor_costs_only_its_own_comment_and_goes_to_the_summary() {
    for (open, status) in IMITATIONS.into_iter().zip([422, 400]) {
        let case = Case::with_two_bugs(open, &[]);
        case.forge.break_with(move |call| {
            let is_bad = call.is_review() && call.json().to_string().contains("a.py");
            is_bad.then(|| Fault::Instead(Answer::error(status, "Line could not be resolved")))
        });
        for _ in 0..2 {
            case.post(&bug_finder("It crashes"), &[]).json(0);
            let summary = &case.assert_shows(&["b.py:20"]).notes[0];
            assert!(summary.contains("without a comment (1)\n\n**high** `a.py:10`"), "{summary}");
        }
    }
}

#[test]
fn nothing_is_spent_without_the_right_to_post() {
    let denied = || Fault::Instead(Answer::error(403, "Not accessible"));
    for open in IMITATIONS {
        let (case, model) = (Case::with_two_bugs(open, &[]), bug_finder("It crashes"));
        for write in [1, 2] {
            break_one(&case, Call::is_write, write, denied);
            case.post(&model, &[]).assert_refused(2, "403: Not accessible; check the token's");
            assert_red(&case.forge.shown(), "Review failed");
        }
        assert!(model.calls().is_empty());

        break_one(&case, Call::is_review, 1, denied);
        case.post(&model, &[]).json(3);
        assert_red(&case.assert_shows(&[]), "Not accessible");
        case.post(&model, &[]).json(0);
        case.assert_shows(&BOTH);
    }
}

#[test]
fn a_second_run_is_refused_and_a_newer_push_stops_the_posting() {
    let (case, gate) = (Case::with_two_bugs(&TestForge::github, &[]), Gate::default());
    let model = slow_bug_finder(&gate);
    let child = case.posting(&model, &[]).spawn().unwrap();
    model.wait_until("the review has begun", |calls| !calls.is_empty());
    assert_eq!(case.assert_shows(&[]).status, "pending");
    run(&mut case.command(&model, &["--post"])).assert_refused(2, "another review");

    case.push(&[("a.py", "rewritten()\n")]);
    gate.open();
    finish(child).json(3);
    let shown = case.assert_shows(&[]);
    assert!(shown.notes[0].contains("got a newer commit") && shown.status.is_empty());
}
