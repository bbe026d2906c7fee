//! A real Gitea's own webhooks, with NATS and two workers.

use fleet_testkit::{
    eventually,
    forge::{Answer, Fault, GiteaServer, WEBHOOK_SECRET, Who},
};
use serde_json::json;

use crate::{
    pulls::case::{BOTH, Case, all_under, bug_finder, code, fixed},
    support::{assert_holds, cluster::Joining, column, nanos, reviewers::seen_by, run},
};

#[test]
fn a_pull_request_is_opened_fixed_rebased_and_closed() {
    let (gitea, model) = (GiteaServer::start(), bug_finder("It crashes"));
    let case = Case::with_two_bugs(&|it| gitea.prepare(it, false, "write"), &[]);
    let service = case.serve(&model, 2, "team = 'web'");
    case.forge.propose(Some(&service.api.url));
    let first = service.settle(1);
    assert_eq!(case.assert_shows(&BOTH).status, "success");
    assert_eq!((&first["status"], &first["pull"]["author"]), (&json!("complete"), &json!("owner")));
    assert_eq!(column(&first["report"]["findings"], "line"), [10, 20]);
    assert_eq!(column(&first["steps"], "status"), ["done"; 3]);

    case.push(&[("a.py", &code(&[(10, "mended(a)")]))]);
    let counts = json!({"posted": 0, "open": 1, "fixed": 1, "dismissed": 0});
    assert_eq!(service.settle(2)["findings"], counts);
    assert_eq!(fixed(&case.assert_shows(&BOTH)), ["a.py:10"]);

    let calls = model.calls().len();
    case.machine.git(&["switch", "main"]);
    case.machine.commit(&[("b.py", &format!("import os\n{}", code(&[])))]);
    case.machine.git(&["rebase", "main", "change"]);
    case.forge.push();
    assert_eq!((&service.settle(3)["cost_usd"], model.calls().len()), (&json!(0.0), calls));
    assert_eq!(case.assert_shows(&BOTH).status, "success");
    for scope in
        ["fleet", "team:web", &format!("repository:{}", first["repository"].as_str().unwrap())]
    {
        assert_eq!(nanos(&service.api.standing(scope)["spent_usd"]), model.bill(), "{scope}");
    }

    case.forge.delete(1);
    case.forge.edit(json!({"state": "closed"}));
    let useful = eventually("the dismissal is counted", || {
        Some(service.api.get("/v1/usefulness")["reviewers"][0].take())
            .filter(|it| it["dismissed"] == 1)
    });
    assert_eq!((&useful["posted"], &useful["fixed"]), (&json!(2), &json!(1)));
    assert_eq!(nanos(&useful["cost_per_fixed_usd"]), model.bill());
    assert_eq!(service.statuses(), ["complete"; 3], "its own comments started nothing");
    let fleet = |arguments: &[&str]| {
        run(case.machine.fleet(&model).at(&service.api).args(arguments)).stdout
    };
    assert!(fleet(&["usefulness", "--team=web"]).contains("correctness  2       1      1 "));
    assert_eq!(fleet(&["reviews", "--pull", &case.forge.url]).lines().count(), 4);
    assert!(fleet(&["reviews", first["id"].as_str().unwrap()]).contains("b.py:20  It crashes"));

    let homes = service.workers.iter().chain([&service.server]).map(|it| it.home());
    let stored = homes.chain(service.nats.iter().map(|it| it.folder())).map(|it| all_under(&it));
    let everything =
        stored.collect::<String>() + &seen_by(&model) + &format!("{:?}", case.forge.shown());
    assert!(everything.contains("fleet-docket") && everything.contains("reviews pull requests of"));
    assert!(
        !everything.contains(&case.forge.variables[0].1) && !everything.contains(WEBHOOK_SECRET)
    );
}

#[test]
fn an_outsiders_fork_of_300_files_is_reviewed_when_an_owner_asks() {
    let (gitea, model) = (GiteaServer::start(), bug_finder("It crashes"));
    let case = Case::with_two_bugs(&|it| gitea.prepare(it, true, "write"), &[]);
    let service = case.serve(&model, 2, "");
    case.forge.propose(Some(&service.api.url));
    service.settle(1);
    let text =
        |file| if file == 297 { "BUG(last)\n".to_owned() } else { format!("sound({file})\n") };
    (0..298).for_each(|file| case.machine.write(&format!("new/f{file}.py"), text(file)));
    case.push(&[]);
    service.settle(2);
    case.forge.comment(Who::Outsider, "/fleet review");
    assert_eq!(service.settle(3)["reason"], "outsider has no write access.");
    let shown = case.assert_shows(&[]);
    assert!(shown.notes[0].contains("has no write access") && shown.status.is_empty(), "{shown:?}");
    assert!(model.calls().is_empty());

    case.forge.comment(Who::Owner, "/fleet review\r\nThank you.");
    assert_eq!(service.settle(4)["requester"], "owner");
    let shown = case.assert_shows(&["a.py:10", "b.py:20", "new/f297.py:1"]);
    assert!(shown.notes[0].contains("300 files reviewed") && shown.status == "success");

    let calls = model.calls().len();
    case.push(&[("a.py", "more()\n")]);
    service.settle(5);
    assert_eq!(service.statuses(), ["skipped", "skipped", "skipped", "complete", "skipped"]);
    assert_eq!(model.calls().len(), calls, "leave is for one commit");
}

#[test]
fn with_no_webhook_polling_finds_it() {
    let (gitea, model) = (GiteaServer::start(), bug_finder("It crashes"));
    let case = Case::with_two_bugs(&|it| gitea.prepare(it, false, "write"), &[]);
    let service = case.serve_with(&model, 0, "poll_secs = 1\n[[repositories]]\nmatch = '*'");
    case.forge.propose(None);
    assert_eq!(service.settle(1)["trigger"], "poll");
    case.push(&[("a.py", &code(&[(10, "mended(a)")]))]);
    service.settle(2);
    assert_eq!(fixed(&case.assert_shows(&BOTH)), ["a.py:10"]);

    let teams = json!([{"permission": "none", "units_map": {"repo.code": "read"}}]);
    case.forge.break_with(move |call| {
        call.path().ends_with("/teams").then(|| Fault::Instead(Answer::new(200, &teams)))
    });
    let calls = model.calls().len();
    case.push(&[("c.py", "more()\n")]);
    assert_holds(&service.settle(3)["reason"], "make the token's user an admin");
    assert_eq!(model.calls().len(), calls, "its author may be of a read-only team");
}
