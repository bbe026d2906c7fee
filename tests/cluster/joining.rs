//! Drawing on a fleet's budget from outside.

use fleet_sdk::{Config, Options, query};
use fleet_testkit::{Api, Reply, ScriptedModel, eventually, scripts::greedy_crowd};
use serde_json::json;

use crate::support::{
    Machine, assert_holds,
    cluster::{Cluster, Joining, alone, set_limit, steer},
    column, finish, nanos, replying, run,
    scripts::{stepping, write},
};

#[test]
fn an_agent_and_a_review_keep_their_files_and_are_paid_for_and_listed_by_the_fleet() {
    let (machine, model) =
        (Machine::with_repository(&[("a.py", "x = 1\n")]), stepping([write("made")]));
    let Cluster { api: admin, .. } = &Cluster::start(&model, 0, &[]);
    let web = admin.as_new("member", "web");
    let mut agent = machine.agent(&model, &["--allowedTools=Write"]);
    let result = run(agent.at(&web).env("FLEET_REPOSITORY", "git@git.invalid:web/app.git")).json(0);
    assert!(machine.read("made") == "written\n" && machine.journals().len() == 2);
    assert_eq!(
        nanos(&admin.standing("repository:git.invalid/web/app")["spent_usd"]),
        nanos(&result["total_cost_usd"])
    );

    let reviewer = replying([Reply::text("Nothing found.")]);
    machine.commit(&[("a.py", "x = 2\n")]);
    run(machine.review(&reviewer, &[]).at(&web)).json(0);
    let runs = web.get("/v1/runs")["runs"].take();
    assert_eq!(
        [column(&runs, "status"), column(&runs, "joined")],
        [[&json!("completed"); 2], [&json!(true); 2]]
    );
    assert_eq!(
        Vec::from_iter(column(&runs, "cost_usd").into_iter().map(nanos)),
        [reviewer.bill(), model.bill()]
    );
}

#[test]
fn the_library_stops_at_its_teams_limit() {
    let (machine, model) = (Machine::new(), ScriptedModel::start(greedy_crowd));
    let (admin, _server) = alone(&model, &[]);
    set_limit(&admin, "team:web", "day", 0.5);
    let mut command = machine.fleet(&model);
    let variables = command
        .at(&admin.as_new("member", "web"))
        .get_envs()
        .map(|(name, value)| (name, value.unwrap()));
    let config = Some(Config::from_variables(variables.collect()).unwrap());
    let asking = async {
        query("Talk", Options { config, ..machine.options(&model) }).await?.result().await
    };
    let result = tokio::runtime::Runtime::new().unwrap().block_on(asking).unwrap();
    assert!(
        result.errors[0].contains("team:web")
            && (250_000_000..=500_000_000).contains(&model.bill())
    );
    assert_eq!(nanos(&admin.standing("team:web")["spent_usd"]), model.bill());
    assert_eq!(admin.get("/v1/runs")["runs"][0]["status"], "over_budget");
}

#[test]
fn without_the_fleets_leave_nothing_is_spent() {
    let (machine, model) =
        (Machine::with_repository(&[("a.py", "x = 1\n")]), replying([Reply::text("Done.")]));
    machine.commit(&[("a.py", "x = 2\n")]);
    let (admin, mut server) = alone(&model, &[]);
    let refuses = |api: &Api, cause| {
        run(machine.agent(&model, &[]).at(api)).assert_refused(1, cause);
        run(machine.review(&model, &[]).at(api)).assert_refused(2, cause);
    };
    refuses(&Api::new(&admin.url, "guess"), "token is unknown");
    refuses(&Api::new(&admin.url, ""), "FLEET_TOKEN");
    refuses(&admin.as_new("viewer", "web"), "member");
    server.kill();
    refuses(&admin, "FLEET_URL is not available");
    assert_eq!(model.calls().len(), 0);
}

#[test]
fn a_cancel_or_an_exhausted_limit_stops_its_commands() {
    let (machine, model) = (Machine::new(), ScriptedModel::start(greedy_crowd));
    let (api, _server) = alone(&model, &[]);
    let cancel =
        || steer(&api, api.get("/v1/runs")["runs"][0]["id"].as_str().unwrap(), "cancel", json!({}));
    let exhaust = || set_limit(&api, "fleet", "forever", 0);
    for (round, stop, cause) in
        [(1, &cancel as &dyn Fn(), "Interrupted"), (2, &exhaust, "Budget limit")]
    {
        let agent = machine
            .fleet(&model)
            .at(&api)
            .args(["-p", "Linger", "--output-format=json", "--allowedTools=Bash"])
            .spawn();
        model.wait_until("the subagent has its command", |calls| calls.len() == 3 * round);
        eventually("the calls are settled", || {
            (api.standing("fleet")["open_holds"] == 0).then_some(())
        });
        stop();
        assert_holds(&finish(agent.unwrap()).json(1)["errors"][0], cause);
        machine.assert_no_process_is_left();
    }
}

#[test]
fn a_report_from_outside_is_believed_only_up_to_its_hold() {
    let model = replying([Reply::text("Done.")]);
    let (admin, _server) = alone(&model, &["--budget-usd=100"]);
    let web = admin.as_new("member", "web");
    let join = format!(
        "POST /v1/joins/{}",
        web.call("POST /v1/joins", json!({"title": "x"}))["id"].as_str().unwrap()
    );
    let hold = json!({"agent": "a", "position": 1});
    let request = json!({
        "id": hold, "run": "r", "shared_scopes": [], "model": crate::support::SONNET, "input_tokens": 10, "can_tighten": false,
        "allowance": 0, "max_tokens": 10, "at_least": null, "background": false,
    });
    web.call(&format!("{join}/holds"), json!({"request": request}));
    let held = admin.standing("team:web")["held_usd"].take();
    let closing = json!({"settled": [10_u64.pow(12), fleet_protocol::Usage::default()]});
    web.call(&format!("{join}/news"), json!({"closed": [hold, closing]}));
    assert!(held != 0.0 && admin.standing("fleet")["spent_usd"] == held);
}
