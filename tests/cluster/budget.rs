//! One budget over many workers.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use fleet_testkit::{
    Ending, Gate, Process, Reply, ScriptedModel, eventually, scripts::greedy_crowd,
};
use serde_json::json;

use crate::support::{
    Machine, assert_holds,
    cluster::{Cluster, alone, assert_refuses, set_limit, steer},
    nanos, replying,
};

fn sleepers(worker: &Process) -> usize {
    worker.offspring().iter().filter(|process| process.starts_with("sleep")).count()
}

#[test]
fn two_hundred_greedy_agents_use_up_the_limit_and_no_more_and_everything_stops() {
    let model = ScriptedModel::start(greedy_crowd);
    let Cluster { api, workers, .. } =
        &Cluster::start(&model, 3, &["--budget-usd=20", "--allow=commands", "--lease-secs=60"]);
    let (options, mut runs) = (json!({"model": "sonnet", "allowedTools": ["Bash"]}), Vec::new());
    while workers.iter().any(|worker| sleepers(worker) == 0) {
        runs.push(api.submit("Linger", options.clone()));
        eventually("its command runs", || {
            (workers.iter().map(sleepers).sum::<usize>() == runs.len()).then_some(())
        });
    }
    api.call("PUT /v1/pause", json!({"paused": true}));
    runs.extend((0..200).map(|_| api.submit("Talk", options.clone())));
    api.call("PUT /v1/pause", json!({"paused": false}));

    assert!(runs.iter().all(|run| api.result(run)["subtype"] == "error_max_budget_usd"));
    let whole =
        model.calls().into_iter().filter(|call| call.ending == Ending::Whole).map(|call| call.cost);
    let (whole, standing) = (whole.sum::<u64>(), api.standing("fleet"));
    assert!(
        model.bill() <= 20_000_000_000 && whole >= 19_000_000_000,
        "{whole} of {}",
        model.bill()
    );
    assert_eq!((nanos(&standing["spent_usd"]), &standing["open_holds"]), (model.bill(), &json!(0)));
    eventually("no process is left", || {
        workers.iter().all(|worker| worker.offspring().is_empty()).then_some(())
    });
}

#[test]
fn each_scope_stops_its_own_runs_which_resume_when_it_is_raised() {
    let (model, machine) =
        (replying([Reply::text("Done.")]), Machine::with_repository(&[("a", "1")]));
    let (admin, _server) = alone(&model, &[&machine.allow_repository()]);
    let (web, repository) =
        (admin.as_new("member", "web"), format!("repository:{}/", machine.path("work").display()));
    for (scope, period, spares_others) in
        [("team:web", "day", true), (&repository, "month", true), ("fleet", "forever", false)]
    {
        set_limit(&admin, scope, period, 0.01);
        let (id, calls) = (web.submit("Go", machine.on_repository(json!({}))), model.calls().len());
        assert_holds(&web.result(&id)["errors"][0], scope.split(':').next().unwrap());
        assert_eq!((&web.run(&id)["status"], model.calls().len()), (&json!("over_budget"), calls));
        assert_eq!(
            admin.result(&admin.submit("Go", json!({})))["is_error"],
            !spares_others,
            "{scope}"
        );
        set_limit(&admin, scope, period, 10);
        steer(&web, &id, "resume", json!({}));
        assert_eq!(web.result(&id)["subtype"], "success");
    }
    let id = web.submit("Go", json!({"maxBudgetUsd": 0.01}));
    assert_eq!(web.result(&id)["subtype"], "error_max_budget_usd");
    steer(&web, &id, "resume", json!({"maxBudgetUsd": 1}));
    assert_eq!(web.result(&id)["subtype"], "success");
}

#[test]
fn lowering_a_limit_stops_its_commands_and_a_restart_does_not_undo_it() {
    let model = ScriptedModel::start(greedy_crowd);
    let (api, mut server) = alone(&model, &["--budget-usd=50", "--allow=commands"]);
    let id = api.submit("Linger", json!({"allowedTools": ["Bash"]}));
    eventually("the command runs", || (sleepers(&server) == 1).then_some(()));
    set_limit(&api, "fleet", "forever", 0.001);
    assert_eq!(api.result(&id)["subtype"], "error_max_budget_usd");
    eventually("it is gone", || (sleepers(&server) == 0).then_some(()));
    server.restart();
    assert_eq!(server.api().standing("fleet")["limit_usd"], 0.001);
}

