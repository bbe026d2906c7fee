//! Agents on many workers, and what happens when processes go.

use std::collections::HashSet;

use fleet_testkit::{Gate, Process, Reply, ScriptedModel, eventually};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    Machine,
    cluster::{Cluster, SHORT_LEASE, steer},
    column, nanos, replying, run_with_input,
    scripts::{bash, calling, history, last_request, read, write},
    team,
};

fn may_edit() -> Value {
    json!({"permissionMode": "acceptEdits", "allowedTools": ["Bash"]})
}

fn explore(prompt: &str) -> (&'static str, Value) {
    ("Agent", json!({"description": prompt, "prompt": prompt, "subagent_type": "Explore"}))
}

#[test]
fn a_killed_workers_agent_goes_on_elsewhere_with_its_edits_and_the_same_commit() {
    let machine =
        Machine::with_repository(&[("old", "1\n"), ("kept", "1\n"), (".gitignore", "build\n")]);
    let model = replying([
        calling([write("new"), bash("rm old; echo 2 >> kept; touch build")]),
        Reply::text("Never.").stall(),
        calling([bash("git status --short; cat kept; ls")]),
        Reply::text("Done."),
    ]);
    let mut cluster =
        Cluster::start(&model, 2, &[SHORT_LEASE, "--allow=commands", &machine.allow_repository()]);
    let id = cluster.api.submit("Go", machine.on_repository(may_edit()));
    model.wait_until("it stalls", |calls| calls.len() == 2);
    machine.git(&["switch", "main"]);
    machine.commit(&[("later", "1\n")]);
    cluster.worker_of(&id).kill();

    let result = cluster.api.result(&id);
    assert_eq!(
        last_request(&model).tool_results()[0].text.trim_end(),
        " M kept\n D old\n?? new\n1\n2\nkept\nnew"
    );
    assert!(
        history(&last_request(&model)).contains("did not move") && model.rejections().is_empty()
    );
    assert!(
        nanos(&result["total_cost_usd"]) >= model.bill() && result["unconfirmed_cost_usd"] != 0.0
    );
    let patch = cluster.api.send(&format!("GET /v1/runs/{id}/patch"), &[], "").1;
    assert_eq!(
        run_with_input(machine.program("git", &model).arg("apply"), patch.as_bytes()).code,
        Some(0)
    );
    assert_eq!(["new", "kept", "old"].map(|file| machine.read(file)), ["written\n", "1\n2\n", ""]);
}

#[test]
fn a_drain_finishes_what_is_in_flight_and_hands_the_rest_on_as_often_as_it_takes() {
    let (machine, gate) = (Machine::new(), Gate::default());
    let (log, held) = (machine.path("work/log"), gate.clone());
    let model = ScriptedModel::start(move |request| match request.turn() {
        0 => calling([write("a")]).held_by(&held),
        7 => Reply::text("Done."),
        turn => calling([bash(&format!(
            "cat a >> {0}; until [ -e {0}.{turn} ]; do sleep 0.05; done",
            log.display()
        ))]),
    });
    // The lease is long, so that only a handover can move the agent in time.
    let mut cluster = Cluster::start(&model, 1, &["--lease-secs=600", "--allow=commands"]);
    let id = cluster.api.submit("Go", may_edit());
    for turn in 0..7 {
        model.wait_until("it calls", |calls| calls.len() == turn + 1);
        eventually("its command runs", || {
            (machine.read("log").lines().count() == turn).then_some(())
        });
        cluster.add_worker(&[]);
        cluster.workers[turn].signal(Signal::SIGTERM);
        let is_draining =
            |it: &Value| it["name"] == json!(turn.to_string()) && it["draining"] == true;
        let workers = || cluster.api.get("/v1/workers")["workers"].as_array().unwrap().clone();
        eventually("it drains", || workers().iter().any(is_draining).then_some(()));
        gate.open();
        machine.write(&format!("log.{turn}"), "");
        assert!(cluster.workers[turn].wait().success());
    }
    let result = cluster.api.result(&id);
    assert_eq!(
        (&result["subtype"], nanos(&result["total_cost_usd"])),
        (&json!("success"), model.bill())
    );
    assert_eq!((model.calls().len(), machine.read("log")), (8, "written\n".repeat(6)));
}

#[test]
fn a_worker_that_wakes_after_its_lease_neither_writes_nor_calls_and_then_works_again() {
    let (machine, gate) = (Machine::new(), Gate::default());
    let effect = bash(&format!("echo stale >> {}", machine.path("work/log").display()));
    let model = replying([calling([effect]).held_by(&gate), Reply::text("From the heir.")]);
    let mut cluster = Cluster::start(&model, 1, &[SHORT_LEASE, "--allow=commands"]);
    let id = cluster.api.submit("Go", may_edit());
    model.wait_until("it calls", |calls| calls.len() == 1);
    cluster.workers[0].signal(Signal::SIGSTOP);
    gate.open();
    cluster.add_worker(&[]);
    assert_eq!(cluster.api.result(&id)["result"], "From the heir.");
    let told = cluster.api.events(&id, "").len();

    cluster.workers[1].kill();
    cluster.workers[0].signal(Signal::SIGCONT);
    eventually("it joins again", || {
        (cluster.workers[0].log().matches("taking work").count() > 1).then_some(())
    });
    assert_eq!(
        (cluster.api.events(&id, "").len(), model.calls().len(), machine.read("log")),
        (told, 2, String::new())
    );
    assert_eq!(cluster.api.result(&cluster.api.submit("Go", json!({})))["subtype"], "success");
}

