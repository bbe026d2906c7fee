//! The calls behind the dashboard: a run's agents, their transcripts, spend over time and search.

use fleet_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::support::{
    assert_holds,
    cluster::{Cluster, alone, assert_refuses, set_limit},
    column, nanos, replying,
    scripts::{calling, delegate, read},
};

#[test]
fn the_tree_has_every_agent_and_its_dollars_are_the_ledgers() {
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Lead", 0) => calling([delegate("One", false), delegate("Two", false)]),
        ("One", 0) => calling([read("missing")]).thinking("Look first."),
        ("Two", _) => Reply::error(400, "invalid_request_error"),
        _ => Reply::text("é".repeat(20_000)),
    });
    let cluster = Cluster::start(&model, 2, &[]);
    let (web, other) = (cluster.api.as_new("member", "web"), cluster.api.as_new("member", "ops"));
    set_limit(&cluster.api, "team:web", "day", 9);
    let run = web.submit("Lead", json!({}));
    let cost = nanos(&web.result(&run)["total_cost_usd"]);

    let agents = &web.get(&format!("/v1/runs/{run}/agents"))["agents"];
    assert_eq!(json!(column(agents, "name")), json!([null, "One", "Two"]));
    assert_eq!(json!(column(agents, "parent")), json!([null, run, run]));
    assert_eq!(column(agents, "status"), ["completed", "completed", "failed"]);
    assert_eq!(column(agents, "cost_usd").into_iter().map(nanos).sum::<u64>(), cost);
    assert_eq!(column(&agents[0]["calls"], "kind"), ["model", "subagent", "subagent", "model"]);
    assert_eq!(column(&agents[1]["calls"], "failed"), [false, true, false]);

    let path = format!("/v1/runs/{run}/steps?agent={}", agents[1]["id"].as_str().unwrap());
    let steps = &web.get(&path)["steps"];
    assert_eq!(column(steps, "type"), ["prompt", "model", "tool", "model", "end"]);
    assert_eq!([&steps[1]["thinking"], &steps[2]["result"]], ["Look first.", "failed"]);
    assert_holds(&steps[3]["text"], "é… (8000 more bytes)");
    assert_eq!(web.get(&format!("{path}&from=4")), json!({"steps": [steps[4]], "total": 5}));

    let trends = &web.get("/v1/budget/trends")["trends"];
    assert_eq!(column(trends, "scope"), ["fleet", "team:web"]);
    assert_eq!((nanos(&trends[1]["spent_usd"]), &trends[1]["limit_usd"]), (cost, &json!(9.0)));
    assert_eq!(column(&other.get("/v1/budget/trends")["trends"], "scope"), ["fleet"]);
    let [ours, theirs] = [&web, &other].map(|api| api.get("/v1/overview").to_string());
    assert!(ours.contains("team:web") && !theirs.contains("team:web"), "{theirs}");

    // Another team gets at the journals neither through this run nor through one of its own.
    let own = other.submit("Mine", json!({}));
    for (path, what) in [
        (path, "run"),
        (format!("/v1/runs/{run}/agents"), "run"),
        (format!("/v1/runs/{own}/steps?agent={run}"), "agent"),
        (format!("/v1/runs/{own}/steps?agent={own}.order"), "agent"),
    ] {
        assert_refuses(&other, &format!("GET {path}"), Value::Null, 404, what);
    }
}

#[test]
fn runs_are_found_by_title_submitter_or_id() {
    let model = replying([Reply::text("Done.")]);
    let (admin, _server) = alone(&model, &[]);
    let member = admin.as_new("member", "web");
    let runs = [admin.submit("Mend the Café page", json!({})), member.submit("Other", json!({}))];
    for (words, run) in
        [("CAF%C3%89+p", &runs[0]), ("member", &runs[1]), (&runs[0][..13], &runs[0])]
    {
        assert_eq!(
            column(&admin.get(&format!("/v1/runs?search={words}"))["runs"], "id"),
            [run.as_str()]
        );
    }
    assert_eq!(member.get("/v1/runs?search=mend")["runs"], json!([]));
    assert_refuses(
        &admin,
        &format!("GET /v1/runs?search={}", "x".repeat(1_025)),
        Value::Null,
        400,
        "1024",
    );
}
