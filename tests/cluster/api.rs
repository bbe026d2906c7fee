//! A run's life through the HTTP API.

use fleet_testkit::{Api, Gate, Reply, ScriptedModel, Streamed, eventually};
use serde_json::{Value, json};

use crate::support::{
    assert_holds,
    cluster::{Cluster, alone, assert_refuses, steer},
    column, nanos, replying,
    scripts::{calling, delegate, history, kinds, last_request, nested, results, stepping, write},
};

fn messages(events: &[Streamed]) -> Vec<Value> {
    events.iter().map(|event| event.message.clone()).collect()
}

fn on_both(model: impl Fn() -> ScriptedModel, check: impl Fn(&Api, &ScriptedModel)) {
    let one = model();
    let (api, _server) = alone(&one, &[]);
    check(&api, &one);
    let other = model();
    check(&Cluster::start(&other, 2, &[]).api, &other);
}

#[test]
fn a_run_has_no_result_until_it_ends_and_then_the_true_cost() {
    let gates = std::sync::Mutex::new(Vec::new());
    let model = || {
        let gate = Gate::default();
        gates.lock().unwrap().push(gate.clone());
        replying([Reply::text("Hello.").held_by(&gate)])
    };
    on_both(model, |api, model| {
        let id =
            api.submit("Greet me\nplease", json!({"model": "haiku", "systemPrompt": "Be brief."}));
        model.wait_until("it calls", |calls| calls.len() == 1);
        let run = api.run(&id);
        assert_eq!(
            [&run["result"], &run["status"], &run["title"]],
            [&Value::Null, &json!("running"), &json!("Greet me")]
        );
        gates.lock().unwrap().pop().unwrap().open();
        let result = api.result(&id);
        assert_eq!(
            (&result["result"], nanos(&result["total_cost_usd"])),
            (&json!("Hello."), model.bill())
        );
        assert_eq!(nanos(&api.standing("team:default")["spent_usd"]), model.bill());
        assert_eq!(last_request(model).system(), "Be brief.");
        assert_eq!(kinds(&messages(&api.events(&id, ""))), "init assistant success");
    });
}

#[test]
fn a_stream_goes_on_from_any_event_with_each_other_one_once() {
    let model = || {
        ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => calling([delegate("A", true), delegate("B", false)]).and_text("Sent."),
            ("B", 0) => calling([delegate("C", false), write("denied")]),
            ("A" | "C", 0) => Reply::text("One.").and_tool("Glob", json!({"pattern": "*"})),
            _ => Reply::text("Two.").and_text("Three."),
        })
    };
    on_both(model, |api, _| {
        let id = api.submit("Go", json!({}));
        steer(api, &id, "messages", json!({"prompt": "Again"}));
        let (live, stored) = (api.events(&id, ""), api.events(&id, ""));
        let plain = |events: &[Streamed]| {
            let mut all = messages(events);
            all.iter_mut().for_each(|message| message["uuid"] = Value::Null);
            let mut all: Vec<_> = all.iter().map(Value::to_string).collect();
            all.sort();
            all
        };
        assert!(live.len() > 25 && plain(&live) == plain(&stored));
        let results =
            Vec::from_iter(messages(&live).into_iter().filter(|it| it["type"] == "result"));
        let denials =
            results.iter().map(|result| result["permission_denials"].as_array().unwrap().len());
        assert_eq!(
            (Vec::from_iter(denials), &results[1]),
            (vec![1, 0], &live.last().unwrap().message)
        );
        for events in [live, stored] {
            for (index, event) in events.iter().enumerate() {
                let rest = api.events(&id, event.id.as_ref().unwrap());
                assert_eq!(plain(&rest), plain(&events[index + 1..]), "after {:?}", event.id);
            }
        }
    });
}

#[test]
fn an_idempotency_key_starts_one_run_however_often_it_is_sent() {
    let model = replying([Reply::text("Done.")]);
    let (api, _server) = alone(&model, &[]);
    let send = |api: &Api, prompt| {
        api.send(
            "POST /v1/runs",
            &[("Idempotency-Key", "k")],
            json!({"prompt": prompt}).to_string(),
        )
    };
    let answers = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| send(&api, "Go"))).map(|it| it.join().unwrap())
    });
    assert!(answers.iter().all(|answer| answer.0 == 200 && *answer == answers[0]));
    assert_eq!(send(&api, "Something else").0, 409);
    let id = api.get("/v1/runs")["runs"][0]["id"].as_str().unwrap().to_owned();
    for _ in 0..2 {
        let sent = api.send(
            &format!("POST /v1/runs/{id}/messages"),
            &[("Idempotency-Key", "k")],
            r#"{"prompt": "More"}"#,
        );
        assert_eq!(sent.0, 200);
    }
    api.result(&id);
    assert_eq!(model.calls().len(), 2);
    assert_ne!(
        send(&api.as_new("member", "other"), "Go"),
        answers[0],
        "each team has keys of its own"
    );
}