#[test]
fn an_agent_that_kills_every_worker_is_failed() {
    let model = replying([Reply::text("Never.").stall()]);
    let mut cluster = Cluster::start(&model, 1, &["--lease-secs=3"]);
    let id = cluster.api.submit("Go", json!({}));
    for deaths in 1..=5 {
        eventually("it calls, or has ended", || {
            (model.calls().len() >= deaths || !cluster.api.run(&id)["result"].is_null())
                .then_some(())
        });
        cluster.workers[0].restart();
    }
    assert!(
        cluster.api.result(&id)["errors"].to_string().contains("5 workers died")
            && model.calls().len() <= 5
    );
    assert_eq!(cluster.api.standing("fleet")["open_holds"], 0);
}

#[test]
fn readers_spread_over_workers_and_see_their_parents_edits_by_its_paths() {
    let gate = Gate::default();
    let held = gate.clone();
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => calling([write("a"), bash("pwd")]),
            ("Go", 1) => calling(
                (0..6).map(|_| explore(&format!("{}/a", request.tool_results()[1].text.trim()))),
            ),
            ("Go", _) => Reply::text(format!("{:?}", request.tool_results())),
            (path, 0) => calling([read(path)]).held_by(&held),
            _ => Reply::text(&request.tool_results()[0].text),
        });
    let mut cluster = Cluster::start(&model, 0, &["--allow=commands"]);
    (0..3).for_each(|_| cluster.add_worker(&["--slots=2"]));
    let id = cluster.api.submit("Go", may_edit());
    // Six calls at once on six slots: the parent, which only waits, has given up its own.
    model.wait_until("every reader is in a call", |calls| calls.len() == 8);
    let working = || {
        Vec::from_iter(
            column(&cluster.api.get("/v1/workers")["workers"], "working").into_iter().cloned(),
        )
    };
    eventually("each worker says so", || (working() == [2, 2, 2]).then_some(()));
    gate.open();
    assert_eq!(cluster.api.result(&id)["result"].as_str().unwrap().matches("written").count(), 6);
    let copies = |worker: &Process| {
        std::fs::read_dir(worker.home().join(".local/state/fleet/workers/1/workspaces"))
            .unwrap()
            .count()
    };
    eventually("the copies are gone", || {
        cluster.workers.iter().all(|it| copies(it) == 0).then_some(())
    });
}

#[test]
fn one_slot_is_enough_for_subagents_of_subagents() {
    let model = ScriptedModel::start(|request| match (request.prompt().len(), request.turn()) {
        (depth @ ..4, 0) => calling(
            [0, 1].map(|_| crate::support::scripts::delegate(&"x".repeat(depth + 1), false)),
        ),
        _ => Reply::text("Done.").lasting(std::time::Duration::from_millis(5)),
    });
    let mut cluster = Cluster::start(&model, 0, &[]);
    cluster.add_worker(&["--slots=1"]);
    assert_eq!(cluster.api.result(&cluster.api.submit("x", json!({})))["subtype"], "success");
    assert_eq!((model.calls().len(), model.most_overlapping()), (22, 1));
}

#[test]
fn a_team_works_across_workers() {
    let model = team::model();
    let mut cluster = Cluster::start(&model, 0, &[]);
    (0..3).for_each(|_| cluster.add_worker(&[]));
    let id = cluster.api.submit("Go", json!({"agentTeams": true}));
    let mut hosts = HashSet::new();
    let result = eventually("it ends", || {
        let has_copy = |it: &&Process| {
            it.home().join(".local/state/fleet/workers/1/workspaces").join(&id).exists()
        };
        hosts.extend(cluster.workers.iter().filter(has_copy).map(|worker| worker.id()));
        Some(cluster.api.run(&id)["result"].take()).filter(|result| !result.is_null())
    });
    assert_eq!((&result["result"], hosts.len() > 1), (&json!(team::ANSWER), true));
    team::assert_played_out(&model);
}

