//! A verifier that may run the change's tests.

use super::{IMAGE, WHERE};
use crate::support::{reviewers::*, run, scripts::*};

#[test]
fn only_verifiers_get_a_shell_and_each_works_on_a_copy_that_is_thrown_away() {
    let machine = small_change();
    machine.commit(&[(".gitignore", "*.py\n")]);
    let model = reviewing(|role, turn, request| match (role, turn) {
        ("correctness", 0) => Some(report([off_by_one()])),
        ("verifier", 0) => {
            Some(calling([bash(&format!("{WHERE}; grep -c 'sum() - 1' pay.py; rm pay.py"))]))
        }
        ("verifier", 1) => Some(verdict(true, request.tool_results()[0].text.trim())),
        _ => None,
    });
    let flags = [ONLY_CORRECTNESS, "--sandbox=docker", IMAGE];
    run(machine.without_engine(&mut machine.review(&model, &flags)))
        .assert_refused(2, "DOCKER_HOST");
    run(&mut machine.review(&model, &[IMAGE])).assert_refused(2, "need --sandbox docker");
    assert_eq!(model.calls().len(), 0);

    let report = run(&mut machine.review(&model, &flags)).json(0);
    assert_eq!(report["findings"][0]["verification"], "inside\n1");
    for call in model.calls() {
        assert_eq!(call.request.tool_names().contains(&"Bash"), role(&call.request) == "verifier");
    }
    assert_eq!(
        (machine.git(&["status", "--porcelain"]), machine.leftovers()),
        (String::new(), vec![])
    );
}
