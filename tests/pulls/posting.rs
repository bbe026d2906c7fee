//! Where comments go, and what they hold.

use fleet_testkit::forge::{GiteaServer, TestForge};
use serde_json::Value;

use super::case::{Case, Open, assert_red, bug_finder, code};
use crate::support::{
    reviewers::{claim, finding},
    run,
};

fn suggesting(mut claim: Value, code: &str) -> Value {
    claim["suggestion"] = code.into();
    claim
}

/// Gives the comment that has a suggestion for two lines.
fn places_every_kind_of_line(open: Open, range: &str) -> String {
    let case = Case::with_two_bugs(open, &[("c.py", "untouched()\n")]);
    case.push(&[("a.py", &code(&[(10, "first()\nsecond()")]))]);
    let model = finding(vec![
        suggesting(claim("a.py", 10, "first()\nsecond()", "Range"), "both()"),
        claim("a.py", 10, "step(10)", "Removed"),
        suggesting(claim("a.py", 13, "(12)", "Context"), "(13)"),
        claim("a.py", 16, "step(15)", "Beyond what forges show"),
        suggesting(claim("b.py", 20, "BUG(b)", "Command"), "/merge"),
        claim("c.py", 1, "untouched()", "Outside"),
    ]);
    case.post(&model, &[]).json(0);
    let shown = case.assert_shows(&["a.py:-10", range, "a.py:13", "b.py:20"]);
    assert!(shown.notes[0].contains("without a comment (2)"), "{}", shown.notes[0]);
    let body = |place| &shown.inline.iter().find(|it| it.place == place).unwrap().body;
    assert!(!body("a.py:13").contains("(13)"), "it would replace the whole line");
    assert!(body("b.py:20").ends_with("Suggested:\n\n```\n /merge\n```\n"));
    let sent = case.forge.calls().iter().filter(|call| call.is_review()).count();
    assert_eq!(sent, if shown.reviews == 0 { 4 } else { 1 }, "the forge refused none");
    body(range).clone()
}

#[test]
fn anchors_and_suggestions_on_github() {
    let body = places_every_kind_of_line(&TestForge::github, "a.py:10-11");
    assert!(body.ends_with("```suggestion\nboth()\n```\n"), "{body}");
}

#[test]
fn anchors_and_suggestions_on_gitlab() {
    let body = places_every_kind_of_line(&TestForge::gitlab, "a.py:11");
    assert!(body.ends_with("```suggestion:-1+0\nboth()\n```\n"), "{body}");
}

#[test]
fn anchors_rights_and_300_files_on_a_real_gitea() {
    let gitea = GiteaServer::start();
    let body = places_every_kind_of_line(&|it| gitea.open(it, false, "write"), "a.py:10");
    assert!(body.ends_with("Suggested:\n\n```\nboth()\n```\n"), "{body}");

    let model = bug_finder("It crashes");
    let case = Case::with_two_bugs(&|it| gitea.open(it, false, "read"), &[]);
    case.post(&model, &[]).assert_refused(2, "got 403");
    assert!(model.calls().is_empty() && case.forge.shown().notes[0].contains("Review failed"));

    let case = Case::with_two_bugs(&|it| gitea.open(it, true, "write"), &[]);
    (0..297).for_each(|file| case.machine.write(&format!("f/{file}.py"), format!("f({file})\n")));
    case.push(&[("z.py", "BUG(z)\n")]);
    case.post(&model, &[]).json(0);
    let shown = case.assert_shows(&["a.py:10", "b.py:20", "z.py:1"]);
    assert!(shown.notes[0].contains("300 files reviewed"));
    // The server lists two reviews on a page.
    for file in ["x.py", "y.py", "y.py"] {
        let model = bug_finder("It crashes");
        case.push(&[(file, "BUG(new)\n")]);
        case.post(&model, &[]).json(0);
        assert!(model.calls().len() <= 4, "one reviewer and one verifier at most");
    }
    let shown = case.assert_shows(&["a.py:10", "b.py:20", "x.py:1", "y.py:1", "z.py:1"]);
    assert!(shown.notes[0].contains("5 open"));
}

#[test]
fn a_flood_of_long_findings_fits_githubs_limits_and_is_counted() {
    let case = Case::with_two_bugs(&TestForge::github, &[]);
    case.push(&[("c.py", &(1..=20).map(|line| format!("bad({line})\n")).collect::<String>())]);
    let long = |line| {
        let mut claim = claim("c.py", line, &format!("bad({line})"), &"@".repeat(400));
        claim["body"] = "#".repeat(if line == 1 { 20_000 } else { 1_200 }).into();
        claim
    };
    let model = finding((1..=20).map(long).collect());
    case.post(&model, &["--max-comments=3", "--max-budget-usd=100"]).json(0);
    let shown = case.assert_shows(&["c.py:1", "c.py:2", "c.py:3"]);
    assert!(
        shown.notes[0].contains("without a comment (17)") && shown.notes[0].contains("20 open")
    );
}

#[test]
fn a_missing_key_is_said_on_the_pull_request() {
    let case = Case::with_two_bugs(&TestForge::gitlab, &[]);
    let mut command = case.posting(&bug_finder("It crashes"), &[]);
    run(command.env_remove("ANTHROPIC_API_KEY")).assert_refused(2, "ANTHROPIC_API_KEY");
    assert_red(&case.assert_shows(&[]), "Review failed");
}
