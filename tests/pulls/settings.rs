//! A repository's settings, the operator's ceiling, and shadow mode.

use std::fs;

use fleet_testkit::forge::TestForge;
use serde_json::{Value, json};

use super::case::{Case, assert_red, bug_finder};
use crate::support::{
    column,
    reviewers::{roles, statuses},
    run,
};

const FILE: &str = ".fleet/review.toml";

fn configured(text: &str) -> Case {
    Case::with_two_bugs(&TestForge::github, &[(FILE, &format!("version = 1\n{text}"))])
}

#[test]
fn settings_and_reviewers_come_from_the_base_branchs_tip() {
    let (case, model) = (configured(""), bug_finder("It crashes"));
    case.machine.git(&["switch", "main"]);
    case.push(&[
        (FILE, "version = 1\nreviewers = ['money']\nmax_comments = 1\nmax_budget_usd = 2\n"),
        (".fleet/reviewers/money.md", "---\nname: money\n---\nFind lost cents."),
    ]);
    let report = run(&mut case.command(&model, &["--post"])).json(0);
    assert_eq!(roles(&model.calls()), ["money", "verifier", "verifier"]);
    assert_eq!(report["budget_usd"], 2.0);
    assert!(case.assert_shows(&["a.py:10"]).notes[0].contains("without a comment (1)"));
}

#[test]
fn a_repository_cannot_pass_the_operators_ceiling() {
    let case = configured(
        "reviewers = ['style']\nmax_comments = 40\nmax_budget_usd = 900\nseverity_floor = 'critical'\n",
    );
    let model = bug_finder("It crashes");
    let report = case.post(&model, &["--max-comments=1", "--fail-on=high"]).json(1);
    assert_eq!((&report["budget_usd"], &report["pull"]["open"]), (&json!(5.0), &json!(2)));
    assert_eq!(roles(&model.calls())[0], "correctness");
    assert_eq!(case.assert_shows(&["a.py:10"]).status, "failure");
}

#[test]
fn path_rules_skip_files_and_set_floors() {
    let case = configured(
        "severity_floor = 'critical'\n\
         [[paths]]\nmatch = ['vendor/', '**/*.toml']\nskip = true\n\
         [[paths]]\nmatch = 'b.*'\nseverity_floor = 'low'\n",
    );
    case.push(&[("vendor/x/c.py", "BUG(c)\n"), (FILE, "version = 1\n")]);
    let report = case.post(&bug_finder("It crashes"), &[]).json(0);
    assert_eq!(
        statuses(&report),
        [
            ".fleet/review.toml: reviewed",
            "a.py: reviewed",
            "b.py: reviewed",
            "vendor/x/c.py: skipped"
        ]
    );
    assert_eq!(column(&report["dropped"], "reason"), ["it is below the severity floor"]);
    assert!(case.assert_shows(&["b.py:20"]).notes[0].contains("Skipped (1)\n\n- `vendor/x/c.py`"));

    case.machine.git(&["mv", "a.py", "vendor/a.py"]);
    case.push(&[]);
    let moved = case.post(&bug_finder("It crashes"), &[]).json(0);
    assert!(statuses(&moved).contains(&"vendor/a.py: reviewed".to_owned()));
}

#[test]
fn a_mistake_in_the_settings_is_said_on_the_pull_request() {
    for (text, cause) in [
        ("max_coments = 3", "review.toml:2: max_coments: unknown key; did you mean"),
        ("[[paths]]\nmatch = 'a['", "paths[0].match"),
    ] {
        let (case, model) = (configured(text), bug_finder("It crashes"));
        case.post(&model, &[]).assert_refused(2, cause);
        assert_red(&case.assert_shows(&[]), "review.toml");
        assert!(model.calls().is_empty());
    }
}

#[test]
fn shadow_mode_records_and_remembers_without_posting() {
    for (text, flag) in [("shadow = true", "--post"), ("shadow = false", "--shadow")] {
        let case = configured(text);
        let review = || {
            let report = run(&mut case.command(&bug_finder("It crashes"), &[flag])).json(0);
            let record = fs::read(report["pull"]["shadow"].as_str().unwrap()).unwrap();
            serde_json::from_slice::<Value>(&record).unwrap()
        };
        let first = review();
        assert_eq!(first["status"]["state"], "success");
        assert_eq!(first["comments"][2]["anchor"]["new_line"], 20);

        case.push(&[("a.py", "mended()\n")]);
        let second = review();
        let bodies = column(&second["comments"], "body");
        assert!(bodies.len() == 3 && bodies[1].as_str().unwrap().contains("**Fixed**"));
        assert!(!case.forge.calls().iter().any(|call| call.is_write()));
    }
}
