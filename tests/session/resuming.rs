//! Resume, continue, fork, and `fleet sessions`.

use std::fs;

use fleet_testkit::{Gate, Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::support::{Machine, SONNET, column, finish, nanos, replying, run, scripts::*};

fn counting() -> ScriptedModel {
    ScriptedModel::start(|request| {
        Reply::text((request.turn() + 1).to_string()).thinking("Counting.")
    })
}

fn id(result: &Value) -> &str {
    result["session_id"].as_str().unwrap()
}

#[test]
fn resume_and_continue_keep_the_id_and_a_fork_leaves_the_original_alone() {
    let (machine, model) = (Machine::new(), counting());
    let say = |arguments: &[&str]| run(&mut machine.agent(&model, arguments)).json(0);
    let first = say(&["--continue", "--model", SONNET]);
    let resumed = say(&["--resume", id(&first)]);
    let fork = say(&["--resume", id(&first), "--fork-session"]);
    assert_eq!(nanos(&fork["total_cost_usd"]), model.bill());
    let (continued, original) = (say(&["--continue"]), say(&["--resume", id(&first)]));

    assert_eq!(
        [&first, &resumed, &fork, &continued, &original].map(|result| &result["result"]),
        ["1", "2", "3", "4", "3"]
    );
    assert_eq!([id(&resumed), id(&original), id(&continued)], [id(&first), id(&first), id(&fork)]);
    assert_ne!(id(&fork), id(&first));
    assert!(model.calls().iter().all(|call| call.request.model() == SONNET));
    assert!(model.calls()[1].usage.cache_read > 1_000, "a resume reads the cache");
    assert_eq!(
        run(machine.agent(&model, &["--continue"]).current_dir(machine.path("tmp"))).json(0)["result"],
        "1"
    );
}

#[test]
fn a_resumed_runs_limit_counts_new_spend_only() {
    let (machine, model) =
        (Machine::new(), ScriptedModel::start(|_| calling([read("a")]).output_tokens(4_000)));
    let arguments = ["--continue", "--model", SONNET, "--max-budget-usd=0.3"];
    run(&mut machine.agent(&model, &arguments)).json(1);
    let first = model.bill();
    let result = run(&mut machine.agent(&model, &arguments)).json(1);
    assert!((100_000_000..=300_000_000).contains(&(model.bill() - first)));
    assert_eq!(nanos(&result["total_cost_usd"]), model.bill());
}

#[test]
fn a_session_id_can_be_chosen_once_and_must_exist_to_be_resumed() {
    let (machine, model, chosen) =
        (Machine::new(), counting(), "11111111-2222-4333-8444-555555555555");
    let unknown = run(&mut machine.agent(&model, &["--resume", chosen])).json(1);
    assert_eq!(unknown["subtype"], "error_during_execution");
    assert_eq!(id(&run(&mut machine.agent(&model, &["--session-id", chosen])).json(0)), chosen);
    run(&mut machine.agent(&model, &["--session-id", chosen])).assert_refused(1, "already in use");
    run(&mut machine.agent(&model, &["--session-id", "../escape"])).assert_refused(1, "not a UUID");
}

#[test]
fn a_session_resumes_on_a_build_whose_prompts_and_tools_have_changed() {
    let (machine, model) = (Machine::new(), stepping([read("a")]));
    let first = run(&mut machine.agent(&model, &[])).json(0);
    // The journal is made to look like an older build's. The model signs thinking, so that has to go.
    let path = machine.state_dir().join(format!("journals/{}.jsonl", id(&first)));
    let mut records: Vec<Value> =
        fs::read_to_string(&path).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let spec = &mut records[1]["event"]["started"]["spec"];
    (spec["system"], spec["tools"][0]["description"]) =
        (json!("An older prompt."), json!("An older description."));
    for content in
        records.iter_mut().filter_map(|record| record.pointer_mut("/event/replied/reply/content"))
    {
        content.as_array_mut().unwrap().retain(|block| block["type"] != "thinking");
    }
    fs::write(&path, records.iter().map(|record| format!("{record}\n")).collect::<String>())
        .unwrap();

    let model = counting();
    for _ in 0..2 {
        run(&mut machine.agent(&model, &["--continue"])).json(0);
    }
    let request = last_request(&model);
    assert_eq!(
        (request.system().as_str(), &request.body()["tools"][0]["description"]),
        ("An older prompt.", &json!("An older description."))
    );
    assert!(history(&request).contains("Counting."), "thinking is still good");

    run(&mut machine
        .agent(&model, &["--continue", "--system-prompt=A new prompt.", "--tools=Read"]))
    .json(0);
    assert_eq!(
        (history(&last_request(&model)).contains("Counting."), model.rejections().len()),
        (false, 0)
    );
}

#[test]
fn sessions_are_listed_shown_and_pruned_unless_they_are_running() {
    let (machine, gate) = (Machine::new(), Gate::default());
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => calling([delegate("Help\x1b[2J", false)]),
        _ => Reply::text("Done."),
    });
    let done = run(&mut machine.agent(&model, &[])).json(0);
    let waiting = replying([Reply::text("Later.").held_by(&gate)]);
    let running = machine.agent(&waiting, &[]).spawn().unwrap();
    waiting.wait_until("the second session runs", |calls| calls.len() == 1);
    let sessions = |arguments: &[&str]| {
        run(machine.fleet(&model).env_remove("ANTHROPIC_API_KEY").arg("sessions").args(arguments))
    };

    let listed = sessions(&["list", "--json"]).json(0);
    assert_eq!(
        (column(&listed, "status"), nanos(&listed[1]["cost_usd"])),
        (vec![&json!("unfinished"), &json!("completed")], model.bill())
    );
    assert!(sessions(&["list"]).stdout.contains(id(&done)));
    let shown = sessions(&["show", id(&done)]).stdout;
    assert!(
        shown.starts_with("[user]\n  Go\n[call Agent]")
            && shown.ends_with("[assistant]\n  Done.\n")
            && !shown.contains('\x1b'),
        "{shown}"
    );
    run(&mut machine.agent(&waiting, &["--continue"]))
        .assert_refused(1, "in use by another Fleet process");

    for (arguments, left) in [
        (&["prune"][..], 5),
        (&["prune", "--older-than=0", "--dry-run"], 5),
        (&["prune", "--older-than=0"], 2),
    ] {
        assert_eq!(
            (sessions(arguments).code, machine.journals().len()),
            (Some(0), left),
            "{arguments:?}"
        );
    }
    gate.open();
    finish(running).json(0);
}
