use fleet_testkit::{Ending, Gate, Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, finish, run};

fn job(prompt: &str, background: bool) -> serde_json::Value {
    json!({"description": prompt, "prompt": prompt, "run_in_background": background})
}

#[test]
fn foreground_subagents_run_together_under_either_name_and_fail_alone() {
    let gate = Gate::default();
    let held = gate.clone();
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => Reply::tool("Agent", job("One", false))
                .and_tool("Task", job("Two", false))
                .and_tool("Agent", job("Doomed", false))
                .and_tool(
                    "Agent",
                    json!({"description": "x", "prompt": "x", "subagent_type": "wizard"}),
                ),
            ("Go", _) => Reply::text("Done."),
            ("Doomed", _) => Reply::error(403, "permission_error"),
            (prompt, _) => Reply::text(format!("Report {prompt}")).held_by(&held),
        });
    let machine = Machine::new();
    let child = machine.agent(&model, &[]).spawn().unwrap();
    model.wait_until("two subagents overlap", |calls| {
        calls
            .iter()
            .skip(1)
            .filter(|call| call.ending == Ending::Open && call.request.prompt() != "Doomed")
            .count()
            == 2
    });
    gate.open();
    finish(child).json(0);

    let results = model.calls().pop().unwrap().request.tool_results();
    assert_eq!(
        results.iter().map(|result| result.is_error).collect::<Vec<_>>(),
        [false, false, true, true]
    );
    assert_eq!([&results[0].text, &results[1].text], ["Report One", "Report Two"]);
    assert!(results[3].text.contains("The types are: general-purpose"));
}

#[test]
fn there_is_one_result_after_background_subagents_have_reported() {
    let gate = Gate::default();
    let held = gate.clone();
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => Reply::tool("Agent", job("Slow", true)),
            ("Go", 1) => Reply::text("Waiting."),
            ("Go", _) => Reply::text(format!("Heard: {}", request.last_text())),
            _ => Reply::text("Forty-two.").held_by(&held),
        });
    let machine = Machine::new();
    let child =
        machine.fleet(&model).args(["-p", "Go", "--output-format=stream-json"]).spawn().unwrap();
    model.wait_until("the parent ends its turn", |calls| {
        calls.iter().any(|call| call.request.turn() == 1 && call.ending == Ending::Whole)
    });
    gate.open();
    let lines = finish(child).json_lines();

    let subtypes: Vec<_> = lines.iter().filter_map(|line| line["subtype"].as_str()).collect();
    assert_eq!(subtypes, ["init", "task_started", "task_updated", "task_notification", "success"]);
    assert_eq!(
        lines.last().unwrap()["result"],
        "Heard: The background subagent \"Slow\" has ended.\nForty-two."
    );
    let spoken =
        lines.iter().find(|line| line["message"]["content"][0]["text"] == "Forty-two.").unwrap();
    assert_eq!(spoken["parent_tool_use_id"], lines[1]["message"]["content"][0]["id"]);
}

#[test]
fn nesting_stops_at_depth_three() {
    let model = ScriptedModel::start(|request| match request.turn() {
        0 => Reply::tool("Agent", job("Deeper", false)),
        _ => Reply::text(request.tool_results().remove(0).text),
    });
    assert_eq!(
        run(&mut Machine::new().agent(&model, &[])).json(0)["result"],
        "There is no tool named `Agent`."
    );
    assert_eq!(model.calls().len(), 8);
}

#[test]
fn a_hundred_subagents_run_at_once() {
    let gate = Gate::default();
    let held = gate.clone();
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => (0..100).fold(Reply::empty(), |reply, _| {
                reply.and_tool("Agent", job("One of many", false))
            }),
            ("Go", _) => Reply::text(
                request.tool_results().iter().filter(|result| !result.is_error).count().to_string(),
            ),
            _ => Reply::text("Done.").held_by(&held),
        });
    let machine = Machine::new();
    let child = machine.agent(&model, &[]).spawn().unwrap();
    model.wait_until("all have called", |calls| calls.len() == 101);
    gate.open();
    assert_eq!(finish(child).json(0)["result"], "100");
}
