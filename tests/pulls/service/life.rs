//! What happens to a review while it runs.

use fleet_testkit::{
    Gate, Reply,
    forge::{TestForge, Webhook},
};
use serde_json::json;

use crate::{
    pulls::case::{BOTH, Case, IMITATIONS, assert_red, bug_finder, code, slow_bug_finder},
    support::{assert_holds, column, reviewers::reviewing},
};

#[test]
fn a_newer_push_or_a_close_cancels_it_and_stale_news_does_not() {
    for open in IMITATIONS {
        let (case, gate) = (Case::with_two_bugs(open, &[]), Gate::default());
        let model = slow_bug_finder(&gate);
        let (service, late) = (case.serve(&model, 0, ""), case.forge.webhook(7));
        let push = |round: usize| {
            case.push(&[("c.py", &format!("round({round})\n"))]);
            service.hear(&case.forge.webhook(7));
            model.wait_until("its reviewer is at work", |calls| calls.len() == round);
        };
        push(1);
        push(2);
        assert_eq!(service.statuses(), ["superseded", "running"]);
        assert!(service.reviews()[0]["cost_usd"].as_f64() > Some(0.0), "its cut call counts");

        case.forge.edit(json!({"state": "closed"}));
        service.hear(&case.forge.webhook(7));
        assert_eq!(service.settle(2)["status"], "cancelled");
        assert_red(&case.assert_shows(&[]), "the pull request was closed");

        case.forge.edit(json!({"state": if late.forge == "github" { "open" } else { "opened" }}));
        push(3);
        service.hear(&late);
        gate.open();
        assert_eq!(service.settle(4)["reason"], "This commit has had its review.");
        assert_eq!(service.statuses(), ["superseded", "cancelled", "complete", "skipped"]);
        assert_eq!(case.assert_shows(&BOTH).status, "success");
    }
}

#[test]
fn a_push_that_no_webhook_told_of_is_noticed_before_posting_and_reviewed() {
    let (case, gate) = (Case::with_two_bugs(&TestForge::github, &[]), Gate::default());
    let model = slow_bug_finder(&gate);
    let service = case.serve(&model, 0, "");
    service.hear(&case.forge.webhook(7));
    model.wait_until("the review has begun", |calls| !calls.is_empty());
    case.push(&[("a.py", &code(&[]))]);
    gate.open();
    service.settle(2);
    assert_eq!(service.statuses(), ["superseded", "complete"]);
    assert_eq!(case.assert_shows(&["b.py:20"]).status, "success");
}

#[test]
fn a_shadow_is_remembered_by_every_worker_and_nothing_is_posted() {
    let wish = [(".fleet/review.toml", "version = 1\nshadow = true\n")];
    for (files, rules, workers) in [(&wish[..], "", 2), (&[], "shadow = true", 0)] {
        let (case, model) =
            (Case::with_two_bugs(&TestForge::github, files), bug_finder("It crashes"));
        let mut service = case.serve(&model, workers, rules);
        service.hear(&case.forge.webhook(7));
        let first = service.settle(1);
        assert_eq!(
            (&first["shadow"], column(&first["report"]["findings"], "line").len()),
            (&json!(true), 2)
        );
        for worker in &mut service.workers {
            worker.signal(nix::sys::signal::Signal::SIGTERM);
            worker.wait();
            std::fs::remove_dir_all(worker.home().join(".local")).unwrap();
            worker.restart();
        }
        case.push(&[("a.py", &code(&[(10, "mended(a)")]))]);
        service.hear(&case.forge.webhook(7));
        assert_eq!(service.settle(2)["findings"]["fixed"], 1);
        assert!(!case.forge.calls().iter().any(|call| call.is_write()));
    }
}

#[test]
fn a_failing_model_is_red_and_a_rerun_tries_again() {
    let (case, is_down) =
        (Case::with_two_bugs(&TestForge::github, &[]), std::sync::atomic::AtomicBool::new(true));
    let model = reviewing(move |_, _, _| {
        is_down
            .swap(false, std::sync::atomic::Ordering::SeqCst)
            .then(|| Reply::error(400, "invalid_request_error"))
    });
    let service = case.serve(&model, 0, "");
    service.hear(&case.forge.webhook(7));
    let failed = service.settle(1);
    assert_eq!(failed["status"], "failed");
    assert_holds(&failed["reason"], "400");
    assert_red(&case.assert_shows(&[]), "2 NOT reviewed");
    let rerun = json!({
        "action": "rerequested", "repository": {"full_name": "acme/shop"}, "sender": {"login": "owner"},
        "check_run": {"name": "fleet/review", "pull_requests": [{"number": 7}]},
    });
    service.hear(&Webhook::of_github("check_run", rerun.to_string()));
    assert_eq!(
        (&service.settle(2)["status"], case.forge.shown().status.as_str()),
        (&json!("complete"), "success")
    );
}
