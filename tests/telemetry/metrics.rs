//! `/metrics`, a worker's probes, and the rules and dashboard in `deploy/`, as Prometheus's own tool judges them.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use fleet_testkit::{Api, Reply, eventually, service};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    Machine,
    cluster::{Cluster, alone, set_limit},
    nanos, replying, run, run_with_input,
    scripts::{calling, read, write},
};

const TOKEN: &str = "a-token-for-prometheus";

fn promtool(machine: &Machine, arguments: &[&str]) -> Command {
    let mut command = machine.command(service("promtool").to_str().unwrap());
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).args(arguments);
    command
}

#[track_caller]
pub(super) fn scrape(api: &Api) -> String {
    let (status, page) = api.send("GET /metrics", &[], "");
    assert_eq!(status, 200, "{page}");
    let checked =
        run_with_input(&mut promtool(&Machine::new(), &["check", "metrics"]), page.as_bytes());
    assert_eq!((checked.code, checked.stderr.as_str()), (Some(0), ""), "{page}");
    page
}

#[track_caller]
pub(super) fn figure(page: &str, series: &str) -> f64 {
    let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("{series} is not in {page}")).parse().unwrap()
}

/// Every name of Fleet's that a text mentions.
fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("fleet_")).collect()
}

#[test]
fn servers_and_workers_give_true_figures_to_the_right_tokens_and_probes_follow_a_drain() {
    let model = replying([
        Reply::error(529, "overloaded_error"),
        calling([read("a"), write("a"), ("Made up", json!({}))]),
        Reply::text("Done."),
        Reply::text("Never.").stall(),
    ]);
    let variables = vec![("FLEET_METRICS_TOKEN", TOKEN.to_owned())];
    let mut cluster = Cluster::start_with(&model, 0, &["--budget-usd=10"], variables);
    let (admin, server) = (cluster.api.clone(), Api::new(&cluster.api.url, TOKEN));
    let id = admin.submit("Go", json!({"model": "claude-sonnet-4-6"}));
    assert_eq!(figure(&scrape(&server), "fleet_queued_runs"), 1.0);
    cluster.add_worker(&["--listen=127.0.0.1:0", "--slots=3"]);
    let log = cluster.workers[0].log();
    let worker = Api::new(log.split_once("are at ").unwrap().1.lines().next().unwrap(), TOKEN);
    let cost = admin.result(&id)["total_cost_usd"].as_f64().unwrap();
    admin.await_workers(1);

    let (of_server, of_worker) = (scrape(&server), scrape(&worker));
    let model_is = r#"model="claude-sonnet-4-6""#;
    let output: u64 = model.calls().iter().map(|call| call.usage.output).sum();
    for (page, series, value) in [
        (&of_server, "fleet_queued_runs", 0.0),
        (&of_server, "fleet_slots", 3.0),
        (&of_server, r#"fleet_runs_ended_total{status="completed"}"#, 1.0),
        (&of_server, "fleet_queue_wait_seconds_count", 1.0),
        (&of_server, r#"fleet_budget_spent_dollars{scope="team:default",period="day"}"#, cost),
        (
            &of_server,
            r#"fleet_budget_headroom_dollars{scope="fleet",period="forever"}"#,
            10.0 - cost,
        ),
        (&of_worker, &format!("fleet_model_cost_dollars_total{{{model_is}}}"), cost),
        (&of_worker, &format!(r#"fleet_tokens_total{{{model_is},kind="output"}}"#), output as f64),
        (
            &of_worker,
            &format!(r#"fleet_model_calls_total{{{model_is},outcome="overloaded"}}"#),
            1.0,
        ),
        (&of_worker, &format!("fleet_model_retries_total{{{model_is}}}"), 1.0),
        (&of_worker, &format!("fleet_model_call_duration_seconds_count{{{model_is}}}"), 2.0),
        (&of_worker, r#"fleet_tool_calls_total{tool="Write",outcome="denied"}"#, 1.0),
        (&of_worker, r#"fleet_tool_calls_total{tool="unknown",outcome="failed"}"#, 1.0),
        (&of_worker, r#"fleet_agents_ended_total{ending="completed"}"#, 1.0),
        (&of_worker, "fleet_budget_wait_seconds_count", 3.0),
    ] {
        assert_eq!(nanos(&json!(figure(page, series))), nanos(&json!(value)), "{series}");
    }
    let pages = of_server + &of_worker;
    for file in
        ["deploy/prometheus-rules.yml", "deploy/grafana-dashboard.json", "docs/observability.md"]
    {
        let text =
            fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file))
                .unwrap();
        assert_eq!(Vec::from_iter(names(&text).difference(&names(&pages))), [&""; 0], "{file}");
    }

    let status = |api: &Api, token: &str, path: &str| {
        Api::new(&api.url, token).send(&format!("GET {path}"), &[], "").0
    };
    let member = admin.as_new("member", "web").token;
    let tokens = [&*admin.token, &member, "wrong", ""];
    assert_eq!(tokens.map(|token| status(&server, token, "/metrics")), [200, 403, 401, 401]);
    assert_eq!(tokens.map(|token| status(&worker, token, "/metrics")), [401; 4]);
    assert_eq!(status(&server, TOKEN, "/v1/runs"), 401);

    let probes = || ["/healthz", "/readyz"].map(|path| status(&worker, "", path));
    assert_eq!(probes(), [200, 200]);
    admin.submit("Go", json!({}));
    model.wait_until("it calls", |calls| calls.len() == 4);
    cluster.workers[0].signal(Signal::SIGTERM);
    eventually("it is alive and not ready", || (probes() == [200, 503]).then_some(()));
    cluster.nats.kill();
    assert_eq!(figure(&scrape(&server), "fleet_coordinator_up"), 0.0);
}

#[test]
fn scopes_have_a_bounded_number_of_series_whatever_their_names() {
    let model = replying([Reply::text("Done.")]);
    let (api, _server) = alone(&model, &[]);
    set_limit(&api, "repository:example.com/a\"b\\c", "day", 1);
    (0..205).for_each(|number| set_limit(&api, &format!("team:{number}"), "day", 1));
    let page = scrape(&api);
    let scopes = page
        .lines()
        .filter(|line| line.starts_with("fleet_budget_held") && line.contains("\"day\""));
    assert_eq!(scopes.count(), 200);
    assert!(figure(&page, "fleet_budget_scopes_left_out") >= 6.0);
}

#[test]
fn the_rules_fire_when_they_should_and_every_query_of_the_dashboard_parses() {
    let machine = Machine::new();
    let dashboard: Value =
        serde_json::from_str(include_str!("../../deploy/grafana-dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let queries = panels.flat_map(|panel| panel["targets"].as_array().into_iter().flatten());
    let rules = queries.enumerate().map(|(number, query)| {
        let query = query["expr"]
            .as_str()
            .unwrap()
            .replace("$__rate_interval", "5m")
            .replace("$__interval", "5m");
        json!({"record": format!("query{number}"), "expr": query})
    });
    machine.write(
        "queries.yml",
        json!({"groups": [{"name": "all", "rules": Value::from_iter(rules)}]}).to_string(),
    );
    let queries = machine.path("work/queries.yml");
    for arguments in [
        &[
            "check",
            "rules",
            "--lint-fatal",
            "deploy/prometheus-rules.yml",
            queries.to_str().unwrap(),
        ][..],
        &["test", "rules", "tests/telemetry/alerts.yml"],
    ] {
        let ran = run(&mut promtool(&machine, arguments));
        assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    }
}
