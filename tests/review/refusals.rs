use fleet_testkit::Reply;

use crate::support::{Machine, assert_holds, reviewers::*, run};

#[test]
fn a_mistake_gets_one_line_that_says_what_to_do_and_costs_nothing() {
    let (model, machine) = (finding_nothing(), small_change());
    machine.write("../home/short.patch", "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-old\n+new\n");
    machine.write("../home/reviewers/typo.md", "---\nname: mine\nmaxturns: 3\n---\nLook.");
    let review = |arguments: &[&str]| run(machine.fleet(&model).arg("review").args(arguments));

    run(machine.review(&model, &[]).env_remove("ANTHROPIC_API_KEY"))
        .assert_refused(2, "ANTHROPIC_API_KEY is not set; export");
    run(&mut Machine::new().review(&model, &[])).assert_refused(2, "git repository");
    review(&["--base=mian"]).assert_refused(2, "mian");
    review(&["--base=main", "--head=--output=x"]).assert_refused(2, "--output=x");
    review(&["--patch=../home/short.patch"]).assert_refused(2, "line");
    review(&["--patch=pay.py"]).assert_refused(2, "diff");
    review(&["--patch=missing.patch"]).assert_refused(2, "cannot read missing.patch");
    review(&["--patch=/dev/zero"]).assert_refused(2, "64 MiB");
    review(&["--reviewers=speed"])
        .assert_refused(2, "choose from correctness, security, tests, style");
    review(&["--reviewers-dir=../home/reviewers"]).assert_refused(2, "typo.md");
    review(&["--model=gpt"]).assert_refused(2, "`gpt` has no price");
    assert_eq!(review(&["--fail-on=severe"]).code, Some(2));
    assert_eq!((model.calls().len(), machine.journals().len()), (0, 0));
}

#[test]
fn a_wrong_key_fails_the_review_after_one_request() {
    let model = reviewing(|_, _, _| Some(Reply::error(401, "authentication_error")));
    let report = run(&mut small_change().review(&model, &[ALL_FOUR])).json(3);
    assert_eq!((report["status"].as_str(), model.calls().len()), (Some("failed"), 1));
    assert_holds(&report["files"][0]["reason"], "check ANTHROPIC_API_KEY");
}

#[test]
fn a_small_diff_of_very_many_lines_is_refused_before_it_fills_memory() {
    let (machine, model) = (Machine::with_repository(&[("a.py", "1\n")]), finding_nothing());
    let lines = "\n".repeat(2_600_000);
    machine.commit(&[("b.py", &lines), ("c.py", &lines)]);
    run(&mut machine.review(&model, &[])).assert_refused(2, "5000000 lines");
}
