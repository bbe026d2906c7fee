//! A review's trace, from its webhook to its comments, read from a real Jaeger.

use fleet_testkit::{
    Gate, Reply, eventually,
    forge::{Service, TestForge},
    traces::{Collector, Jaeger},
};
use nix::sys::signal::Signal;

use super::{
    fleet::{watched, whole_trace},
    metrics::{figure, scrape},
};
use crate::{
    pulls::case::{BOTH, Case, bugs_in},
    support::{
        nanos,
        reviewers::{report, reviewing, role},
        scripts::{calling, read},
    },
};

#[test]
fn a_review_that_loses_a_worker_half_way_is_one_whole_trace_with_the_ledgers_dollars() {
    let (case, gate) = (Case::with_two_bugs(&TestForge::github, &[]), Gate::default());
    let held = gate.clone();
    let model = reviewing(move |role, turn, request| match (role, turn) {
        ("correctness", 0) => Some(report(bugs_in(request, "It crashes"))),
        ("security", 0) => Some(calling([read("a.py")])),
        ("security", 1) => Some(Reply::text("Done.").held_by(&held)),
        _ => None,
    });
    let jaeger = Jaeger::start();
    let collector = Collector::passing_to(Some(&jaeger));
    let mut variables = watched(&collector);
    variables.push(("FLEET_JAEGER_URL", jaeger.url().to_owned()));
    let file =
        "poll_secs = 0\n[[repositories]]\nmatch = '*'\nreviewers = ['correctness', 'security']";
    let fleet = env!("CARGO_BIN_EXE_fleet").as_ref();
    let mut service = Service::start_with(fleet, &model, &case.forge, 2, file, &variables);
    let id = service.hear(&case.forge.webhook(7)).unwrap();
    model.wait_until("one reviewer is in its second call", |calls| {
        calls.iter().filter(|call| role(&call.request) == "security").count() == 2
    });
    eventually("the other has ended", || {
        let steps = service.api.get(&format!("/v1/reviews/{id}"))["steps"].take();
        steps.as_array()?.iter().find(|step| step["status"] == "done").map(drop)
    });
    assert_eq!(collector.count(), 0);
    assert_eq!(figure(&scrape(&service.api), "fleet_running_reviews"), 1.0);
    service.busy_worker().kill();
    gate.open();
    let (review, ledger) = (service.settle(1), service.api.standing("fleet"));
    assert_eq!(case.assert_shows(&BOTH).status, "success");
    let audit = service.api.send(&format!("GET /v1/audit?id={id}"), &[], "").1;
    assert_eq!(audit.matches(r#""tool":"ReportFinding""#).count(), 2, "{audit}");
    let agents = service.api.get(&format!("/v1/reviews/{id}/agents"))["agents"].take();
    let costs = agents.as_array().unwrap().iter().map(|agent| nanos(&agent["cost_usd"]));
    assert_eq!(costs.sum::<u64>(), nanos(&ledger["spent_usd"]), "the dead worker's work counts");
    let page = scrape(&service.api);
    assert_eq!(figure(&page, r#"fleet_reviews_ended_total{status="complete"}"#), 1.0);
    assert_eq!(figure(&page, "fleet_running_reviews"), 0.0);
    assert_eq!(figure(&page, r#"fleet_agent_restarts_total{cause="worker_lost"}"#), 1.0);
    // The server's heir has to send its spans too.
    service.restart();
    service.settle(1);
    service.server.signal(Signal::SIGTERM);

    let (spent, unconfirmed) = (nanos(&ledger["spent_usd"]), nanos(&ledger["unconfirmed_usd"]));
    let spans = whole_trace(&jaeger, "review", spent + unconfirmed);
    let root = spans.only("review");
    assert!(unconfirmed > 0 && root.parent.is_none());
    assert_eq!([root.nanos(), nanos(&review["cost_usd"])], [spans.bill(); 2]);
    assert_eq!(review["trace_url"], format!("{}/trace/{}", jaeger.url(), root.trace));
    for path in [
        "webhook",
        "queue wait",
        "fetch and plan",
        "invoke_agent correctness > execute_tool ReportFinding",
        "invoke_agent security > execute_tool Read",
        "invoke_agent verifier > budget wait",
        "invoke_agent verifier > execute_tool Verdict > permission",
        "post review",
    ] {
        assert!(
            spans.paths().contains(&format!("review > {path}")),
            "{path}: {:#?}",
            spans.paths()
        );
    }
    let endings = spans.named("invoke_agent security").into_iter().map(|it| it.tag("error.type"));
    assert_eq!(Vec::from_iter(endings), ["abandoned", ""]);
}
