//! A pull request through its pushes.

use std::collections::BTreeSet;

use fleet_testkit::{
    Reply,
    forge::{Answer, Fault, GiteaServer, TestForge},
};
use serde_json::{Value, json};

use super::case::{BOTH, Case, IMITATIONS, Open, assert_red, bug_finder, bugs_in, code, fixed};
use crate::support::{
    column,
    reviewers::{finding_nothing, report, reviewing, roles, seen_by, verdict},
    run,
};

fn lives_through_a_fix_a_rebase_and_a_dismissal(open: Open) -> Case {
    let case = Case::with_two_bugs(open, &[]);
    let first = case.post(&bug_finder("It crashes"), &[]).json(0);
    let shown = case.assert_shows(&BOTH);
    assert_eq!((shown.status.as_str(), &first["pull"]["posted"]), ("success", &json!(2)));
    assert!(shown.reviews <= 1 && shown.inline[0].body.contains("**high**: It crashes"));
    assert!(shown.notes[0].contains("2 files reviewed") && shown.notes[0].contains("Cost \\$0."));

    let model = bug_finder("It crashes");
    case.push(&[("a.py", &code(&[(10, "mended(a)")]))]);
    let second = case.post(&model, &["--fail-on=high"]).json(1);
    let shown = case.assert_shows(&BOTH);
    assert_eq!(
        (fixed(&shown), roles(&model.calls())),
        (vec!["a.py:10"], vec!["correctness".into()])
    );
    assert!(!seen_by(&model).contains("b.py") && shown.notes[0].contains("1 open, 1 fixed"));
    assert!(shown.status.starts_with("fail"), "b.py's finding still counts");
    assert_eq!(column(&second["findings"], "path"), ["b.py"]);

    case.machine.git(&["switch", "main"]);
    case.machine.commit(&[("b.py", &format!("import os\n{}", code(&[]))), ("c.py", "new()\n")]);
    case.machine.git(&["rebase", "main", "change"]);
    case.forge.push();
    let model = bug_finder("It crashes");
    let third = case.post(&model, &[]).json(0);
    assert_eq!((model.calls().len(), &third["findings"][0]["line"]), (0, &json!(21)));
    assert_eq!(case.assert_shows(&BOTH).status, "success");

    let b = |other| format!("import os\n{}", code(&[(2, other), (20, "BUG(b)")]));
    case.push(&[("a.py", &code(&[(10, "BUG(a)")])), ("b.py", &b("edit()"))]);
    let model = reviewing(|role, turn, request| {
        let mut claims = bugs_in(request, "Quite other words");
        claims[0]["title"] = "It crashes".into();
        (role != "verifier" && turn == 0).then(|| report(claims))
    });
    assert_eq!(case.post(&model, &[]).json(0)["pull"]["open"], 2);
    let shown = case.assert_shows(&BOTH);
    assert!(fixed(&shown).is_empty() && !shown.inline[0].is_resolved, "the bug is back");

    case.forge.delete(1);
    let left = case.forge.shown().inline;
    case.push(&[("b.py", &b("edit()").replace("BUG(b)", "BUG(renamed)"))]);
    let last = case.post(&bug_finder("It crashes too"), &[]).json(0);
    assert_eq!(case.forge.shown().inline, left);
    assert_eq!(column(&last["dropped"], "reason"), ["it was dismissed"]);
    case
}

#[test]
fn on_github_with_a_token() {
    lives_through_a_fix_a_rebase_and_a_dismissal(&TestForge::github);
}

#[test]
fn on_github_as_an_app_whose_tokens_keep_expiring() {
    let case = lives_through_a_fix_a_rebase_and_a_dismissal(&|it| TestForge::github_app(it, 4));
    let asked = |end| case.forge.calls().iter().filter(|it| it.path().ends_with(end)).count();
    assert!(asked("/access_tokens") > 10 && asked("shop/check-runs") >= 5);
}

