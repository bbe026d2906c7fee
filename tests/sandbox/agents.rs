//! Which agents get a container, and what they can do there.

use fleet_sdk::{Client, Options, PermissionMode, SandboxOptions};
use fleet_testkit::{API_KEY, Gate, Reply, ScriptedModel, traces::Collector};
use serde_json::json;

use super::{BYPASS, IMAGE, WHERE, assert_says};
use crate::support::{Machine, finish, replying, run, scripts::*, traced, wait_until};

#[test]
fn bypass_implies_a_container_with_no_key_and_no_web_tools() {
    let machine = Machine::with_repository(&[("a.txt", "one\n")]);
    let edit = json!({"file_path": "a.txt", "old_string": "one", "new_string": "two"});
    let model = stepping([
        bash(&format!("{WHERE}; env; cat /proc/[0-9]*/environ; mkdir /tmp/own; cd /tmp/own")),
        bash("pwd"),
        read("a.txt"),
        ("Edit", edit),
        write(machine.path("home/planted")),
    ]);
    let (mut agent, collector) = (machine.agent(&model, &BYPASS), Collector::start());
    run(traced(&mut agent, &collector).arg("--sandbox-env=GIVEN=yes").env("CANARY", "chirp"))
        .json(0);
    assert!(collector.spans().paths().iter().any(|path| path.ends_with(" > start container")));
    let results = results(&model);
    assert!(results[0].text.starts_with("inside\n") && results[0].text.contains("GIVEN=yes"));
    assert!(!results[0].text.contains(API_KEY) && !results[0].text.contains("chirp"));
    assert_eq!((results[1].text.trim(), &*machine.read("a.txt")), ("/tmp/own", "two\n"));
    assert!(!machine.path("home/planted").exists());
    assert!(last_request(&model).tool_names().iter().all(|tool| !tool.starts_with("Web")));
    assert_eq!(machine.leftovers(), [""; 0]);
}

#[test]
fn with_no_engine_or_image_nothing_is_spent_and_nothing_runs() {
    let (model, machine) = (stepping([bash("touch ran")]), Machine::new());
    let defined =
        json!({"x": {"description": "X", "prompt": "X", "sandbox": "docker"}}).to_string();
    for asking in [
        &["--permission-mode=bypassPermissions"][..],
        &["--sandbox=docker", "--allowedTools=Bash"],
        &["--settings", r#"{"sandbox": {"enabled": true}}"#],
        &["--agents", &defined],
    ] {
        run(machine.without_engine(&mut machine.agent(&model, asking)))
            .assert_refused(1, "DOCKER_HOST");
        run(machine.agent(&model, asking).arg("--sandbox-image=fleet-test:none"))
            .assert_refused(1, "make image");
    }
    run(machine.agent(&model, &BYPASS).arg("--sandbox-memory=1m")).assert_refused(1, "from 48m");
    assert_eq!((model.calls().len(), machine.path("work/ran").exists()), (0, false));
}

#[test]
fn the_container_starts_during_the_first_call_and_a_resume_keeps_it() {
    let (gate, machine) = (Gate::default(), Machine::new());
    let model = replying([Reply::text("Hello.").held_by(&gate)]);
    let child = machine.agent(&model, &["--sandbox=docker", IMAGE]).spawn().unwrap();
    wait_until("a container runs", || machine.on_engine(&["ps"]).len() == 1);
    gate.open();
    finish(child).json(0);

    for (more, place) in [(IMAGE, "inside"), ("--sandbox=none", "outside")] {
        let model = replying([calling([bash(WHERE)]), Reply::text("Done.")]);
        run(&mut machine.agent(&model, &["--continue", "--allowedTools=Bash", more])).json(0);
        assert_eq!(results(&model).pop().unwrap().text.trim(), place);
    }
}

#[test]
fn a_resumed_agent_is_told_of_its_commits_and_gets_no_ignored_file() {
    let machine = Machine::with_repository(&[(".gitignore", ".env\n")]);
    machine.write(".env", "secret");
    let model = stepping([bash(": >.gitignore; git commit -qam Mine")]);
    run(&mut machine.agent(&model, &BYPASS)).json(0);
    let model = replying([calling([bash("ls -A")]), Reply::text("Done.")]);
    run(machine.agent(&model, &BYPASS).arg("--continue")).json(0);
    let text = results(&model).pop().unwrap().text;
    assert_says(&text, "newest first: refs/fleet/");
    assert!(!text.contains(".env"), "{text}");
}

/// The root makes `calls`. Each subagent runs its prompt as a command, and reports what that printed.
fn delegating(calls: Vec<Step>) -> ScriptedModel {
    ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
        ("Go", turn) => {
            calls.get(turn).map_or(Reply::text("Done."), |call| calling([call.clone()]))
        }
        (command, 0) => calling([bash(command)]),
        _ => Reply::text(request.tool_results().remove(0).text),
    })
}

