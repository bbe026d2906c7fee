use std::time::Duration;

use fleet_sdk::{AgentDefinition, Body, Client, Options, PermissionMode, System};
use fleet_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, SONNET, run, scripts::*, wait_until};

/// The root hands one task to a subagent of this type, which takes this step in every turn.
fn handing_to(kind: &'static str, step: Step) -> ScriptedModel {
    ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => Reply::tool(
            "Agent",
            json!({"description": "Work", "prompt": "Work", "subagent_type": kind}),
        ),
        ("Go", _) => Reply::text(request.tool_results().remove(0).text),
        _ => calling([step.clone()]),
    })
}

#[test]
fn a_definition_has_its_own_prompt_tools_model_effort_and_turns() {
    let machine = Machine::new();
    let file = format!(
        "---\nname: scout\ndescription: Scouts: quickly\ntools: Read, Grep\nmodel: {SONNET}\neffort: low\nmaxTurns: 2\n---\nBe brief."
    );
    machine.write("../home/.claude/agents/scout.md", file);
    let model = handing_to("scout", read("a"));
    assert_eq!(
        run(&mut machine.agent(&model, &[])).json(0)["result"],
        "Reached maximum number of turns (2)"
    );
    let request = &model.calls()[1].request;
    assert_eq!(
        (request.system().as_str(), request.model(), request.tool_names()),
        ("Be brief.", SONNET, vec!["Read", "Grep"])
    );
    assert_eq!(request.body()["output_config"]["effort"], "low");
}

#[test]
fn explore_and_plan_only_read() {
    for kind in ["Explore", "Plan"] {
        let model = ScriptedModel::start(move |request| {
            match (request.prompt().as_str(), request.turn()) {
                ("Go", 0) => Reply::tool(
                    "Agent",
                    json!({"description": "Look", "prompt": "Look", "subagent_type": kind}),
                ),
                _ => Reply::text("Done."),
            }
        });
        run(&mut Machine::new().agent(&model, &[])).json(0);
        assert_eq!(model.calls()[1].request.tool_names(), ["Read", "Glob", "Grep"]);
    }
}

#[tokio::test]
async fn a_definition_can_narrow_the_mode_and_never_widen_it() {
    for (parent, own) in [
        (PermissionMode::Default, PermissionMode::BypassPermissions),
        (PermissionMode::AcceptEdits, PermissionMode::Plan),
    ] {
        let (machine, model) = (Machine::new(), handing_to("writer", write("made")));
        let writer = AgentDefinition {
            name: "writer".into(),
            permission_mode: Some(own),
            max_turns: Some(1),
            ..AgentDefinition::default()
        };
        let result = messages(
            "Go",
            Options {
                agents: vec![writer],
                permission_mode: Some(parent),
                ..machine.options(&model)
            },
        )
        .await
        .pop()
        .unwrap();
        assert_eq!(
            (result["permission_denials"].as_array().unwrap().len(), machine.read("made").as_str()),
            (1, "")
        );
    }
}

#[tokio::test]
async fn a_subagent_is_stopped_at_its_time_limit() {
    let (machine, model) = (Machine::new(), handing_to("general-purpose", bash("sleep 600")));
    let options = Options {
        subagent_timeout: Some(Duration::from_secs(1)),
        allowed_tools: vec!["Bash".into()],
        ..machine.options(&model)
    };
    let all = messages("Go", options).await;
    assert_eq!(all.last().unwrap()["result"], "Stopped at its time limit of 1 s");
    assert_eq!(
        kinds(&all),
        "init assistant task_started user task_progress assistant user task_updated task_notification user assistant success"
    );
    machine.assert_no_process_is_left();
}

#[tokio::test(flavor = "multi_thread")]
async fn one_task_can_be_stopped_while_its_parent_carries_on() {
    let (machine, model) =
        (Machine::new(), handing_to("general-purpose", bash("touch started; sleep 600")));
    let mut client =
        Client::connect(Options { allowed_tools: vec!["Bash".into()], ..machine.options(&model) })
            .await
            .unwrap();
    client.send("Go").unwrap();
    let task = loop {
        if let Body::System(System::TaskStarted { task_id, .. }) =
            client.next_message().await.unwrap().body
        {
            break task_id;
        }
    };
    wait_until("the command runs", || machine.path("work/started").exists());
    client.controls().stop_task(&task).await;
    assert_eq!(client.result().await.unwrap().result.unwrap(), "Interrupted");
}

#[test]
fn a_budget_halt_kills_a_background_subagents_command() {
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => {
            calling([delegate("Sleep", true), bash("until test -e started; do sleep 0.01; done")])
        }
        ("Go", _) => calling([read("a")]).output_tokens(4_000),
        _ => calling([bash("touch started; sleep 600")]),
    });
    let machine = Machine::new();
    let result = run(&mut machine
        .agent(&model, &["--allowedTools=Bash", "--model", SONNET, "--max-budget-usd=0.5"]))
    .json(1);
    assert_eq!(result["subtype"], "error_max_budget_usd");
    machine.assert_no_process_is_left();
}
