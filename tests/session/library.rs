//! `query()` and the client.

use fleet_sdk::{Client, CustomTool, Error, Options, PermissionMode, Subtype, query};
use fleet_testkit::{Gate, Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, SONNET, nanos, replying, scripts::*, wait_until};

#[tokio::test]
async fn a_conversation_has_one_result_for_each_prompt_and_a_running_cost() {
    let (machine, model) = (
        Machine::new(),
        ScriptedModel::start(|request| {
            Reply::text(request.last_text().to_uppercase()).thinking("Louder.")
        }),
    );
    let mut client = Client::connect(machine.options(&model)).await.unwrap();
    for prompt in ["one", "two", "three"] {
        client.send(prompt).unwrap();
    }
    let mut costs = Vec::new();
    for answer in ["ONE", "TWO", "THREE"] {
        let result = client.result().await.unwrap();
        assert_eq!(result.result.unwrap(), answer);
        costs.push(nanos(&json!(result.total_cost_usd)));
    }
    assert_eq!((costs[0], costs[2]), (model.calls()[0].cost, model.bill()));
    assert!(client.controls().context_usage().total_tokens > 1_000);
    assert!(matches!(client.send(" "), Err(Error::EmptyPrompt)));
    client.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_interrupt_kills_the_command_and_the_conversation_goes_on() {
    let (machine, model) = (Machine::new(), stepping([bash("touch started; sleep 600")]));
    let mut client =
        Client::connect(Options { allowed_tools: vec!["Bash".into()], ..machine.options(&model) })
            .await
            .unwrap();
    client.send("Go").unwrap();
    wait_until("the command runs", || machine.path("work/started").exists());
    client.controls().interrupt();
    let result = client.result().await.unwrap();
    assert_eq!(
        (result.subtype, result.terminal_reason),
        (Subtype::ErrorDuringExecution, "aborted_tools")
    );
    machine.assert_no_process_is_left();

    client.send("Again").unwrap();
    assert_eq!(client.result().await.unwrap().subtype, Subtype::Success);
    assert!(results(&model)[0].text.contains("may have had effects"));
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_query_leaves_nothing_running() {
    let (machine, model) = (Machine::new(), stepping([bash("touch started; sleep 600")]));
    let running =
        query("Go", Options { allowed_tools: vec!["Bash".into()], ..machine.options(&model) })
            .await
            .unwrap();
    wait_until("the command runs", || machine.path("work/started").exists());
    drop(running);
    machine.assert_no_process_is_left();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_mode_and_the_model_change_in_the_middle_of_a_prompt() {
    let (machine, gate) = (Machine::new(), Gate::default());
    let held = gate.clone();
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Go", 0) => calling([delegate("Write", false)]).thinking("Bound to this model."),
            ("Write", 0) => calling([write("made")]).held_by(&held),
            _ => Reply::text("Done."),
        });
    let mut client = Client::connect(machine.options(&model)).await.unwrap();
    client.send("Go").unwrap();
    model.wait_until("the subagent calls", |calls| calls.len() == 2);
    assert!(matches!(
        client.controls().set_permission_mode(PermissionMode::BypassPermissions),
        Err(Error::Bypass)
    ));
    client.controls().set_permission_mode(PermissionMode::AcceptEdits).unwrap();
    assert_eq!(client.controls().set_model(Some("sonnet")).unwrap(), "claude-sonnet-5-6");
    let changed = || machine.journals().concat();
    wait_until("both agents have heard", || {
        changed().matches(r#"{"permitted""#).count() == 2 && changed().contains("model_changed")
    });
    gate.open();

    assert_eq!(nanos(&json!(client.result().await.unwrap().total_cost_usd)), model.bill());
    assert_eq!(
        (machine.read("made").as_str(), last_request(&model).model()),
        ("written\n", "claude-sonnet-5-6")
    );
    assert_eq!(
        (model.rejections().len(), history(&last_request(&model)).contains("Bound")),
        (0, false)
    );
}

#[tokio::test]
async fn a_budget_covers_all_of_a_clients_prompts() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Long.").output_tokens(4_000)]));
    let options = Options {
        model: Some(SONNET.into()),
        max_budget_usd: Some("0.25".parse().unwrap()),
        ..machine.options(&model)
    };
    let (mut client, mut subtypes) = (Client::connect(options).await.unwrap(), Vec::new());
    for _ in 0..4 {
        client.send("More").unwrap();
        subtypes.push(client.result().await.unwrap().subtype);
    }
    assert_eq!(
        subtypes,
        [
            Subtype::Success,
            Subtype::Success,
            Subtype::ErrorMaxBudgetUsd,
            Subtype::ErrorMaxBudgetUsd
        ]
    );
    assert!(model.bill() <= 250_000_000);
}

#[derive(serde::Deserialize, fleet_sdk::schemars::JsonSchema)]
#[schemars(crate = "fleet_sdk::schemars")]
struct Division {
    /// What is divided.
    top: u32,
    bottom: u32,
}

#[tokio::test]
async fn a_custom_tool_is_typed_and_needs_leave_like_any_other() {
    let divide = |name| {
        CustomTool::new(name, "Divides.", |sum: Division| async move {
            sum.top.checked_div(sum.bottom).map(|share| share.to_string()).ok_or("by zero")
        })
    };
    let steps =
        [json!({"top": 6, "bottom": 3}), json!({"top": 6, "bottom": 0}), json!({"top": "six"})]
            .map(|input| ("divide", input));
    let (machine, model) =
        (Machine::new(), stepping(steps.into_iter().chain([("unlisted", json!({}))])));
    let options = Options {
        custom_tools: vec![divide("divide"), divide("unlisted")],
        allowed_tools: vec!["divide".into()],
        ..machine.options(&model)
    };
    messages("Go", options).await;

    for (result, (is_error, text)) in results(&model).iter().zip([
        (false, "2"),
        (true, "by zero"),
        (true, "`top`"),
        (true, "denied"),
    ]) {
        assert!(result.is_error == is_error && result.text.contains(text), "{}", result.text);
    }
    assert!(last_request(&model).body()["tools"].to_string().contains("What is divided."));
    assert!(
        query("Go", Options { custom_tools: vec![divide("Read")], ..machine.options(&model) })
            .await
            .is_err()
    );
}

#[tokio::test]
async fn structured_output_is_valid_or_an_error() {
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer", "minimum": 1}}, "required": ["count"]});
    let answer = |count| Reply::tool("StructuredOutput", json!({"count": count}));
    for (replies, calls, expected) in [
        (vec![answer(0), answer(2)], 2, json!(["success", {"count": 2}])),
        (vec![Reply::text("Two."), answer(2)], 2, json!(["success", {"count": 2}])),
        (vec![Reply::text("Two.")], 2, json!(["error_max_structured_output_retries", null])),
        (vec![answer(0)], 5, json!(["error_max_structured_output_retries", null])),
    ] {
        let (machine, model) = (Machine::new(), replying(replies));
        let result = messages(
            "Go",
            Options { output_schema: Some(schema.clone()), ..machine.options(&model) },
        )
        .await
        .pop()
        .unwrap();
        assert_eq!(
            (json!([result["subtype"], result["structured_output"]]), model.calls().len()),
            (expected, calls)
        );
    }
    let (machine, model) =
        (Machine::new(), replying([Reply::tool("StructuredOutput", json!({"value": [1]}))]));
    let list = Options { output_schema: Some(json!({"type": "array"})), ..machine.options(&model) };
    assert_eq!(messages("Go", list).await.pop().unwrap()["structured_output"], json!([1]));
    assert!(
        query(
            "Go",
            Options { output_schema: Some(json!({"type": "nonsense"})), ..machine.options(&model) }
        )
        .await
        .is_err()
    );
}

#[tokio::test]
async fn partial_messages_are_the_apis_events() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Hello there, world.")]));
    let all =
        messages("Go", Options { include_partial_messages: true, ..machine.options(&model) }).await;
    let events: Vec<_> = all.iter().filter_map(|message| message.get("event")).collect();
    assert_eq!(
        [&events[0]["type"], &events.last().unwrap()["type"]],
        ["message_start", "message_stop"]
    );
    assert_eq!(
        events.iter().filter_map(|event| event["delta"]["text"].as_str()).collect::<String>(),
        "Hello there, world."
    );
}

#[tokio::test]
async fn only_a_fallback_model_is_ever_switched_to() {
    let model = ScriptedModel::start(|request| match request.model() {
        SONNET => Reply::text("Hello."),
        _ => Reply::error(529, "overloaded_error").header("retry-after-ms", "1"),
    });
    let machine = Machine::new();
    assert!(
        kinds(&messages("Go", machine.options(&model)).await)
            .ends_with("api_retry error_during_execution")
    );
    let all =
        messages("Go", Options { fallback_model: Some(SONNET.into()), ..machine.options(&model) })
            .await;
    assert_eq!(kinds(&all), "init api_retry api_retry model_fallback assistant success");
}
