//! Which webhooks are believed, and which pull requests are wanted.

use std::fs;

use fleet_testkit::forge::{TestForge, Webhook, Who};
use serde_json::{Value, json};

use crate::{
    pulls::case::{BOTH, Case, IMITATIONS, bug_finder},
    support::{Machine, cluster::assert_refuses, column, reviewers::finding_nothing, run},
};

#[test]
fn only_a_signed_webhook_is_read() {
    for open in IMITATIONS {
        let (case, model) = (Case::with_two_bugs(open, &[]), finding_nothing());
        let (service, mut sound) = (case.serve(&model, 0, ""), case.forge.webhook(7));
        let changed = |change: &dyn Fn(&mut Webhook), mut webhook: Webhook| {
            change(&mut webhook);
            webhook.send(&service.api).0
        };
        assert_eq!(changed(&|it| it.headers.clear(), sound.clone()), 401);
        assert_eq!(changed(&|it| it.headers[0].1.push('0'), sound.clone()), 401);
        assert_eq!(changed(&|it| it.forge = "forgejo", sound.clone()), 404);
        if sound.forge == "gitlab" {
            sound = sound.signed_by_gitlab();
        }
        assert_eq!(changed(&|it| it.body.push(' '), sound.clone()), 401);
        assert!(service.reviews().is_empty() && case.forge.calls().is_empty());
        assert!(service.hear(&sound).is_some());
    }
}

#[test]
fn a_body_may_be_a_form_and_cannot_name_another_place() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
    let (service, body) = (case.serve(&model, 0, ""), case.forge.webhook(7).body);
    let send = |event, body: String| Webhook::of_github(event, body).send(&service.api);
    for wrong in
        ["{".to_owned(), body.replace("acme/shop", "acme/.."), body.replace("\"head\"", "\"x\"")]
    {
        assert_eq!(send("pull_request", wrong).0, 400);
    }
    for (event, body) in
        [("ping", "{}".to_owned()), ("pull_request", body.replace("synchronize", "assigned"))]
    {
        assert_eq!(
            send(event, body),
            (202, json!({"review": null, "note": "This event needs no review."}))
        );
    }
    send(
        "pull_request",
        url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &body).finish(),
    );
    assert_eq!(service.settle(1)["pull"]["url"], case.forge.url);
}

#[test]
fn a_burst_sent_twice_is_stored_before_it_is_acknowledged_and_reviewed_once() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), bug_finder("It crashes"));
    let (mut service, webhooks) =
        (case.serve(&model, 0, ""), Vec::from_iter((7..19).map(|it| case.forge.webhook(it))));
    let ids: Vec<_> = std::thread::scope(|scope| {
        let senders = Vec::from_iter(
            webhooks.iter().chain(&webhooks).map(|it| scope.spawn(|| service.hear(it))),
        );
        senders.into_iter().map(|sender| sender.join().unwrap().unwrap()).collect()
    });
    service.restart();
    assert_eq!((&ids[..12], service.hear(&webhooks[3]).as_ref()), (&ids[12..], Some(&ids[3])));
    service.settle(12);
    assert_eq!(service.statuses(), ["complete"; 12]);
    assert_eq!(case.forge.calls().iter().filter(|call| call.is_review()).count(), 12);

    let page = service
        .api
        .get("/v1/reviews?limit=5&status=complete&repository=http://127.0.0.1/ACME/shop.git");
    let rest = service.api.get(&format!("/v1/reviews?before={}", page["next"]));
    assert_eq!([&page, &rest].map(|it| column(&it["reviews"], "id").len()), [5, 7]);
    assert_eq!(
        (&rest["next"], &service.api.get("/v1/reviews?repository=x/acme/shop")["reviews"]),
        (&Value::Null, &json!([]))
    );
    let (own, other) =
        (service.api.as_new("viewer", "default"), service.api.as_new("viewer", "web"));
    let agent = own.get(&format!("/v1/reviews/{}", ids[0]))["steps"][0]["agent"].take();
    let transcript = format!("/v1/reviews/{}/steps?agent={}", ids[0], agent.as_str().unwrap());
    assert!(own.get(&transcript).to_string().contains("BUG(a)"));
    assert_eq!(
        (other.get("/v1/reviews")["reviews"].take(), other.get("/v1/usefulness")),
        (json!([]), json!({"reviewers": []}))
    );
    for path in [format!("/v1/reviews/{}", ids[0]), transcript] {
        assert_refuses(&other, &format!("GET {path}"), Value::Null, 404, "no such review");
    }
    assert_refuses(&other, "GET /v1/reviews?team=default", Value::Null, 403, "only an admin");
}