#[test]
fn a_cancelled_run_resumes_where_it_stopped_and_then_takes_messages() {
    let model = || {
        replying([
            Reply::tool("Glob", json!({"pattern": "*"})),
            Reply::text("No.").stall(),
            Reply::text("Done."),
        ])
    };
    on_both(model, |api, model| {
        let id = api.submit("Go", json!({}));
        model.wait_until("it stalls", |calls| calls.len() == 2);
        assert_refuses(api, &format!("POST /v1/runs/{id}/resume"), json!({}), 409, "has not ended");
        steer(api, &id, "cancel", json!({}));
        assert_eq!(
            (&api.result(&id)["errors"], &api.run(&id)["status"]),
            (&json!(["Interrupted"]), &json!("cancelled"))
        );
        steer(api, &id, "resume", json!({}));
        assert_eq!((&api.result(&id)["result"], last_request(model).turn()), (&json!("Done."), 1));
        assert_refuses(
            api,
            &format!("POST /v1/runs/{id}/resume"),
            json!({}),
            409,
            "send it a message",
        );
        steer(api, &id, "messages", json!({"prompt": "And now?"}));
        api.result(&id);
        assert!(
            history(&last_request(model)).contains("Done.")
                && last_request(model).last_text().contains("And now?")
        );

        let hold = api.get("/v1/budget")["unconfirmed"][0]["hold"].take();
        api.call(
            "POST /v1/budget/reconcile",
            json!({"hold": hold, "cost_usd": model.calls()[1].cost as f64 / 1e9}),
        );
        assert_eq!(nanos(&api.standing("fleet")["spent_usd"]), model.bill());
    });
}