#[test]
fn one_429_pauses_every_worker_and_every_run_still_finishes() {
    let (gate, has_refused) = (Gate::default(), AtomicBool::new(false));
    let held = gate.clone();
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Unlucky", _) if !has_refused.swap(true, Ordering::Relaxed) => {
                Reply::error(429, "rate_limit_error").header("retry-after", "5")
            }
            ("Go", 0) => Reply::tool("Glob", json!({"pattern": "*"})).held_by(&held),
            _ => Reply::text("Done."),
        });
    let Cluster { api, .. } = &Cluster::start(&model, 3, &[]);
    let mut runs: Vec<_> = (0..12).map(|_| api.submit("Go", json!({}))).collect();
    model.wait_until("all are in a call", |calls| calls.len() == 12);
    let workers = std::collections::HashSet::<_>::from_iter(
        runs.iter().map(|run| api.run(run)["worker"].to_string()),
    );
    runs.push(api.submit("Unlucky", json!({})));
    model.wait_until("it is refused", |calls| calls.len() == 13);
    eventually("its hold is released", || {
        (api.standing("fleet")["open_holds"] == 12).then_some(())
    });
    gate.open();
    assert!(workers.len() > 1 && runs.iter().all(|run| api.result(run)["subtype"] == "success"));
    let calls = model.calls();
    assert!(
        calls[13..].iter().all(|call| call.arrived >= calls[12].arrived + Duration::from_secs(5))
    );
}

#[test]
fn one_teams_many_runs_do_not_starve_anothers_one() {
    let model = replying([Reply::text("Done.")]);
    let mut cluster = Cluster::start(&model, 0, &[]);
    let [big, small] = ["big", "small"].map(|team| cluster.api.as_new("member", team));
    (0..200).for_each(|_| drop(big.submit("Big", json!({}))));
    let id = small.submit("Small", json!({}));
    cluster.add_worker(&["--slots=1"]);
    small.result(&id);
    assert!(model.calls().iter().position(|call| call.request.prompt() == "Small").unwrap() < 8);
}

#[test]
fn a_pause_holds_calls_and_runs_back_through_a_restart() {
    let gate = Gate::default();
    let model = replying([
        Reply::tool("Glob", json!({"pattern": "*"})).held_by(&gate),
        Reply::text("Done."),
    ]);
    let (api, mut server) = alone(&model, &[]);
    let running = api.submit("Go", json!({}));
    model.wait_until("it calls", |calls| calls.len() == 1);
    api.call("PUT /v1/pause", json!({"paused": true}));
    let queued = api.submit("Go", json!({}));
    gate.open();
    eventually("its next call waits", || {
        (api.get("/v1/budget")["waiting_calls"] == 1).then_some(())
    });
    server.restart();
    let api = server.api();
    eventually("it waits again", || (api.get("/v1/budget")["waiting_calls"] == 1).then_some(()));
    assert_eq!((&api.run(&queued)["status"], model.calls().len()), (&json!("queued"), 1));
    api.call("PUT /v1/pause", json!({"paused": false}));
    assert!([running, queued].iter().all(|run| api.result(run)["subtype"] == "success"));
    assert_eq!(nanos(&api.standing("fleet")["spent_usd"]), model.bill());
    assert_eq!(api.standing("fleet")["unconfirmed_usd"], 0.0);
}

#[test]
fn a_worker_whose_calls_all_wait_leaves_the_rest_of_the_queue_alone() {
    let model = replying([Reply::text("Done.")]);
    let (api, _server) = alone(&model, &["--slots=1"]);
    api.call("PUT /v1/budget/paces", json!({"model": "opus", "calls_per_minute": 1}));
    let runs: Vec<_> = (0..14).map(|_| api.submit("Go", json!({}))).collect();
    let waiting = || api.get("/v1/budget")["waiting_calls"].as_u64().unwrap();
    eventually("eight wait", || (waiting() >= 8).then_some(()));
    // Nothing tells that a worker has not taken a ticket, and it would take one each half second.
    std::thread::sleep(Duration::from_secs(2));
    assert!(waiting() == 8 && api.run(&runs[13])["status"] == "queued");
    api.call("PUT /v1/budget/paces", json!({"model": "opus", "calls_per_minute": null}));
    assert!(runs.iter().all(|run| api.result(run)["subtype"] == "success"));
}

#[test]
fn an_admins_limit_on_a_run_stands_through_resumes() {
    let model = replying([Reply::text("Done.")]);
    let (admin, _server) = alone(&model, &["--run-budget-usd=2"]);
    let web = admin.as_new("member", "web");
    let id = web.submit("Go", json!({"maxBudgetUsd": 0.01}));
    web.result(&id);
    for (limit, subtype) in [(0, "error_max_budget_usd"), (5, "success")] {
        set_limit(&admin, &format!("run:{id}"), "forever", limit);
        assert_refuses(
            &web,
            &format!("POST /v1/runs/{id}/resume"),
            json!({"maxBudgetUsd": 2}),
            409,
            "an admin",
        );
        steer(&web, &id, "resume", json!({}));
        assert_eq!(web.result(&id)["subtype"], subtype);
    }
}
