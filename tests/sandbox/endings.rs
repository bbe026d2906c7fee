//! However a run ends, nothing of it stays on the engine.

use std::process::Child;

use fleet_testkit::{Reply, ScriptedModel};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use super::{BYPASS, assert_says};
use crate::support::{Machine, finish, replying, run, scripts::*, wait_until};

const RUNS: usize = 100;
const WAYS: usize = 10;
const AT_ONCE: usize = 4;

fn signal(child: Child, signal: Signal) -> Option<i32> {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
    finish(child).code
}

/// A model whose agent makes the file `mark`, and then waits in a command.
fn waiting(mark: &str) -> ScriptedModel {
    stepping([bash(&format!("touch {mark}")), bash("sleep 600")])
}

impl Machine {
    /// A container that Fleet was killed before starting waits for the reaper, which each run starts.
    fn reap(&self) {
        wait_until("the engine is clean", || {
            self.play([], &BYPASS);
            self.leftovers().is_empty()
        });
    }
}

fn end_one(machine: &Machine, number: usize) {
    let (mark, way) = (format!("run-{number}"), number % WAYS);
    let (model, flag) = match way {
        0 => (stepping([bash("true")]), "--verbose"),
        1 => (stepping([delegate("Nothing", true)]), "--max-turns=0"),
        2 => (replying([Reply::error(401, "authentication_error")]), "--verbose"),
        3 => (stepping([]), "--max-budget-usd=0.000001"),
        4 => (replying([calling([bash("true")])]), "--max-turns=1"),
        5 | 6 => (replying([Reply::text("Never.").stall()]), "--verbose"),
        _ => (waiting(&mark), "--verbose"),
    };
    let child = machine.agent(&model, &BYPASS).arg(flag).spawn().unwrap();
    match way {
        0..5 => {}
        5 | 6 => model.wait_until("the first call", |calls| !calls.is_empty()),
        _ => machine.wait_for_file(&mark),
    }
    let (code, expected) = match way {
        0 => (finish(child).code, Some(0)),
        1..5 => (finish(child).code, Some(1)),
        5 | 7 => (signal(child, Signal::SIGKILL), None),
        6 | 8 => (signal(child, Signal::SIGINT), Some(1)),
        _ => (signal(child, Signal::SIGTERM), Some(1)),
    };
    assert_eq!(code, expected, "run {number}");
}

#[test]
fn a_hundred_runs_that_end_in_every_way_leave_nothing() {
    let machine = &Machine::new();
    std::thread::scope(|scope| {
        for first in 0..AT_ONCE {
            scope.spawn(move || {
                (first..RUNS).step_by(AT_ONCE).for_each(|number| end_one(machine, number))
            });
        }
    });
    machine.reap();
}

#[test]
fn after_kill_9_the_containers_go_by_themselves_and_a_resume_has_the_recorded_changes() {
    let machine = Machine::new();
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => calling([delegate("Wait", false)]),
        (_, 0) => calling([bash("echo recorded >made")]),
        _ => Reply::text("Never.").stall(),
    });
    let child = machine.agent(&model, &BYPASS).spawn().unwrap();
    model.wait_until("the subagent has written", |calls| calls.len() == 3);
    wait_until("both containers run", || machine.on_engine(&["ps"]).len() == 2);
    signal(child, Signal::SIGKILL);
    wait_until("the engine is clean", || machine.leftovers().is_empty());

    let model = replying([calling([bash("cat made; ls /.fleet")]), Reply::text("Done.")]);
    run(machine.agent(&model, &BYPASS).arg("--continue")).json(0);
    assert!(results(&model).iter().any(|result| result.text.trim() == "recorded\nfleet-guest"));
}

#[test]
fn a_resumed_isolated_subagent_has_its_edits_or_says_that_they_are_lost() {
    let isolated = json!({"description": "Try", "prompt": "Try", "isolation": "worktree", "run_in_background": true});
    for (is_lost, report) in [(false, "+early"), (true, "is lost")] {
        let (machine, isolated) = (Machine::new(), isolated.clone());
        let model =
            ScriptedModel::start(move |request| match (&*request.prompt(), request.turn()) {
                ("Go", 0) => calling([("Agent", isolated.clone())]),
                ("Try", 0) => calling([bash("echo early >made")]),
                _ => Reply::text("Never.").stall(),
            });
        let child = machine.agent(&model, &BYPASS).spawn().unwrap();
        model.wait_until("both agents wait", |calls| calls.len() == 4);
        signal(child, Signal::SIGKILL);
        if is_lost {
            std::fs::remove_dir_all(machine.state_dir().join("sandboxes")).unwrap();
        }
        let model = replying([Reply::text("Done.")]);
        run(machine.agent(&model, &BYPASS).arg("--continue")).json(0);
        assert_says(&history(&last_request(&model)), report);
        assert_eq!(machine.read("made"), "");
        machine.reap();
    }
}

#[test]
fn an_agent_carries_on_when_its_container_is_killed() {
    let machine = Machine::new();
    let model = stepping([
        bash("echo kept >file"),
        bash("touch /tmp/waiting; sleep 600"),
        bash("cat file"),
    ]);
    let child = machine.agent(&model, &BYPASS).spawn().unwrap();
    machine.wait_for_file("file");
    let container = machine.on_engine(&["ps"]).remove(0);
    machine.docker(&[
        "exec",
        &container,
        "sh",
        "-c",
        "until [ -e /tmp/waiting ]; do sleep 0.01; done",
    ]);
    machine.docker(&["kill", &container]);
    finish(child).json(0);
    let results = results(&model);
    assert!(results[1].is_error && !results[2].is_error && results[2].text.starts_with("kept"));
    assert_says(&results[1].text, "container has stopped");
}