#[test]
fn a_call_waits_for_approval_without_its_slot() {
    let model = stepping([write("a"), write("b")]);
    let (api, _server) = alone(&model, &["--slots=1"]);
    let id = api.submit("Go", json!({"askForApproval": true}));
    let next = || eventually("it asks", || api.get("/v1/approvals")["approvals"].get(0).cloned());
    let first = next();
    assert_eq!((&first["run"], &first["tool_name"]), (&json!(id), &json!("Write")));
    assert_eq!(
        api.result(&api.submit("Meanwhile", json!({})))["permission_denials"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let answer =
        |request: &Value| format!("POST /v1/approvals/{}", request["id"].as_str().unwrap());
    assert_refuses(
        &api.as_new("member", "other"),
        &answer(&first),
        json!({"behavior": "allow"}),
        404,
        "no such",
    );
    let deep = json!({"behavior": "allow", "updatedInput": nested(65)});
    assert_refuses(&api, &answer(&first), deep, 400, "64 levels");
    api.call(&answer(&first), json!({"behavior": "allow"}));
    assert_refuses(&api, &answer(&first), json!({"behavior": "deny"}), 409, "another answer");
    api.call(&answer(&next()), json!({"behavior": "deny", "message": "Not that one."}));
    assert_eq!(api.result(&id)["permission_denials"].as_array().unwrap().len(), 1);
    assert_eq!(results(&model).last().unwrap().text, "Not that one.");
    let patch = api.send(&format!("GET /v1/runs/{id}/patch"), &[], "").1;
    assert!(patch.contains("b/a\n") && !patch.contains("b/b\n"), "{patch}");
}

#[test]
fn a_full_queue_gives_429_to_its_team_alone_and_a_queued_run_is_cancelled_at_once() {
    let model = replying([Reply::text("Done.")]);
    let mut cluster = Cluster::start(&model, 0, &["--max-queue=2"]);
    let api = cluster.api.clone();
    let ids = [(); 2].map(|()| api.submit("Go", json!({})));
    assert_refuses(&api, "POST /v1/runs", json!({"prompt": "Go"}), 429, "2 runs queued");
    let other = api.as_new("member", "other").submit("Go", json!({}));
    steer(&api, &ids[0], "cancel", json!({}));
    assert_eq!(api.run(&ids[0])["result"]["subtype"], "error_during_execution");
    cluster.add_worker(&[]);
    assert!(
        [&ids[1], &other].iter().all(|id| api.result(id)["subtype"] == "success")
            && model.calls().len() == 2
    );
    steer(&api, &ids[0], "resume", json!({}));
    assert_eq!(
        kinds(&messages(&api.events(&ids[0], ""))),
        "error_during_execution init assistant success"
    );

    let page = api.get("/v1/runs?limit=2");
    assert_eq!(column(&page["runs"], "id"), [&json!(other), &json!(ids[1])]);
    let rest = api.get(&format!("/v1/runs?before={}&status=completed", page["next"]));
    assert_eq!((column(&rest["runs"], "id"), &rest["next"]), (vec![&json!(ids[0])], &Value::Null));
}

#[test]
fn bad_requests_are_refused_with_their_cause_and_start_nothing() {
    let model = replying([Reply::text("Done.")]);
    let Cluster { api, .. } = &Cluster::start(&model, 1, &["--allow=hooks"]);
    let hook = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "true"}]}]});
    for (options, cause) in [
        (json!({"max_turns": 3}), "unknown field `max_turns`"),
        (json!({"maxTurns": "3"}), "options.maxTurns"),
        (json!({"model": "opus", "thinking": {"type": "disabled"}}), "thinking"),
        (json!({"maxBudgetUsd": -1}), "options.maxBudgetUsd"),
        (json!({"allowedTools": ["Read("]}), "Read("),
        (json!({"agents": {"a": {}}}), "agents"),
        (json!({"settingSources": ["user"]}), "settingSources"),
        (json!({"outputFormat": {"type": "json_schema", "schema": {"type": 7}}}), "Schema"),
        (json!({"outputFormat": {"type": "json_schema", "schema": nested(65)}}), "64 levels"),
        (json!({"hooks": hook}), "UserPromptSubmit"),
    ] {
        assert_refuses(
            api,
            "POST /v1/runs",
            json!({"prompt": "Go", "options": options}),
            400,
            cause,
        );
    }
    assert_refuses(api, "POST /v1/runs", json!({"prompt": " "}), 400, "empty");
    assert_refuses(api, "POST /v1/runs", json!({"prompt": "x".repeat(8 << 20)}), 413, "8 MiB");
    assert_refuses(api, "GET /v1/runs?status=done", json!({}), 400, "status");
    assert_refuses(api, "GET /v1/runs/..%2Fledger/events", json!({}), 404, "no such run");
    assert_refuses(
        api,
        "PUT /v1/budget/limits",
        json!({"scope": "fleet", "period": "day"}),
        400,
        "limit_usd",
    );
    assert_eq!(api.get("/v1/runs")["runs"], json!([]));

    let large = format!("\u{feff}{}\r\n", json!({"prompt": "é".repeat(600_000)}));
    let id: Value = serde_json::from_str(&api.send("POST /v1/runs", &[], large).1).unwrap();
    api.result(id["id"].as_str().unwrap());
    assert_eq!(
        model.calls()[0].request.prompt().len(),
        1_200_000,
        "past the payload limit of NATS"
    );
}

#[test]
fn runs_outlast_a_kill_of_a_fleet_in_one_process_and_expire_without_their_spend() {
    let model = replying([
        calling([write("a")]),
        Reply::text("No.").stall(),
        calling([("Read", json!({"file_path": "a"}))]),
        Reply::text("Done."),
    ]);
    let (api, mut server) = alone(&model, &["--slots=1"]);
    let ids = [api.submit("Go", json!({"permissionMode": "acceptEdits"}))];
    model.wait_until("it stalls", |calls| calls.len() == 2);
    server.restart();
    let api = server.api();
    assert_eq!(api.result(&ids[0])["subtype"], "success");
    assert_holds(&json!(results(&model).last().unwrap().text), "written");
    let standing = api.standing("fleet");

    server.kill();
    let state = server.home().join(".local/state/fleet");
    let journal = state.join(format!("served/journals/{}.jsonl", ids[0]));
    std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap() + "damaged\n").unwrap();
    let heir = fleet_testkit::Process::start_with(
        env!("CARGO_BIN_EXE_fleet").as_ref(),
        &model,
        &["serve", "--listen=127.0.0.1:0", "--keep-days=0"],
        |command| command.env("FLEET_STATE_DIR", &state),
    );
    let is_the_fleets = |file: std::io::Result<std::fs::DirEntry>| {
        let name = file.unwrap().file_name();
        ["ledger.jsonl", "registry.jsonl", "reviews.jsonl"].iter().any(|it| name == *it)
    };
    let files = || std::fs::read_dir(state.join("served/journals")).unwrap();
    eventually("none of the run's files is left", || files().all(is_the_fleets).then_some(()));
    assert_eq!(
        (heir.api().standing("fleet"), &heir.api().get("/v1/runs")["runs"]),
        (standing, &json!([]))
    );
}
