//! What the script sees, and what the client gets.

use fleet_testkit::{Ending, Reply, ScriptedModel, ToolResult};
use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn a_stream_has_the_shape_of_the_real_one() {
    let input = json!({"file_path": "src/é.rs"});
    let model = always(
        Reply::text("Let me löök.").and_tool("Read", input.clone()).thinking("Where is it?"),
    );
    let response = open_stream(&model, &hello()).await;
    assert!(response.headers()["content-type"].to_str().unwrap().starts_with("text/event-stream"));
    assert!(response.headers().contains_key("request-id"));
    let events = events(&response.text().await.unwrap());

    let mut order: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    order.dedup();
    let block = ["content_block_start", "content_block_delta", "content_block_stop"];
    assert_eq!(
        order,
        [&["message_start", "ping"][..], &block.repeat(3), &["message_delta", "message_stop"]]
            .concat()
    );
    assert_eq!(
        events[2]["content_block"],
        json!({"type": "thinking", "thinking": "", "signature": ""})
    );
    for (field, whole) in [
        ("thinking", "Where is it?"),
        ("text", "Let me löök."),
        ("partial_json", &input.to_string()),
    ] {
        assert!(deltas(&events, field).len() > 1);
        assert_eq!(deltas(&events, field).concat(), whole);
    }
    assert_eq!(deltas(&events, "signature").len(), 1);
    assert_eq!(deltas(&events, "stop_reason"), ["tool_use"]);

    let (first, last) = (&events[0]["message"]["usage"], &events[events.len() - 2]["usage"]);
    assert_eq!((&first["output_tokens"], first["cache_creation"].is_object()), (&json!(1), true));
    assert_eq!((&last["input_tokens"], last.get("cache_creation")), (&json!(1), None));
    assert_eq!(last["output_tokens"], last_call(&model).usage.output);
    assert_eq!(endings(&model), [Ending::Whole]);
}

#[tokio::test]
async fn the_script_can_read_the_conversation() {
    let model = ScriptedModel::start(|request| Reply::text(format!("turn {}", request.turn())));
    let failed =
        with(tool_result("b"), json!({"content": [text("no"), text("file")], "is_error": true}));
    let messages = [
        user([text("context"), text("question")]),
        assistant([tool_use("a"), tool_use("b")]),
        user([tool_result("a"), failed, text("go on")]),
        json!({"role": "system", "content": "a reminder"}),
    ];
    let body = with(
        chat(messages),
        json!({"system": [text("one"), text("two")], "tools": [tool("Read"), tool("Grep")]}),
    );
    assert_eq!(ask(&model, &body).await["content"], json!([text("turn 1")]));

    let request = last_call(&model).request;
    assert_eq!((request.body(), request.bytes()), (&body, body.to_string().len()));
    assert_eq!((request.model(), request.max_tokens()), (OPUS, 2000));
    assert_eq!(request.header("Anthropic-Version"), Some("2026-10-21"));
    assert_eq!(
        [request.system(), request.prompt(), request.last_text()],
        ["one\ntwo", "context\nquestion", "go on"]
    );
    assert_eq!(request.tool_names(), ["Read", "Grep"]);
    let result = |text: &str, is_error| ToolResult { text: text.into(), is_error };
    assert_eq!(request.tool_results(), [result("done", false), result("no\nfile", true)]);
}

#[tokio::test]
async fn raw_blocks_and_stop_details_pass_through() {
    let raw = json!({"type": "future_block", "data": [1, 2]});
    let details = json!({"type": "refusal", "category": "bio"});
    let model = always(
        Reply::empty().and_block(raw.clone()).stop_reason("refusal").stop_details(details.clone()),
    );
    let message = ask(&model, &hello()).await;
    assert_eq!([&message["content"][0], &message["stop_details"]], [&raw, &details]);

    let events = stream(&model, &hello()).await;
    assert_eq!(
        [&events[2]["content_block"], &events[4]["delta"]["stop_details"]],
        [&raw, &details]
    );
    assert_eq!(deltas(&events, "stop_reason"), ["refusal"]);
}

#[tokio::test]
async fn a_padded_reply_is_as_large_when_it_comes_back() {
    let model =
        always(Reply::tool("Read", json!({"file_path": "a"})).thinking("hm").output_tokens(1500));
    let content = ask(&model, &hello()).await["content"].take();
    assert_eq!(last_call(&model).usage.output, 1500);

    let result = tool_result(content[2]["id"].as_str().unwrap());
    ask(&model, &chat([user("hi"), assistant(content), user([result])])).await;
    assert_eq!(last_call(&model).usage.input, 1 + 1500 + 1);
}

#[tokio::test]
async fn a_reply_stops_at_max_tokens() {
    let model = always(Reply::text("€€€€").and_tool("Read", json!({})).output_tokens(u64::MAX));
    for (max_tokens, content) in
        [(0, json!([])), (1, json!([text("€")])), (4, json!([text("€€€€ pad")]))]
    {
        let message = ask(&model, &with(hello(), json!({"max_tokens": max_tokens}))).await;
        assert_eq!(
            (&message["content"], &message["stop_reason"]),
            (&content, &json!("max_tokens"))
        );
        assert_eq!(
            (last_call(&model).usage.output, last_call(&model).ending),
            (max_tokens, Ending::MaxTokens)
        );
    }
}

#[tokio::test]
async fn a_tool_call_cut_by_max_tokens_leaves_partial_json() {
    let model = always(Reply::tool("Edit", json!({"text": "x".repeat(100)})));
    let events = stream(&model, &with(hello(), json!({"max_tokens": 4}))).await;
    assert_eq!(deltas(&events, "partial_json").concat(), r#"{"text":"xxx"#);
    assert_eq!(deltas(&events, "stop_reason"), ["max_tokens"]);
}

#[tokio::test]
async fn the_context_window_bounds_input_and_output() {
    let model = always(Reply::text("yes").output_tokens(100));
    let sized = |tokens| {
        with(chat([user([text_of(tokens)])]), json!({"model": "claude-haiku-4-5-20251001"}))
    };
    let message = ask(&model, &sized(199_990)).await;
    assert_eq!(message["stop_reason"], "model_context_window_exceeded");
    assert_eq!(message["usage"]["output_tokens"], 10);
    assert_rejected(&model, &sized(200_001), "prompt is too long: 200001 tokens > 200000 maximum")
        .await;
}