#[test]
fn on_gitlab() {
    lives_through_a_fix_a_rebase_and_a_dismissal(&TestForge::gitlab);
}

#[test]
fn on_a_real_gitea_from_a_fork() {
    let gitea = GiteaServer::start();
    lives_through_a_fix_a_rebase_and_a_dismissal(&|it| gitea.open(it, true, "write"));
}

#[test]
fn a_fix_beside_the_line_is_for_a_verifier_to_see() {
    for open in IMITATIONS {
        let case = Case::with_two_bugs(open, &[]);
        case.post(&bug_finder("It crashes"), &[]).json(0);
        let guarded = |guard| code(&[(9, guard), (10, "BUG(a)")]);

        case.push(&[("a.py", &guarded("guard(1)"))]);
        case.post(&finding_nothing(), &[]).json(0);
        assert!(fixed(&case.assert_shows(&BOTH)).is_empty(), "the reviewer only kept quiet");

        case.push(&[("a.py", &guarded("guard(2)"))]);
        let refuting = reviewing(|role, turn, _| {
            (role == "verifier" && turn == 0).then(|| verdict(false, "Guarded."))
        });
        case.post(&refuting, &[]).json(0);
        let shown = case.assert_shows(&BOTH);
        assert_eq!((fixed(&shown), shown.inline[0].is_resolved), (vec!["a.py:10"], true));
    }
}

#[test]
fn a_resolved_thread_is_dismissed_and_no_longer_blocks() {
    for open in IMITATIONS {
        let case = Case::with_two_bugs(open, &[]);
        case.post(&bug_finder("It crashes"), &["--fail-on=low"]).json(1);
        (0..2).for_each(|index| case.forge.resolve(index));
        let again = case.post(&bug_finder("It breaks"), &["--fail-on=low", "--fresh"]).json(0);
        assert_eq!(again["pull"]["dismissed"], 2);
        assert_eq!(case.assert_shows(&BOTH).status, "success");
    }
}

#[test]
fn an_author_without_write_access_cannot_dismiss_a_finding() {
    for open in IMITATIONS {
        let case = Case::with_two_bugs(open, &[]);
        let stranger = json!({"id": 1, "login": "stranger", "username": "stranger"});
        case.forge.edit(json!({"user": stranger, "author": stranger}));
        case.post(&bug_finder("It crashes"), &[]).json(0);
        (0..2).for_each(|index| case.forge.resolve(index));
        assert_eq!(case.post(&finding_nothing(), &["--fail-on=low"]).json(1)["pull"]["open"], 2);
    }
}

#[test]
fn a_review_against_another_base_has_a_status_of_another_name() {
    let app: Open = &|it| TestForge::github_app(it, 1_000);
    for open in IMITATIONS.into_iter().chain([app]) {
        let case = Case::with_two_bugs(open, &[]);
        let names_after_a_review = || {
            let before = case.forge.calls().len();
            case.post(&finding_nothing(), &[]).json(0);
            let sent = case.forge.calls().split_off(before).into_iter().map(|call| call.json());
            let name = |it: Value| Some(it["context"].as_str().or(it["name"].as_str())?.to_owned());
            Vec::from_iter(BTreeSet::from_iter(sent.filter_map(name)))
        };
        assert_eq!(names_after_a_review(), ["fleet/review"]);
        case.machine.git(&["branch", "lower", "main"]);
        let commit = case.machine.git(&["rev-parse", "main"]);
        let base = json!({"ref": "lower", "sha": commit.trim(), "repo": {"id": 3, "default_branch": "main"}});
        case.forge.edit(json!({"base": base, "target_branch": "lower"}));
        assert_eq!(names_after_a_review(), ["fleet/review (lower)"]);
    }
}

