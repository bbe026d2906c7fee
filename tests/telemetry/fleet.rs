//! Traces and logs of runs on many workers, read from a real Jaeger.

use fleet_testkit::{
    Gate, Process, Reply, ScriptedModel, eventually,
    traces::{Collector, Jaeger, Spans},
};
use serde_json::{Value, json};

use super::traces::CALLER;
use crate::support::{
    Machine,
    cluster::{Cluster, Joining, SHORT_LEASE, steer},
    nanos, run,
    scripts::{calling, delegate, read, stepping},
};

/// Workers that send spans only when something presses them to, so that a killed one has the most to lose.
pub(super) fn watched(collector: &Collector) -> Vec<(&'static str, String)> {
    let rest = [("OTEL_BSP_SCHEDULE_DELAY", "600000"), ("FLEET_LOG_FORMAT", "json")];
    collector.variable().into_iter().chain(rest.map(|(name, it)| (name, it.to_owned()))).collect()
}

/// Waits until the trace is one tree whose model calls cost `bill`.
#[track_caller]
pub(super) fn whole_trace(jaeger: &Jaeger, root: &str, bill: u64) -> Spans {
    let mut told = Vec::new();
    eventually("the trace is whole", || {
        let spans = jaeger.spans();
        let tops: Vec<_> = spans.tops().iter().map(|span| span.name.clone()).collect();
        if told != tops {
            eprintln!("at the top: {tops:?}, with {} of {bill}", spans.bill());
        }
        told = tops;
        (told == [root] && spans.bill() == bill).then_some(spans)
    })
}

fn log_lines(process: &Process) -> Vec<Value> {
    process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_run_that_loses_a_worker_and_its_coordinator_is_one_whole_trace_with_the_ledgers_dollars() {
    let (jaeger, gate) = (Jaeger::start(), Gate::default());
    let (collector, held) = (Collector::passing_to(Some(&jaeger)), gate.clone());
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => calling([delegate("Look", false)]),
            ("Look", 0) => calling([read("a")]),
            ("Go", 1) => Reply::text("Done.").held_by(&held),
            _ => Reply::text("Done."),
        });
    let flags = [SHORT_LEASE, "--jaeger-url=https://jaeger.example/"];
    let mut cluster = Cluster::start_with(&model, 2, &flags, watched(&collector));
    let headers = [("traceparent", CALLER)];
    let created =
        cluster.api.send("POST /v1/runs", &headers, json!({"prompt": "Go"}).to_string()).1;
    let id = serde_json::from_str::<Value>(&created).unwrap()["id"].as_str().unwrap().to_owned();
    model.wait_until("the subagent has reported", |calls| calls.len() == 4);
    cluster.worker_of(&id).kill();
    gate.open();
    cluster.api.result(&id);

    // The server has sent nothing yet. Its heir does.
    cluster.server.restart();
    cluster.api = cluster.server.api();
    steer(&cluster.api, &id, "messages", json!({"prompt": "And again"}));
    assert_eq!(cluster.api.result(&id)["subtype"], "success");
    let (run, ledger) = (cluster.api.run(&id), cluster.api.standing("fleet"));
    cluster.server.signal(nix::sys::signal::Signal::SIGTERM);

    let unconfirmed = nanos(&ledger["unconfirmed_usd"]);
    let spans = whole_trace(&jaeger, "run", nanos(&ledger["spent_usd"]) + unconfirmed);
    let spans = eventually("the second attempt is there", || {
        Some(jaeger.spans()).filter(|all| all.named("run").len() == 2 && all.bill() == spans.bill())
    });
    let (root, trace) = (spans.tops()[0], &CALLER[3..35]);
    assert_eq!(format!("00-{}-{}-01", root.trace, root.parent.as_ref().unwrap()), CALLER);
    assert_eq!(run["trace_id"], trace);
    assert_eq!(run["trace_url"], format!("https://jaeger.example/trace/{trace}"));
    assert_eq!(spans.named("run").iter().map(|span| span.nanos()).sum::<u64>(), spans.bill());
    let mut lost = spans.named("chat");
    lost.retain(|span| span.tag("fleet.cost_is_unconfirmed") == "true");
    assert_eq!(Vec::from_iter(lost.iter().map(|span| span.nanos())), [unconfirmed]);
    for path in [
        "run > queue wait",
        "run > run > invoke_agent main > budget wait",
        "run > prepare workspace",
        "run > invoke_agent main > execute_tool Agent > invoke_agent general-purpose > execute_tool Read",
    ] {
        assert!(spans.paths().contains(&path.to_owned()), "{path}: {:#?}", spans.paths());
    }

    let lines: Vec<_> =
        cluster.workers.iter().chain([&cluster.server]).flat_map(log_lines).collect();
    for words in ["default started", "lost its worker", "ended as completed"] {
        let line = lines.iter().find(|it| it["message"].as_str().unwrap().contains(words)).unwrap();
        assert_eq!(
            (line["trace_id"].as_str(), line["span_id"].as_str()),
            (Some(trace), Some(&*root.id))
        );
        assert!(line["timestamp"].is_string() && line["level"].is_string());
    }
}

#[test]
fn fleet_run_passes_its_trace_on_and_a_run_that_cannot_be_set_up_says_why() {
    let (machine, model, collector) = (Machine::new(), stepping([]), Collector::start());
    let cluster =
        Cluster::start_with(&model, 1, &[&machine.allow_repository()], collector.variable().into());
    let mut command = machine.fleet(&model);
    command.at(&cluster.api).env("TRACEPARENT", CALLER).args(["run", "Go", "--repository"]);
    run(command.arg(machine.path("work")));
    let spans = eventually("all have come", || {
        Some(collector.spans())
            .filter(|it| it.paths() == ["run", "run > prepare workspace", "run > queue wait"])
    });
    let root = spans.only("run");
    assert_eq!((&*root.trace, root.tag("error.type")), (&CALLER[3..35], "crashed"));
    assert!(root.tag("error").contains("cannot be set up"), "{root:?}");
    assert_eq!(spans.only("prepare").tag("fleet.worker"), "0");
}