#[test]
fn each_filter_leaves_a_pull_request_out_until_it_passes() {
    let (case, model) = (Case::with_two_bugs(&TestForge::gitlab, &[]), bug_finder("It crashes"));
    let rules = "branches = ['main', 'release/*']\nlabels = 'review'\nskip_labels = 'wip'\nskip_authors = '*[bot]'\n\
        [[repositories]]\nmatch = 'SERVER/acme/docs/*'\nskip = true";
    let service = case.serve(&model, 0, &rules.replace("SERVER", &case.forge.variables[1].1));
    let sound = json!({"draft": false, "target_branch": "main", "labels": ["Review"], "author": {"id": 2, "username": "owner"}});
    let note_with = |change| {
        case.forge.edit(sound.clone());
        case.forge.edit(change);
        case.forge.webhook(7).send(&service.api).1["note"].take()
    };
    for (change, note) in [
        (json!({"draft": true}), "It is a draft."),
        (json!({"target_branch": "dev"}), "Its base branch is not reviewed."),
        (json!({"labels": []}), "Its labels leave it out."),
        (json!({"labels": ["review", "wip"]}), "Its labels leave it out."),
    ] {
        assert_eq!(note_with(change), note);
    }
    let mut elsewhere = case.forge.webhook(7);
    elsewhere.body = elsewhere.body.replace("acme/web", "acme/docs");
    assert_eq!(elsewhere.send(&service.api).1["note"], "This repository is not reviewed.");
    // GitLab's webhook does not name the author.
    note_with(json!({"author": {"id": 2, "username": "update[bot]"}}));
    assert_eq!(service.settle(1)["reason"], "Its author is left out.");
    assert!(model.calls().is_empty() && !case.forge.calls().iter().any(|call| call.is_write()));

    note_with(json!({"labels": ["review", "more"]}));
    service.settle(2);
    case.assert_shows(&BOTH);
    assert_eq!(
        note_with(json!({"title": "Other words"})),
        "Nothing has changed that needs another review."
    );
}

#[test]
fn only_someone_with_write_access_spends_the_budget() {
    for open in IMITATIONS {
        let (case, model) = (Case::with_two_bugs(open, &[]), bug_finder("It crashes"));
        let service = case.serve(&model, 0, "");
        case.forge.edit(
            json!({"user": {"login": "stranger"}, "author": {"id": 1, "username": "stranger"}}),
        );
        service.hear(&case.forge.webhook(7));
        service.hear(&case.forge.comment(Who::Outsider, "/fleet review").unwrap());
        service.settle(2);
        let summary = case.assert_shows(&[]).notes.remove(0);
        for text in [&summary, "> /fleet review", "Say /fleet review", "/fleet reviewer"] {
            assert_eq!(
                service.hear(&case.forge.comment(Who::Owner, text).unwrap()),
                None,
                "{text}"
            );
        }
        assert!(model.calls().is_empty() && summary.contains("has no write access"));

        case.forge.edit(json!({"draft": true}));
        let asking = case.forge.comment(Who::Owner, "/fleet review").unwrap();
        let id = service.hear(&asking);
        service.settle(3);
        assert_eq!(
            (service.hear(&asking), case.assert_shows(&BOTH).status.as_str()),
            (id, "success")
        );
    }
}

