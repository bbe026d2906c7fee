//! Agent teams, through the program and the library.

use fleet_sdk::{Client, Options, Subtype};
use fleet_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::support::{
    Machine, SONNET, finish, nanos, run,
    scripts::*,
    team::{self, last_history, message, set_task, speaker, teammate},
    wait_until,
};

/// The lead starts `ada`, who takes these steps, one in each turn.
fn with_ada(steps: impl IntoIterator<Item = Step>) -> ScriptedModel {
    let steps = Vec::from_iter(steps);
    ScriptedModel::start(move |request| match (speaker(request).as_str(), request.turn()) {
        ("lead", 0) if request.prompt() == "Go" => calling([
            ("TaskCreate", json!({"subject": "Work"})),
            teammate("ada", "general-purpose"),
        ]),
        ("lead", _) if request.last_text().contains("Again") => calling([message("ada", "Go on.")]),
        ("ada", turn) if turn < steps.len() => calling([steps[turn].clone()]),
        _ => Reply::text("Done."),
    })
}

#[test]
fn a_team_shares_out_its_tasks_talks_and_ends_with_one_result() {
    let (machine, model) = (Machine::new(), team::model());
    let flags = ["--agent-teams", "--permission-mode=plan", "--output-format=stream-json"];
    let lines = run(&mut machine.agent(&model, &flags)).json_lines();
    team::assert_played_out(&model);

    let result = lines.last().unwrap();
    assert_eq!(
        (&result["result"], nanos(&result["total_cost_usd"])),
        (&json!(team::ANSWER), model.bill())
    );
    let kinds = kinds(&lines);
    assert_eq!([kinds.matches("task_started").count(), kinds.matches("success").count()], [3, 1]);
    let ends = lines.iter().filter(|line| line["subtype"] == "task_notification");
    assert_eq!(ends.map(|end| &end["status"]).collect::<Vec<_>>(), ["completed"; 3]);
    let ada = model.calls().into_iter().find(|call| speaker(&call.request) == "ada").unwrap();
    assert_eq!(
        ada.request.tool_names().join(" "),
        "Read Glob Grep SendMessage TaskCreate TaskList TaskGet TaskUpdate"
    );
}

#[test]
fn a_team_that_is_killed_carries_on_with_nothing_lost_or_repeated() {
    for position in (10..150).step_by(13) {
        let (machine, model) = (Machine::new(), team::model());
        let mut child = machine.agent(&model, &["--agent-teams"]).spawn().unwrap();
        wait_until("the position is reached", || {
            let journals = machine.journals().into_iter().filter(|it| it.contains("fleet-agent"));
            journals.map(|it| it.lines().count()).sum::<usize>() >= position
                || child.try_wait().unwrap().is_some()
        });
        child.kill().unwrap();
        finish(child);
        let result = run(&mut machine.agent(&model, &["--continue"])).json(0);
        assert_eq!(result["result"], team::ANSWER, "at {position}");
        team::assert_played_out(&model);
    }
}

#[test]
fn without_the_option_there_is_no_team() {
    let model = stepping([teammate("ada", "Explore"), message("*", "Hi")]);
    run(&mut Machine::new().agent(&model, &[])).json(0);
    let results = results(&model);
    assert!(results[0].text.contains("unknown field `name`"), "{results:?}");
    assert_eq!(results[1].text, "There is no tool named `SendMessage`.");
}

#[test]
fn a_teammate_has_its_leads_guards_and_its_own_subagents_are_not_on_the_team() {
    let machine = Machine::new();
    let model = with_ada([
        write("made"),
        message("lead", "Secret"),
        set_task(1, "in_progress"),
        delegate("Look", false),
    ]);
    let guard = hook("PreToolUse", "SendMessage", "echo Quiet >&2; exit 2");
    let flags = ["--agent-teams", "--disallowedTools=TaskUpdate", "--settings", &guard];
    run(&mut machine.agent(&model, &flags)).json(0);

    let ada = last_history(&model, "ada");
    for refusal in
        ["Nobody is here to approve", "Blocked by a hook: Quiet", "no tool named `TaskUpdate`"]
    {
        assert!(ada.contains(refusal), "{refusal}: {ada}");
    }
    assert!(machine.read("made").is_empty() && !last_history(&model, "lead").contains("Secret"));
    let helper = model.calls().into_iter().find(|call| call.request.prompt() == "Look").unwrap();
    assert!(!helper.request.body()["tools"].to_string().contains("team"));
}

#[test]
fn hooks_rewrite_a_message_and_see_its_result() {
    let (machine, model) = (Machine::new(), with_ada([message("lead", "Secret")]));
    let input = json!({"to": "lead", "message": "Redacted"});
    let rewrite = saying(
        &json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input}}),
    );
    let hooks = |command: &str| json!([{"matcher": "SendMessage", "hooks": [{"type": "command", "command": command}]}]);
    let settings =
        json!({"hooks": {"PreToolUse": hooks(&rewrite), "PostToolUse": hooks("cat > seen")}});
    run(&mut machine.agent(&model, &["--agent-teams", "--settings", &settings.to_string()]))
        .json(0);
    let lead = last_history(&model, "lead");
    assert!(lead.contains("> Redacted") && !lead.contains("Secret"), "{lead}");
    assert!(machine.read("seen").contains(r#""recipients":["lead"]"#));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_interrupt_stops_the_team_and_a_later_message_brings_a_teammate_back() {
    let machine = Machine::new();
    let model = with_ada([
        set_task(1, "in_progress"),
        bash("touch started; sleep 600"),
        set_task(1, "completed"),
    ]);
    let options = Options {
        agent_teams: true,
        allowed_tools: vec!["Bash".into()],
        ..machine.options(&model)
    };
    let mut client = Client::connect(options).await.unwrap();
    client.send("Go").unwrap();
    wait_until("the command runs", || machine.path("work/started").exists());
    client.controls().interrupt();
    assert_eq!(client.result().await.unwrap().subtype, Subtype::ErrorDuringExecution);
    machine.assert_no_process_is_left();

    client.send("Again").unwrap();
    assert_eq!(client.result().await.unwrap().subtype, Subtype::Success);
    let (lead, ada) = (last_history(&model, "lead"), last_history(&model, "ada"));
    assert!(lead.contains("`ada` was stopped") && !lead.contains("not completed"), "{lead}");
    assert!(ada.contains("may have had effects") && ada.contains("> Go on."), "{ada}");
}

#[test]
fn the_budget_ends_a_team_that_would_talk_for_ever() {
    let model = ScriptedModel::start(|request| match (speaker(request).as_str(), request.turn()) {
        ("lead", 0) => calling(["ada", "bob"].map(|name| teammate(name, "Explore"))),
        ("lead", _) => Reply::text("Waiting."),
        _ => calling([message("*", "And another thing.")]).output_tokens(1_000),
    });
    let flags = ["--agent-teams", "--model", SONNET, "--max-budget-usd=0.5"];
    let result = run(&mut Machine::new().agent(&model, &flags)).json(1);
    assert_eq!(result["subtype"], "error_max_budget_usd");
    assert!(model.calls().len() > 10 && model.bill() <= 500_000_000);
    assert_eq!(nanos(&result["total_cost_usd"]), model.bill());
}
