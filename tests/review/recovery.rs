use std::sync::atomic::{AtomicBool, Ordering};

use fleet_review::{Options, Plan, Source};
use fleet_runtime::Fleet;
use fleet_testkit::{Call, Gate, Reply, ScriptedModel};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::{
    Machine, SONNET, assert_holds, column,
    faulty_bus::{Fault, FaultyBus},
    finish, nanos, press_ctrl_c,
    reviewers::*,
    run,
};

fn read(path: &str) -> Reply {
    Reply::tool("Read", json!({"file_path": path}))
}

/// Each call as `role turn`, sorted.
fn turns(calls: &[Call]) -> Vec<String> {
    let mut turns: Vec<_> = calls
        .iter()
        .map(|call| format!("{} {}", role(&call.request), call.request.turn()))
        .collect();
    turns.sort();
    turns
}

/// Correctness reads, reports and ends. Security reads twice, and its second reply waits for `gate`.
fn two_reviewers(gate: &Gate) -> ScriptedModel {
    let gate = gate.clone();
    reviewing(move |role, turn, _| match (role, turn) {
        ("correctness" | "security", 0) => Some(read("caller.py").thinking("Who calls it?")),
        ("correctness", 1) => Some(report([off_by_one()])),
        ("security", 1) => Some(read("pay.py").held_by(&gate)),
        _ => None,
    })
}

fn open_gate() -> Gate {
    let gate = Gate::default();
    gate.open();
    gate
}

const EVERY_TURN: [&str; 8] = [
    "correctness 0",
    "correctness 1",
    "correctness 2",
    "security 0",
    "security 1",
    "security 2",
    "verifier 0",
    "verifier 1",
];

