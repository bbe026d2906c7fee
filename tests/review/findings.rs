use fleet_testkit::Reply;
use serde_json::json;

use crate::support::{Machine, assert_holds, column, nanos, reviewers::*, run};

#[test]
fn a_finding_is_anchored_verified_and_paid_for() {
    let model =
        finding(vec![claim("pay.py", 40, "total = order.sum() - 1", "Total is off by one")]);
    let report = run(&mut small_change().review(&model, &[])).json(0);

    assert_eq!(report["status"], "complete");
    assert_eq!(report["files"], json!([{"path": "pay.py", "status": "reviewed", "reason": null}]));
    let fields = ["path", "line", "severity", "title", "body", "verified"]
        .map(|field| report["findings"][0][field].clone());
    assert_eq!(
        json!(fields),
        json!(["pay.py", 12, "high", "Total is off by one", "It goes wrong.", true])
    );
    assert_eq!(nanos(&report["cost_usd"]), model.bill());
    for call in model.calls() {
        let answering = if role(&call.request) == "verifier" { "Verdict" } else { "ReportFinding" };
        assert_eq!(call.request.tool_names(), ["Read", "Glob", "Grep", answering]);
    }
}

#[test]
fn a_finding_that_is_not_in_the_code_is_dropped_with_its_reason() {
    let model = finding(vec![
        claim("pay.py", 12, "total = order.sum() + 1", "Misquoted"),
        claim("ghost.py", 1, "boo", "No such file"),
        claim("../home/.profile", 1, "export", "Outside"),
        json!({"path": "pay.py", "title": "Half a finding"}),
    ]);
    let report =
        run(&mut small_change().review(&model, &[ONLY_CORRECTNESS, "--fail-on=low"])).json(3);
    assert_eq!(
        (&report["findings"], roles(&model.calls())),
        (&json!([]), vec!["correctness".to_owned()])
    );
    let reasons = column(&report["dropped"], "reason");
    assert_eq!(reasons.len(), 4);
    for (reason, cause) in reasons.iter().zip([
        "quote is not in the code",
        "no such file",
        "no such file",
        "malformed",
    ]) {
        assert_holds(reason, cause);
    }
    assert!(model.calls()[1].request.tool_results()[0].text.contains("report it again"));
    assert!(model.calls()[1].request.tool_results()[1].text.contains("no file has this path"));
}

#[test]
fn a_finding_outside_the_diff_goes_to_the_summary() {
    let model = finding(vec![
        claim("caller.py", 1, "pay(None)", "Caller breaks"),
        claim("pay.py", 1, "import os", "Unused"),
    ]);
    let report = run(&mut small_change().review(&model, &["--fail-on=high"])).json(1);
    assert_eq!(report["findings"], json!([]));
    assert_eq!(column(&report["summary"]["findings"], "title"), ["Caller breaks", "Unused"]);
}

#[test]
fn repeats_are_merged_but_two_bugs_on_one_line_are_not() {
    let model = reviewing(|role, turn, _| {
        let titled = |title| claim("pay.py", 12, "order.sum() - 1", title);
        match (role, turn) {
            ("correctness" | "tests", 0) => Some(report([off_by_one()])),
            ("security", 0) => {
                Some(report([titled("The total is off by one"), titled("Order is not checked")]))
            }
            _ => None,
        }
    });
    let report = run(&mut small_change().review(&model, &[ALL_FOUR])).json(0);
    assert_eq!(
        column(&report["findings"], "reviewers"),
        [&json!(["correctness", "security", "tests"]), &json!(["security"])]
    );
    assert_eq!(roles(&model.calls()).iter().filter(|role| *role == "verifier").count(), 2);
}

#[test]
fn a_refuted_finding_is_dropped_and_a_verifier_may_change_the_severity() {
    let model = reviewing(|role, turn, request| match (role, turn) {
        ("correctness", 0) => {
            Some(report([off_by_one(), claim("pay.py", 13, "return total", "Imagined")]))
        }
        ("verifier", 0) if request.prompt().contains("Imagined") => {
            Some(verdict(false, "It is checked above."))
        }
        ("verifier", 0) => Some(Reply::tool(
            "Verdict",
            json!({"confirmed": true, "reason": "Rare.", "severity": "low"}),
        )),
        _ => None,
    });
    let report = run(&mut small_change().review(&model, &["--fail-on=medium"])).json(0);
    assert_eq!(column(&report["findings"], "severity"), ["low"]);
    assert_eq!(column(&report["dropped"], "reason"), ["refuted: It is checked above."]);
}

#[test]
fn a_finding_with_no_verdict_stands_unverified_in_a_partial_review() {
    for silent in [Reply::text("Looks right."), Reply::error(400, "invalid_request_error")] {
        let model = reviewing(move |role, turn, _| match (role, turn) {
            ("correctness", 0) => Some(report([off_by_one()])),
            ("verifier", _) => Some(silent.clone()),
            _ => None,
        });
        let report = run(&mut small_change().review(&model, &["--fail-on=low"])).json(3);
        assert_eq!(
            (&report["status"], &report["findings"][0]["verified"]),
            (&json!("partial"), &json!(false))
        );
    }
}

#[test]
fn near_misses_are_taken_as_they_were_meant() {
    let machine = Machine::with_repository(&[("app.py", "other()\n")]);
    machine.commit(&[("src/app.py", "x = 1\neval(x)\n")]);
    let mut sloppy = claim("app.py", 0, "eval(x)", "Runs its input");
    (sloppy["line"], sloppy["severity"]) = (json!("2"), json!("Critical"));
    let report = run(&mut machine.review(&finding(vec![sloppy]), &[])).json(0);
    let fields = ["path", "line", "severity"].map(|field| &report["findings"][0][field]);
    assert_eq!(json!(fields), json!(["src/app.py", 2, "critical"]));
}

#[test]
fn a_malformed_finding_leaves_its_files_unreviewed_unless_it_is_made_again() {
    let other = claim("pay.py", 13, "return total", "Something else");
    for (second, code, status) in [(off_by_one(), 0, "complete"), (other, 3, "partial")] {
        let model = reviewing(move |role, turn, _| {
            let mut malformed = off_by_one();
            malformed["severity"] = json!("dire");
            match (role, turn) {
                ("correctness", 0) => Some(report([malformed])),
                ("correctness", 1) => Some(report([second.clone()])),
                _ => None,
            }
        });
        let report = run(&mut small_change().review(&model, &[])).json(code);
        assert_eq!(report["status"], status);
        if code == 3 {
            assert_holds(&report["files"][0]["reason"], "correctness: A finding was malformed");
        }
    }
}

#[test]
fn what_was_merged_into_a_refuted_finding_is_verified_in_its_turn() {
    let model = reviewing(|role, turn, request| match (role, turn) {
        ("correctness", 0) => Some(report([off_by_one()])),
        ("security", 0) => Some(report([claim("pay.py", 12, "- 1", "Total is off by one cent")])),
        ("verifier", 0) => Some(verdict(request.prompt().contains("one cent"), "I checked.")),
        _ => None,
    });
    let report = run(&mut small_change().review(&model, &[])).json(0);
    assert_eq!(column(&report["findings"], "title"), ["Total is off by one cent"]);
    assert_eq!(column(&report["dropped"], "reason"), ["refuted: I checked."]);
}