#[test]
fn another_server_takes_over_with_the_books_tokens_and_queue() {
    let gate = Gate::default();
    let model = replying([
        Reply::tool("Glob", json!({"pattern": "*"})).held_by(&gate),
        Reply::text("Done."),
    ]);
    let mut cluster = Cluster::start(&model, 0, &[SHORT_LEASE, "--budget-usd=9", "--name=first"]);
    cluster.add_worker(&["--slots=1"]);
    let heir = cluster.join(&["serve", "--listen=127.0.0.1:0", "--name=heir"]);
    let api = heir.api().as_new("admin", "ops");
    let runs: Vec<_> = (0..8).map(|_| api.submit("Go", json!({}))).collect();
    model.wait_until("one is in a call", |calls| calls.len() == 1);
    assert_eq!(api.get("/v1/workers")["coordinator"], "first");
    cluster.server.kill();
    gate.open();

    assert!(runs.iter().all(|run| api.result(run)["subtype"] == "success"));
    let standing = api.standing("fleet");
    assert_eq!(
        (nanos(&standing["spent_usd"]), &standing["limit_usd"]),
        (model.bill(), &json!(9.0))
    );
    assert_eq!((model.calls().len(), &api.get("/v1/workers")["coordinator"]), (9, &json!("heir")));
}

#[test]
fn a_run_that_cannot_be_set_up_says_why_and_resumes_once_it_can() {
    let (machine, model) =
        (Machine::with_repository(&[("a", "1")]), replying([Reply::text("Done.")]));
    let Cluster { api, .. } = &Cluster::start(&model, 1, &[&machine.allow_repository()]);
    let id =
        api.submit("Go", json!({"repository": {"url": machine.path("work"), "ref": "unborn"}}));
    assert!(api.result(&id)["errors"].to_string().contains("unborn") && model.calls().is_empty());
    machine.git(&["branch", "unborn"]);
    steer(api, &id, "resume", json!({}));
    assert_eq!(api.result(&id)["subtype"], "success");
}

#[test]
fn a_call_that_waits_for_approval_outlasts_a_drain_and_a_kill() {
    let model = crate::support::scripts::stepping([write("a")]);
    let mut cluster = Cluster::start(&model, 1, &[SHORT_LEASE]);
    let (api, id) =
        (cluster.api.clone(), cluster.api.submit("Go", json!({"askForApproval": true})));
    let request = eventually("it asks", || api.get("/v1/approvals")["approvals"].get(0).cloned());
    cluster.workers[0].signal(Signal::SIGTERM);
    assert!(cluster.workers[0].wait().success());
    cluster.add_worker(&[]);
    eventually("it has moved", || (api.run(&id)["worker"] == "1").then_some(()));
    let folder =
        cluster.workers[1].home().join(".local/state/fleet/workers/1/workspaces").join(&id);
    eventually("it is set up", || folder.exists().then_some(()));
    std::thread::sleep(std::time::Duration::from_secs(1));
    cluster.workers[1].restart();
    api.call(
        &format!("POST /v1/approvals/{}", request["id"].as_str().unwrap()),
        json!({"behavior": "allow"}),
    );
    assert_eq!(api.result(&id)["subtype"], "success");
    assert_eq!(last_request(&model).tool_results()[0].text, "Created a (1 line).");
}

#[test]
fn a_workers_own_settings_limit_its_runs_and_stop_it_if_they_are_wrong() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Done.")]));
    let (toml, flags) = (machine.path("work/fleet.toml"), ["serve", "--listen=127.0.0.1:0"]);
    let start = || {
        Process::start_with(env!("CARGO_BIN_EXE_fleet").as_ref(), &model, &flags, |it| {
            it.env("FLEET_CONFIG", &toml)
        })
    };
    machine.write("fleet.toml", "[agent]\nmax_budget_usd = 0.01\n");
    let mut refused = start();
    assert!(!refused.wait().success() && refused.log().contains("version = 1"));
    machine.write("fleet.toml", "version = 1\n[agent]\nmax_budget_usd = 0.01\n");
    let server = start();
    for (options, subtype) in
        [(json!({}), "error_max_budget_usd"), (json!({"maxBudgetUsd": 1}), "success")]
    {
        assert_eq!(server.api().result(&server.api().submit("Go", options))["subtype"], subtype);
    }
}

#[test]
fn a_run_and_its_subagent_end_though_nats_loses_their_tickets() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = ScriptedModel::start(move |request| {
        match (request.prompt().contains("Look"), request.turn()) {
            (true, _) => Reply::text("Found."),
            (false, 0) => {
                let (tool, mut input) = explore("Look");
                input["run_in_background"] = true.into();
                calling([(tool, input)])
            }
            (false, _) => Reply::text("Done.").held_by(&held),
        }
    });
    let mut cluster = Cluster::start(&model, 0, &[SHORT_LEASE]);
    let id = cluster.api.submit("Go", json!({}));
    cluster.nats.lose_tickets(1);
    // The root keeps the one slot, so that its subagent's ticket waits.
    cluster.add_worker(&["--slots=1"]);
    model.wait_until("the root is held", |calls| calls.len() == 2);
    cluster.nats.lose_tickets(2);
    gate.open();
    assert_eq!(cluster.api.result(&id)["subtype"], "success");
    assert!(history(&last_request(&model)).contains("Found."));
}