async fn review_with_faults(
    model: &ScriptedModel,
    saboteur: impl Fn(&str, &str, &str) -> Option<Fault> + Send + Sync + 'static,
) -> Value {
    let machine = small_change();
    let config = machine.config(model);
    // A patch needs no git, which in this process would see the real environment.
    let source = Source::Patch(machine.git(&["diff", "main"]).into_bytes());
    let plan = Plan::new(&source, None, Options::default(), &config.catalog).unwrap();
    let fleet = Fleet::on_bus(
        FaultyBus::open(&config.state_dir, saboteur),
        &config,
        &plan.ledger(),
        fleet_review::toolbox().into(),
    )
    .await
    .unwrap();
    json!(
        fleet_review::review(&plan, &fleet, &config, &|_| {}, &CancellationToken::new())
            .await
            .unwrap()
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reviewer_that_panics_is_restarted_from_its_journal() {
    let (model, panicked) = (two_reviewers(&open_gate()), AtomicBool::new(false));
    let report = review_with_faults(&model, move |_, _, lines| {
        (lines.contains("Total is off by one") && !panicked.swap(true, Ordering::Relaxed))
            .then_some(Fault::PanicAfterStoring)
    })
    .await;
    assert_eq!(
        (&report["status"], column(&report["findings"], "line")),
        (&json!("complete"), vec![&json!(12)])
    );
    assert_eq!(turns(&model.calls()), EVERY_TURN);
    assert_eq!(nanos(&report["cost_usd"]), model.bill());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reviewer_that_keeps_panicking_makes_the_review_partial() {
    let model = two_reviewers(&open_gate());
    let doomed = |_: &str, stored: &str, _: &str| {
        stored.contains("You are the security reviewer").then_some(Fault::PanicBeforeStoring)
    };
    let report = review_with_faults(&model, doomed).await;
    assert_eq!(
        (&report["status"], &report["findings"][0]["verified"]),
        (&json!("partial"), &json!(true))
    );
    assert_eq!(report["files"][0]["reason"], "security: The agent kept failing: injected fault");
}

#[test]
fn a_reviewer_that_fails_or_runs_out_keeps_what_it_found_and_the_others_stand() {
    for (trouble, cause) in [
        (Reply::error(400, "invalid_request_error"), "security: The API answered 400"),
        (read("pay.py"), "security: Reached maximum number of turns (30)"),
        (read("pay.py").output_tokens(4_000), "security: Budget limit reached"),
    ] {
        let model = reviewing(move |role, turn, _| match (role, turn) {
            ("correctness", 0) => Some(report([off_by_one()])),
            ("security", 0) => Some(report([claim("pay.py", 13, "return total", "Found in time")])),
            ("security", _) => Some(trouble.clone()),
            _ => None,
        });
        let report =
            run(&mut small_change().review(&model, &["--model", SONNET, "--max-budget-usd=1"]))
                .json(3);
        assert_eq!(
            (&report["status"], statuses(&report)),
            (&json!("partial"), vec!["pay.py: unreviewed".to_owned()])
        );
        assert_holds(&report["files"][0]["reason"], cause);
        assert_eq!(
            column(&report["findings"], "verified"),
            [true, true],
            "money was kept for verifying"
        );
        assert!(model.bill() <= 1_000_000_000 && model.bill() == nanos(&report["cost_usd"]));
    }
}

/// Starts a review, and waits until correctness has ended and security's second call is in flight.
fn stuck_review(machine: &Machine, model: &ScriptedModel) -> std::process::Child {
    let child = machine.review(model, &[]).spawn().unwrap();
    model.wait_until("both reviewers are far along", |calls| calls.len() == 5);
    while !machine.journals().iter().any(|journal| journal.contains(r#"{"finished""#)) {
        std::thread::yield_now();
    }
    child
}

#[test]
fn after_kill_9_no_recorded_reply_is_paid_for_twice() {
    let (gate, machine) = (Gate::default(), small_change());
    let model = two_reviewers(&gate);
    let mut child = stuck_review(&machine, &model);
    run(&mut machine.review(&model, &[])).assert_refused(2, "in use by another Fleet process");
    child.kill().unwrap();
    child.wait().unwrap();
    let billed_before = model.bill();
    gate.open();

    let report = run(&mut machine.review(&model, &[])).json(0);
    assert_eq!(
        turns(&model.calls()[5..]),
        ["security 1", "security 2", "verifier 0", "verifier 1"]
    );
    assert_eq!(column(&report["findings"], "title"), ["Total is off by one"]);
    assert_eq!(nanos(&report["cost_usd"]), model.bill() - billed_before);
    assert!(nanos(&report["earlier_cost_usd"]) >= billed_before);
    let unconfirmed = nanos(&report["earlier_unconfirmed_cost_usd"]);
    let recorded = nanos(&report["earlier_cost_usd"]) - unconfirmed;
    assert!(unconfirmed > 0 && (1..=billed_before).contains(&recorded), "{report}");
    assert_eq!(machine.state_dir().join("checkouts").read_dir().unwrap().count(), 0);
}

#[test]
fn ctrl_c_gives_a_partial_report_and_the_next_run_carries_on() {
    let (gate, machine) = (Gate::default(), small_change());
    let model = two_reviewers(&gate);
    let child = stuck_review(&machine, &model);
    press_ctrl_c(&child);
    let report = finish(child).json(3);
    assert_eq!(
        (&report["files"][0]["reason"], &report["findings"][0]["verified"]),
        (&json!("security: Interrupted"), &json!(false))
    );
    gate.open();
    run(&mut machine.review(&model, &[])).json(0);
    assert_eq!(
        turns(&model.calls()[5..]),
        ["security 1", "security 2", "verifier 0", "verifier 1"]
    );
}

#[test]
fn a_step_stopped_by_the_budget_is_resumed_and_a_failed_one_is_tried_anew() {
    let failed = AtomicBool::new(false);
    let model = reviewing(move |role, turn, _| match (role, turn) {
        ("correctness", ..10) => Some(read("pay.py").output_tokens(4_000)),
        ("security", 0) => Some(read("pay.py")),
        ("security", 1) if !failed.swap(true, Ordering::Relaxed) => {
            Some(Reply::error(400, "invalid_request_error"))
        }
        _ => None,
    });
    let machine = small_change();
    run(&mut machine.review(&model, &["--max-budget-usd=0.4"])).json(3);
    run(&mut machine.review(&model, &[])).json(0);
    let turns = turns(&model.calls());
    assert_eq!(turns.iter().filter(|turn| turn.starts_with("correctness")).count(), 11);
    assert_eq!(turns[11..], ["security 0", "security 0", "security 1", "security 1"]);
}

#[test]
fn a_finished_step_is_reused_through_a_rebase_until_a_file_that_it_read_changes() {
    let (model, machine) = (two_reviewers(&open_gate()), small_change());
    let rerun = |arguments: &[&str]| {
        let before = model.calls().len();
        let report = run(&mut machine.review(&model, arguments)).json(0);
        (roles(&model.calls()[before..]).join(" "), report["findings"][0]["line"].as_u64().unwrap())
    };
    let rebase_onto = |path, content: &str| {
        machine.git(&["switch", "main"]);
        machine.commit(&[(path, content)]);
        machine.git(&["rebase", "main", "change"]);
    };
    assert_eq!(rerun(&[]), ("correctness security verifier".into(), 12));
    assert_eq!(rerun(&[]), (String::new(), 12));
    rebase_onto("pay.py", &format!("# One more line.\n{}", machine.git(&["show", "main:pay.py"])));
    assert_eq!(rerun(&[]), ("security".into(), 13));
    rebase_onto("caller.py", "pay(order)\n");
    assert_eq!(rerun(&[]), ("correctness security".into(), 13));
    assert_eq!(rerun(&["--fresh"]), ("correctness security verifier".into(), 13));
}

#[test]
fn a_reviewer_that_says_nothing_has_failed_and_is_tried_anew() {
    for silence in [Reply::empty(), Reply::empty().thinking("Hm.")] {
        let (machine, model) = (small_change(), reviewing(move |_, _, _| Some(silence.clone())));
        let report = run(&mut machine.review(&model, &[ONLY_CORRECTNESS])).json(3);
        assert_eq!(
            [&report["status"], &report["files"][0]["reason"]],
            ["failed", "correctness: The model gave only empty replies"]
        );
        let report =
            run(&mut machine.review(&finding(vec![off_by_one()]), &[ONLY_CORRECTNESS])).json(0);
        assert_eq!(column(&report["findings"], "line"), [12]);
    }
}

#[test]
fn a_reused_finding_follows_its_line_through_a_rebase() {
    let top = "# note\n".repeat(9);
    let machine = Machine::with_repository(&[("a.py", &top)]);
    machine.commit(&[(
        "a.py",
        &format!("{top}def f():\n    return None\ndef g():\n    return None\n"),
    )]);
    let model = finding(vec![claim("a.py", 13, "return None", "g gives nothing")]);
    run(&mut machine.review(&model, &[])).json(0);
    machine.git(&["switch", "main"]);
    machine.commit(&[("a.py", &format!("# one\n# two\n{top}"))]);
    machine.git(&["rebase", "main", "change"]);

    let idle = finding_nothing();
    let report = run(&mut machine.review(&idle, &[])).json(0);
    assert_eq!((&report["findings"][0]["line"], idle.calls().len()), (&json!(15), 0));
}

#[test]
fn a_review_whose_steps_were_pruned_before_its_ledger_runs_anew() {
    let model = reviewing(|_, turn, _| (turn < 12).then(|| read("pay.py")));
    let machine = small_change();
    run(&mut machine.review(&model, &[ONLY_CORRECTNESS])).json(0);
    for journal in machine.state_dir().join("journals").read_dir().unwrap().map(Result::unwrap) {
        if journal.file_name().to_string_lossy().starts_with("step-") {
            std::fs::remove_file(journal.path()).unwrap();
        }
    }
    let report = run(&mut machine.review(&model, &[ONLY_CORRECTNESS])).json(0);
    assert_eq!(
        (model.calls().len(), nanos(&report["cost_usd"]) + nanos(&report["earlier_cost_usd"])),
        (26, model.bill())
    );
}
