//! Reviews within a fleet's limits.

use fleet_testkit::{eventually, forge::TestForge};
use serde_json::json;

use crate::{
    pulls::case::{BOTH, Case, assert_red, bug_finder, code},
    support::{assert_holds, cluster::set_limit, nanos, reviewers::roles},
};

#[test]
fn a_review_that_meets_a_shared_limit_says_so_and_goes_on_when_there_is_room() {
    for (scope, whose, workers) in
        [("team:web", "team", 1), ("repository:http://127.0.0.1/acme/shop", "repository", 0)]
    {
        let (case, model) =
            (Case::with_two_bugs(&TestForge::github, &[]), bug_finder("It crashes"));
        let mut service = case.serve(&model, workers, "team = 'web'");
        set_limit(&service.api, scope, "day", 0.01);
        service.hear(&case.forge.webhook(7));
        assert_holds(&service.settle(1)["reason"], "has $0.01 of $0.01 a day left");
        let shown = case.assert_shows(&[]);
        assert!(shown.notes[0].contains(&format!("Review deferred: the {whose}")), "{shown:?}");
        assert!(
            shown.status == "pending" && !shown.notes[0].contains('$') && model.calls().is_empty()
        );

        case.push(&[("c.py", "more()\n")]);
        service.hear(&case.forge.webhook(7));
        service.settle(2);
        assert_eq!(service.statuses(), ["superseded", "deferred"]);
        if workers == 0 {
            service.restart();
        }
        set_limit(&service.api, scope, "day", 5);
        eventually("it goes on", || (service.statuses()[1] == "complete").then_some(()));
        assert_eq!(case.assert_shows(&BOTH).status, "success");
        assert_eq!(nanos(&service.settle(2)["cost_usd"]), model.bill());
    }
}

#[test]
fn what_was_paid_for_before_a_deferral_is_not_paid_for_again() {
    let (case, gate) =
        (Case::with_two_bugs(&TestForge::gitlab, &[]), fleet_testkit::Gate::default());
    let model = crate::pulls::case::slow_bug_finder(&gate);
    let service = case.serve(&model, 0, "");
    service.hear(&case.forge.webhook(7));
    model.wait_until("the review has begun", |calls| !calls.is_empty());
    set_limit(&service.api, "fleet", "forever", 0.02);
    gate.open();
    assert_eq!(
        (&service.settle(1)["status"], case.assert_shows(&[]).status.as_str()),
        (&json!("deferred"), "running")
    );

    set_limit(&service.api, "fleet", "forever", ());
    eventually("it goes on", || (service.statuses() == ["complete"]).then_some(()));
    case.assert_shows(&BOTH);
    assert_eq!(roles(&model.calls()), ["correctness", "verifier", "verifier"]);
    assert_eq!(nanos(&service.settle(1)["report"]["cost_usd"]), model.bill());
}

#[test]
fn a_reviews_own_limit_ends_it_and_a_pull_request_cannot_raise_that() {
    let wish = "version = 1\nmax_budget_usd = 100\n";
    let (case, model) = (
        Case::with_two_bugs(&TestForge::github, &[(".fleet/review.toml", wish)]),
        bug_finder("It crashes"),
    );
    case.push(&[
        ("a.py", &code(&[(3, "more()")])),
        (".fleet/review.toml", &format!("{wish}shadow = true\n")),
    ]);
    let service = case.serve(&model, 0, "max_budget_usd = 0.01");
    service.hear(&case.forge.webhook(7));
    assert_eq!((&service.settle(1)["status"], model.calls().len()), (&json!("partial"), 0));
    assert_red(&case.assert_shows(&[]), "3 NOT reviewed");
}