#[test]
fn a_request_does_not_pay_for_a_commit_that_an_outsider_pushed_after_it() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
    let service = case.serve(&model, 0, "");
    case.forge.edit(json!({"user": {"login": "stranger"}}));
    service.hear(&case.forge.webhook(7));
    service.settle(1);
    let ask = || case.forge.comment(Who::Owner, "/fleet review").unwrap();
    let early = ask();
    case.push(&[("c.py", "unseen()\n")]);
    service.hear(&early);
    assert!(service.settle(2)["status"] == "skipped" && model.calls().is_empty());
    service.hear(&ask());
    assert_eq!(service.settle(3)["status"], "complete");
}

#[test]
fn a_request_for_an_outsiders_draft_allows_only_the_commit_that_was_left_out() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
    let service = case.serve(&model, 0, "");
    case.forge.edit(json!({"user": {"login": "stranger"}, "draft": true}));
    assert_eq!(service.hear(&case.forge.webhook(7)), None);
    let early = case.forge.comment(Who::Owner, "/fleet review").unwrap();
    case.push(&[("c.py", "unseen()\n")]);
    service.hear(&early);
    assert!(service.settle(1)["status"] == "skipped" && model.calls().is_empty());
}

#[test]
fn when_an_outsider_goes_back_to_the_reviewed_commit_so_does_the_summary_for_nothing() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), bug_finder("It crashes"));
    let service = case.serve(&model, 0, "");
    case.forge.edit(json!({"user": {"login": "stranger"}}));
    service.hear(&case.forge.comment(Who::Owner, "/fleet review").unwrap());
    service.settle(1);
    let calls = model.calls().len();
    case.push(&[("c.py", "more()\n")]);
    service.hear(&case.forge.webhook(7));
    service.settle(2);
    case.machine.git(&["reset", "--hard", "HEAD^"]);
    case.forge.push();
    service.hear(&case.forge.webhook(7));
    assert_eq!((&service.settle(3)["status"], model.calls().len()), (&json!("complete"), calls));
    assert!(!case.assert_shows(&BOTH).notes[0].contains("Not reviewed"));
}

#[test]
fn an_app_in_the_repository_is_no_outsider_and_the_operator_can_let_all_in() {
    for (login, rules) in [("update[bot]", ""), ("stranger", "outsiders = true")] {
        let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), finding_nothing());
        let service = case.serve(&model, 0, rules);
        case.forge.edit(json!({"user": {"login": login}}));
        service.hear(&case.forge.webhook(7));
        assert_eq!(service.settle(1)["status"], "complete", "{login}");
    }
}

#[test]
fn a_mistake_in_the_operators_file_stops_the_server() {
    let (machine, model) = (Machine::new(), finding_nothing());
    for (entry, cause) in [
        (
            "match = '*'\ndraft = true",
            "reviews.toml:4: repositories[0].draft: unknown key; did you mean `drafts`?",
        ),
        ("team = 'web'", "`match` is missing"),
        ("match = 'https://github.com/acme'", "end an owner's with `/*`"),
        ("match = 'https://github.com/acme*'", "may come only at the end"),
        ("match = 'https://git.test/a/b'", "GITEA_URL"),
        ("match = '*'\nteam = 'a b'", "a team's name"),
        ("match = '*'\nmodel = 'unheard-of'", "unheard-of"),
        ("match = '*'\nmax_budget_usd = 0", "above 0"),
        ("match = '*'\nmax_comments = 51", "at most 50"),
    ] {
        fs::write(
            machine.path("work/reviews.toml"),
            format!("version = 1\n[[repositories]]\n{entry}"),
        )
        .unwrap();
        run(machine.fleet(&model).args([
            "serve",
            "--listen=127.0.0.1:0",
            "--reviews=reviews.toml",
        ]))
        .assert_refused(1, cause);
    }
}
