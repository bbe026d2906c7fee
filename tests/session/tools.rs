//! The built-in tools, through the real loop.

use fleet_testkit::{Gate, Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, SONNET, finish, run, scripts::*};

const FREE: [&str; 1] = ["--allowedTools=Bash,Write,Edit,NotebookEdit"];

fn edit(old: &str, new: &str) -> Step {
    ("Edit", json!({"file_path": "a.txt", "old_string": old, "new_string": new}))
}

#[test]
fn the_request_for_a_one_word_prompt_is_small() {
    let model = stepping([]);
    run(&mut Machine::new().agent(&model, &[])).json(0);
    println!("{} bytes", last_request(&model).bytes());
    assert!(last_request(&model).bytes() <= 11_000, "{}", last_request(&model).bytes());
}

#[test]
fn an_edit_needs_a_fresh_read_and_keeps_what_it_does_not_touch() {
    let machine = Machine::new();
    machine.write("a.txt", b"\xef\xbb\xbfone\r\ncaf\xe9\r\ntwo");
    let steps = [
        edit("one", "1"),
        read("a.txt"),
        bash("printf ' more' >> a.txt"),
        edit("one", "1"),
        read("a.txt"),
        edit("two", "2\n3"),
    ];
    assert_eq!(
        machine.play(steps, &FREE).iter().map(|result| result.is_error).collect::<Vec<_>>(),
        [true, false, false, true, false, false]
    );
    assert_eq!(
        std::fs::read(machine.path("work/a.txt")).unwrap(),
        b"\xef\xbb\xbfone\r\ncaf\xe9\r\n2\r\n3 more"
    );
}

#[test]
fn the_shells_folder_and_variables_last_through_a_resume_and_hold_no_key() {
    let machine = Machine::new();
    machine.write("sub/a.txt", "");
    let report = || bash("echo \"${PWD##*/} $COLOUR [$ANTHROPIC_API_KEY]\"");
    let steps = [bash("cd sub && export COLOUR=red"), report(), report(), report()];
    assert_eq!(machine.play(steps[..2].to_vec(), &FREE)[1].text.trim(), "sub red []");
    assert_eq!(machine.play(steps, &[FREE[0], "--continue"])[0].text.trim(), "sub red []");
}

#[test]
fn a_timeout_ends_the_command_and_its_children() {
    let machine = Machine::new();
    let result = machine
        .play(
            [(
                "Bash",
                json!({"command": "echo begun; setsid sleep 600 & sleep 600", "timeout": 500}),
            )],
            &FREE,
        )
        .remove(0);
    assert!(result.is_error && result.text.contains("begun"), "{}", result.text);
    machine.assert_no_process_is_left();
}

#[test]
fn a_background_command_can_be_read_and_stopped() {
    let model = ScriptedModel::start(|request| {
        let id = || {
            request.body()["messages"][2]["content"][0]["content"]
                .as_str()
                .unwrap()
                .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
                .find(|word| word.contains(|c: char| c.is_ascii_digit()))
                .unwrap()
                .to_owned()
        };
        match request.turn() {
            0 => Reply::tool(
                "Bash",
                json!({"command": "echo serving; touch up; sleep 600", "run_in_background": true}),
            ),
            1 => calling([
                bash("until test -e up; do sleep 0.01; done"),
                ("BashOutput", json!({"bash_id": id()})),
                ("KillShell", json!({"shell_id": id()})),
            ]),
            _ => Reply::text("Done."),
        }
    });
    run(&mut Machine::new().agent(&model, &FREE)).json(0);
    let results = results(&model);
    assert!(
        results[2].text.contains("serving") && !results[3].is_error,
        "{}\n{}",
        results[2].text,
        results[3].text
    );
}

#[test]
fn fifty_commands_that_print_100_mb_each_leave_memory_flat() {
    let (early, late) = (Gate::default(), Gate::default());
    let gates = (early.clone(), late.clone());
    let model = ScriptedModel::start(move |request| match request.turn() {
        0..=1 | 3..50 => calling([bash("yes | head -c 100000000")]),
        2 => calling([bash("yes | head -c 100000000")]).held_by(&gates.0),
        _ => Reply::text("Done.").held_by(&gates.1),
    });
    let machine = Machine::new();
    let child = machine.agent(&model, &FREE).spawn().unwrap();
    let [after_two, after_fifty] = [(3, early), (51, late)].map(|(calls, gate)| {
        for reached in 1..=calls {
            model.wait_until("the next command has run", |made| made.len() >= reached);
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        gate.open();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    });
    finish(child).json(0);
    println!("peak memory: {after_two} kB after two, {after_fifty} kB after fifty");
    assert!(after_fifty - after_two < 30_000, "{after_two} kB grew to {after_fifty} kB");
    let on_disk = std::process::Command::new("du")
        .arg("-sm")
        .arg(machine.state_dir())
        .output()
        .unwrap()
        .stdout;
    assert!(
        String::from_utf8(on_disk).unwrap().split('\t').next().unwrap().parse::<u64>().unwrap()
            < 150
    );
}

#[test]
fn an_image_reaches_the_model_within_a_small_budget() {
    const PIXEL: &[u8] =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    let (machine, model) = (Machine::new(), stepping([read("dot.gif")]));
    machine.write("dot.gif", PIXEL);
    let result =
        run(&mut machine.agent(&model, &["--model", SONNET, "--max-budget-usd=0.2"])).json(0);
    let sent = last_request(&model).body()["messages"][2]["content"][0]["content"].clone();
    assert_eq!(
        (&sent[1]["source"]["media_type"], &result["overrun_usd"]),
        (&json!("image/gif"), &json!(0.0))
    );
}

#[test]
fn todos_and_notebooks() {
    let machine = Machine::new();
    machine.write("n.ipynb", json!({"cells": [{"id": "c", "cell_type": "code", "source": ["1"], "metadata": {}, "outputs": [], "execution_count": null}], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}).to_string());
    let steps = [
        (
            "TodoWrite",
            json!({"todos": [{"content": "Edit", "status": "in_progress", "activeForm": "Editing"}]}),
        ),
        read("n.ipynb"),
        (
            "NotebookEdit",
            json!({"notebook_path": "n.ipynb", "cell_id": "c", "new_source": "2 + 2"}),
        ),
    ];
    assert!(
        machine
            .play(steps, &["--permission-mode=acceptEdits"])
            .iter()
            .all(|result| !result.is_error)
    );
    assert!(machine.read("n.ipynb").contains("2 + 2"));
}