fn roots_results(model: &ScriptedModel) -> Vec<String> {
    let roots = model.calls().into_iter().filter(|call| call.request.prompt() == "Go");
    roots.flat_map(|call| call.request.tool_results()).map(|it| it.text.trim().to_owned()).collect()
}

#[test]
fn a_subagent_shares_the_workspace_or_returns_a_patch() {
    let machine = Machine::with_repository(&[("a.txt", "one\n")]);
    let isolated =
        json!({"description": "Try", "prompt": "echo three >>a.txt", "isolation": "worktree"});
    let model = delegating(vec![
        bash("touch /tmp/roots"),
        delegate("ls /tmp/roots 2>/dev/null; echo two >>a.txt; ls /.fleet", false),
        ("Agent", isolated),
        bash("cat a.txt; git apply /tmp/patches/*.patch"),
    ]);
    run(&mut machine.agent(&model, &BYPASS)).json(0);
    let results = roots_results(&model);
    assert_eq!([&results[1], &results[3]], ["fleet-guest", "one\ntwo"]);
    assert_says(&results[2], " two\n+three");
    assert_eq!((&*machine.read("a.txt"), machine.leftovers()), ("one\ntwo\nthree\n", vec![]));
}

#[test]
fn a_definition_gives_a_subagent_a_container_though_its_parent_has_none() {
    let machine = Machine::new();
    machine.write(
        "../home/.claude/agents/boxed.md",
        "---\ndescription: Boxed\nsandbox: docker\n---\nWork.",
    );
    let boxed = json!({"description": "Try", "prompt": format!("{WHERE} | tee said"), "subagent_type": "boxed"});
    let model = delegating(vec![("Agent", boxed), bash(&format!("cat said; {WHERE}"))]);
    run(&mut machine.agent(&model, &["--allowedTools=Bash,Write", IMAGE])).json(0);
    assert_eq!(roots_results(&model), ["inside", "inside\noutside"]);
}

#[test]
fn a_subagent_that_cannot_have_its_container_fails_before_it_calls_the_model() {
    let machine = Machine::new();
    let isolated = json!({"description": "Try", "prompt": "touch ran", "isolation": "worktree"});
    let model = delegating(vec![("Agent", isolated)]);
    run(machine.without_engine(&mut machine.agent(&model, &["--allowedTools=Bash"]))).json(0);
    assert_says(&roots_results(&model)[0], "DOCKER_HOST");
    assert_eq!(model.calls().len(), 2);
}

#[tokio::test]
async fn a_client_keeps_its_container_between_prompts_and_sees_the_users_edits() {
    let (first, second) =
        (bash("echo kept >/tmp/note; echo agent >file"), bash("cat /tmp/note file"));
    let done = Reply::text("Done.");
    let (model, machine) =
        (replying([calling([first]), done.clone(), calling([second]), done]), Machine::new());
    let options = Options {
        permission_mode: Some(PermissionMode::BypassPermissions),
        sandbox_options: SandboxOptions {
            image: Some("fleet-test:bare".into()),
            ..Default::default()
        },
        ..machine.options(&model)
    };
    let mut client = Client::connect(options).await.unwrap();
    for edit in ["", "user\n"] {
        machine.write("file", machine.read("file") + edit);
        client.send("Go").unwrap();
        client.result().await.unwrap();
    }
    client.close().await;
    assert_eq!(results(&model).pop().unwrap().text.trim(), "kept\nagent\nuser");
    assert_eq!(machine.leftovers(), [""; 0]);
}
