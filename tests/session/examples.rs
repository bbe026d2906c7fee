//! The library's examples and the demo, which `cargo test --workspace` builds.

use std::{path::Path, process::Command};

use fleet_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, run, run_with_input, scripts::*};

const FLEET: &str = env!("CARGO_BIN_EXE_fleet");

fn built(name: &str, machine: &Machine, model: &ScriptedModel) -> Command {
    let program = Path::new(FLEET).with_file_name(name);
    assert!(program.exists(), "{} is missing: run the tests with `make test`", program.display());
    machine.program(program.to_str().unwrap(), model)
}

#[test]
fn quick_start() {
    let machine = Machine::new();
    let ran = run(&mut built("examples/quick_start", &machine, &stepping([write("docs/api.md")])));
    assert!(ran.stdout.starts_with("Done. ($0."), "{}{}", ran.stdout, ran.stderr);
    assert_eq!(machine.read("docs/api.md"), "written\n");
}

#[test]
fn review_bot_keeps_two_reviews_when_the_third_runs_out_of_turns() {
    let model = ScriptedModel::start(|request| {
        if request.prompt().contains("security") {
            calling([read("a")])
        } else {
            Reply::text("Fine.")
        }
    });
    let ran = run_with_input(&mut built("examples/review_bot", &Machine::new(), &model), b"+x\n");
    let expected = "## style and naming\nFine.\n## security\nNot reviewed: Reached maximum number of turns (5)\n\
                    ## test coverage and edge cases\nFine.\n";
    assert_eq!(ran.stdout, expected);
}

#[test]
fn orchestrator_is_guarded_and_prints_one_marker() {
    let hand = |kind| {
        (
            "Task",
            json!({"description": kind, "prompt": kind, "subagent_type": kind, "run_in_background": true}),
        )
    };
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("writer", 0) => calling([write("SUMMARY.md")]),
            ("researcher", _) | (_, 1..) => Reply::text("Done."),
            _ => calling([
                hand("researcher"),
                hand("writer"),
                bash("rm -fr keep"),
                bash("touch production"),
            ]),
        });
    let machine = Machine::new();
    machine.write("keep/a", "kept");
    let ran = run(&mut built("examples/orchestrator", &machine, &model));
    assert_eq!(
        ran.stdout.lines().filter(|line| line.starts_with("[fleet]")).collect::<Vec<_>>(),
        ["[fleet] is_error=false"]
    );
    assert_eq!([machine.read("SUMMARY.md"), machine.read("keep/a")], ["written\n", "kept"]);
    assert!(!machine.path("work/production").exists());
}

#[test]
fn the_demo_says_that_its_model_is_scripted_only_when_it_has_no_key() {
    let (machine, model) = (Machine::new(), stepping([]));
    let ran = run(built("fleet-demo", &machine, &model).arg(FLEET).env_remove("ANTHROPIC_API_KEY"));
    assert!(
        ran.stderr.contains("SCRIPTED") && ran.stdout.contains("Review complete: 4 findings"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    assert_eq!(model.calls().len(), 0);
    let ran = run(built("fleet-demo", &machine, &model).arg(FLEET));
    assert_eq!(
        (ran.code, ran.stderr.contains("SCRIPTED"), model.calls().len()),
        (Some(0), false, 4)
    );
}
