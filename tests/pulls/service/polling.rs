//! What no webhook told of.

use fleet_testkit::{
    Gate, ScriptedModel, eventually,
    forge::{Answer, Fault, GiteaServer, Service, TestForge, Who},
};
use serde_json::json;

use crate::{
    pulls::case::{BOTH, Case, IMITATIONS, Open, assert_red, bug_finder, slow_bug_finder},
    support::reviewers::finding_nothing,
};

fn polling(case: &Case, model: &ScriptedModel) -> Service {
    let server = &case.forge.variables.last().unwrap().1;
    watching(case, model, &format!("{server}/acme/*"))
}

/// Returns once the docket answers, because polls leave alone what happened before it was opened.
fn watching(case: &Case, model: &ScriptedModel, pattern: &str) -> Service {
    let service =
        case.serve_with(model, 0, &format!("poll_secs = 1\n[[repositories]]\nmatch = '{pattern}'"));
    service.reviews();
    service
}

fn touch(case: &Case) {
    case.forge.edit(json!({"updated_at": jiff::Timestamp::now().to_string()}));
}

fn await_a_whole_poll(case: &Case) {
    let polls = || case.forge.calls().iter().filter(|it| it.target.contains("?state=open")).count();
    let before = polls();
    eventually("two more polls begin", || (polls() > before + 1).then_some(()));
}

#[test]
fn it_finds_a_push_and_leaves_old_pull_requests_alone() {
    let app: Open = &|it| TestForge::github_app(it, 1_000);
    for open in IMITATIONS.into_iter().chain([app]) {
        let (case, model) = (Case::with_two_bugs(open, &[]), bug_finder("It crashes"));
        case.forge.edit(json!({"updated_at": "2020-01-01T00:00:00Z"}));
        let service = polling(&case, &model);
        await_a_whole_poll(&case);
        assert!(service.reviews().is_empty());

        touch(&case);
        service.settle(1);
        await_a_whole_poll(&case);
        assert_eq!(service.settle(1)["trigger"], "poll");
        case.assert_shows(&BOTH);
        assert!(!case.forge.calls().iter().any(|call| call.target.contains("other/")));
    }
}

#[test]
fn it_finds_a_request_once_whether_or_not_its_webhook_comes() {
    for open in IMITATIONS {
        let (case, model) = (Case::with_two_bugs(open, &[]), bug_finder("It crashes"));
        let mut service = polling(&case, &model);
        case.forge.edit(json!({"draft": true}));
        case.forge.comment(Who::Owner, "Say /fleet review");
        let late = case.forge.comment(Who::Owner, "/fleet review").unwrap();
        let review = eventually("it is reviewed", || {
            service
                .reviews()
                .into_iter()
                .find(|it| it["requester"] == "owner" && it["status"] == "complete")
        });
        assert_eq!(service.hear(&late).unwrap(), review["id"]);
        case.assert_shows(&BOTH);
        let count = service.reviews().len();
        service.restart();
        await_a_whole_poll(&case);
        service.settle(count);
    }
}

#[test]
fn a_request_that_is_found_late_does_not_pay_for_what_an_outsider_pushed_after_it() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
    case.forge.edit(json!({"user": {"login": "stranger"}}));
    let service = polling(&case, &model);
    service.hear(&case.forge.webhook(7));
    service.settle(1);
    await_a_whole_poll(&case);
    case.forge.break_with(|call| {
        call.target.contains("since=").then(|| Fault::Instead(Answer::new(404, &json!({}))))
    });
    case.forge.comment(Who::Owner, "/fleet review");
    case.push(&[("c.py", "unseen()\n")]);
    service.settle(2);
    case.forge.break_with(|_| None);
    assert!(service.settle(3)["status"] == "skipped" && model.calls().is_empty());

    await_a_whole_poll(&case);
    case.forge.comment(Who::Owner, "/fleet review");
    assert_eq!(service.settle(4)["status"], "complete");
}

#[test]
fn comments_that_cannot_be_read_hide_no_other_pull_request() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
    case.forge.break_with(|call| {
        let (tip, now) = (json!({"sha": "a", "ref": "main"}), jiff::Timestamp::now().to_string());
        let pulls = [8, 7].map(|number| json!({"number": number, "state": "open", "head": tip, "base": tip, "updated_at": now}));
        match call.target.contains("?state=open") {
            true => Some(Fault::Instead(Answer::new(200, &json!(pulls)))),
            false => call.target.contains("since=").then(|| Fault::Instead(Answer::new(403, &json!({})))),
        }
    });
    let service = polling(&case, &model);
    eventually("the second is found", || {
        service.reviews().into_iter().find(|it| it["pull"]["number"] == 7)
    });
}

#[test]
fn a_request_for_an_outsiders_draft_counts_once_a_poll_has_seen_its_commit() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
    case.forge.edit(json!({"user": {"login": "stranger"}, "draft": true}));
    let service = polling(&case, &model);
    touch(&case);
    (0..2).for_each(|_| await_a_whole_poll(&case));
    case.forge.comment(Who::Owner, "/fleet review");
    assert_eq!(service.settle(1)["status"], "complete");
}

#[test]
fn it_finds_a_close_and_cancels_the_review() {
    for open in IMITATIONS {
        let (case, gate) = (Case::with_two_bugs(open, &[]), Gate::default());
        let model = slow_bug_finder(&gate);
        let service = polling(&case, &model);
        service.hear(&case.forge.webhook(7));
        model.wait_until("the review has begun", |calls| !calls.is_empty());
        case.forge.edit(json!({"state": "closed"}));
        assert_eq!(service.settle(1)["status"], "cancelled");
        assert_red(&case.assert_shows(&[]), "the pull request was closed");
    }
}

#[test]
fn on_gitea_it_finds_an_owners_request_for_a_fork_and_then_the_close() {
    let (gitea, model) = (GiteaServer::start(), bug_finder("It crashes"));
    let case = Case::with_two_bugs(&|it| gitea.prepare(it, true, "write"), &[]);
    let service = watching(&case, &model, "*");
    case.forge.propose(None);
    assert_eq!(service.settle(1)["status"], "skipped");
    await_a_whole_poll(&case);
    case.forge.comment(Who::Owner, "/fleet review");
    assert_eq!(service.settle(2)["requester"], "owner");
    case.assert_shows(&BOTH);

    case.forge.delete(0);
    case.forge.edit(json!({"state": "closed"}));
    eventually("the dismissals are counted", || {
        (service.api.get("/v1/usefulness")["reviewers"][0]["dismissed"] == 2).then_some(())
    });
}
