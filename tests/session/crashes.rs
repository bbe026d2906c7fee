//! `kill -9` at every point of a run.

use fleet_testkit::{Reply, ScriptedModel};
use serde_json::json;

use super::mcp::fixture_server;
use crate::support::{Machine, finish, nanos, run, scripts::*, wait_until};

fn busy_model() -> ScriptedModel {
    ScriptedModel::start(|request| {
        let steps = match (request.prompt().starts_with("Go"), request.turn()) {
            (true, 0) => vec![
                read("a.txt"),
                ("mcp__fixture__look", json!({})),
                bash("echo one >> log"),
                write("b.txt"),
            ],
            (true, 1) => vec![
                (
                    "Bash",
                    json!({"command": "echo two >> log; sleep 600", "run_in_background": true}),
                ),
                delegate("Help", true),
                ("Edit", json!({"file_path": "a.txt", "old_string": "x", "new_string": "xx"})),
                bash("echo three >> log"),
            ],
            (false, 0) => vec![bash("echo four >> log"), read("a.txt")],
            _ => return Reply::text("Done."),
        };
        calling(steps).thinking("Busy.")
    })
}

#[test]
fn a_resume_after_each_journal_position_repeats_nothing_and_leaves_nothing() {
    let audit = hook("PostToolUse", "Write", "echo hook >> log");
    let arguments = [
        "--continue",
        "--allowedTools=Bash,Write,Edit,mcp__fixture",
        "--settings",
        &audit,
        "--mcp-config",
        &fixture_server(0),
    ];
    for position in 1.. {
        let (machine, model) = (Machine::new(), busy_model());
        machine.write("a.txt", "x\n");
        let records = || {
            machine
                .journals()
                .iter()
                .filter(|text| text.contains("fleet-agent"))
                .map(|text| text.lines().count() - 1)
                .sum::<usize>()
        };
        let mut child = machine.agent(&model, &arguments).spawn().unwrap();
        wait_until("the position is reached", || {
            records() >= position || child.try_wait().unwrap().is_some()
        });
        child.kill().unwrap();
        let (was_last, _) = (records() < position, finish(child));
        machine.assert_no_process_is_left();

        let result = run(&mut machine.agent(&model, &arguments)).json(0);
        assert_eq!(model.rejections(), [""; 0], "at {position}");
        let log = machine.read("log");
        assert!(log.lines().all(|line| log.matches(line).count() == 1), "at {position}: {log}");
        assert!(["x\n", "xx\n"].contains(&machine.read("a.txt").as_str()), "at {position}");
        assert!(nanos(&result["total_cost_usd"]) >= model.bill(), "at {position}");
        machine.assert_no_process_is_left();
        if was_last {
            assert!(position > 35 && log.lines().count() == 5, "{position}: {log}");
            break;
        }
    }
}