#[test]
fn a_new_file_that_moves_to_a_skipped_folder_is_not_fixed() {
    let settings = "version = 1\n[[paths]]\nmatch = 'elsewhere/'\nskip = true";
    let case = Case::with_two_bugs(&TestForge::github, &[(".fleet/review.toml", settings)]);
    case.push(&[("c.py", &code(&[(5, "BUG(c)")]).replace("step", "other"))]);
    case.post(&bug_finder("It crashes"), &[]).json(0);
    std::fs::create_dir(case.machine.path("work/elsewhere")).unwrap();
    case.machine.git(&["mv", "c.py", "elsewhere/c.py"]);
    case.push(&[]);
    let after = case.post(&finding_nothing(), &[]).json(0);
    assert_eq!((&after["pull"]["open"], &after["pull"]["fixed"]), (&json!(3), &json!(0)));
}

#[test]
fn a_finding_follows_its_file_and_goes_with_a_revert() {
    let case = Case::with_two_bugs(&TestForge::github, &[]);
    case.post(&bug_finder("It crashes"), &[]).json(0);
    case.machine.git(&["mv", "a.py", "moved.py"]);
    case.push(&[("b.py", &code(&[]))]);
    let after = case.post(&bug_finder("It breaks"), &[]).json(0);
    assert_eq!(column(&after["findings"], "path"), ["moved.py"]);
    assert_eq!(fixed(&case.assert_shows(&BOTH)), ["b.py:20"]);
}

#[test]
fn a_review_that_is_cut_short_is_red_fixes_nothing_and_is_made_up_for() {
    for open in IMITATIONS {
        let case = Case::with_two_bugs(open, &[]);
        let failing = |who: &'static str| {
            reviewing(move |role, turn, request| match role == who {
                true => Some(Reply::error(400, "invalid_request_error")),
                false => (turn == 0).then(|| report(bugs_in(request, "It crashes"))),
            })
        };
        case.post(&failing("verifier"), &[]).json(3);
        assert_red(&case.assert_shows(&[]), "#### Not verified (2)");
        case.post(&bug_finder("It crashes"), &[]).json(0);

        case.push(&[("a.py", &code(&[(10, "mended(a)")]))]);
        case.post(&failing("correctness"), &[]).json(3);
        let shown = case.assert_shows(&BOTH);
        assert_red(&shown, "#### Not reviewed (1)\n\n- `a.py`");
        assert!(fixed(&shown).is_empty());
        case.post(&finding_nothing(), &["--max-budget-usd=0.001"]).json(3);
        assert_red(&case.forge.shown(), "1 NOT reviewed");

        case.post(&finding_nothing(), &[]).json(0);
        assert_eq!(fixed(&case.assert_shows(&BOTH)), ["a.py:10"]);
    }
}

#[test]
fn without_post_nothing_is_written() {
    let (case, model) = (Case::with_two_bugs(&TestForge::gitlab, &[]), bug_finder("It crashes"));
    let outline = run(&mut case.command(&model, &["--dry-run"])).json(0);
    assert_eq!((&outline["parts"][0]["files"], model.calls().len()), (&json!(["a.py", "b.py"]), 0));
    let report = run(&mut case.command(&model, &[])).json(0);
    assert_eq!(column(&report["findings"], "line"), [10, 20]);
    assert!(report["pull"].is_null() && !case.forge.calls().iter().any(|call| call.is_write()));
}

#[test]
fn a_merged_one_can_be_read_but_not_posted_to() {
    let (case, model) = (Case::with_two_bugs(&TestForge::github, &[]), bug_finder("It crashes"));
    let [base, head] = ["main", "change"]
        .map(|name| json!({"ref": name, "sha": case.machine.git(&["rev-parse", name]).trim()}));
    case.machine.git(&["branch", "--force", "main", "change"]);
    let merged = Answer::new(200, &json!({"state": "closed", "base": base, "head": head}));
    case.forge.break_with(move |call| {
        call.path().ends_with("/pulls/7").then(|| Fault::Instead(merged.clone()))
    });
    case.post(&model, &[]).assert_refused(2, "the pull request is closed");
    let report = run(&mut case.command(&model, &[])).json(0);
    assert_eq!(column(&report["findings"], "path"), ["a.py", "b.py"]);
}
