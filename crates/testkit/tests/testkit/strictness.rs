//! The requests that are refused, and their near neighbours that are not.

use fleet_testkit::{API_KEY, Ending, Reply};
use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn bad_options_are_rejected() {
    let model = always(Reply::text("ok"));
    let (haiku, effort) = ("claude-haiku-4-5", |level| json!({"effort": level}));
    for (fields, cause) in [
        (json!({"model": null}), "model:"),
        (json!({"messages": []}), "messages:"),
        (json!({"max_tokens": null}), "max_tokens:"),
        (json!({"max_tokens": 128_001}), "128001 > 128000"),
        (json!({"model": haiku, "max_tokens": 64_001}), "64001 > 64000"),
        (json!({"temperature": 1}), "temperature"),
        (json!({"top_k": 1}), "top_k"),
        (json!({"system": [text("")]}), "system.0"),
        (json!({"thinking": {"type": "disabled"}}), "thinking.type"),
        (json!({"model": haiku, "thinking": {"type": "adaptive"}}), "thinking.type"),
        (
            json!({"model": haiku, "thinking": {"type": "enabled", "budget_tokens": 1023}}),
            "at least 1024",
        ),
        (
            json!({"model": haiku, "thinking": {"type": "enabled", "budget_tokens": 2000}}),
            "below max_tokens",
        ),
        (json!({"model": haiku, "output_config": effort("low")}), "effort"),
        (json!({"model": "claude-sonnet-4-6", "output_config": effort("xhigh")}), "effort"),
        (
            json!({"model": "claude-opus-5", "thinking": {"type": "disabled"}, "output_config": effort("max")}),
            "`max`",
        ),
        (json!({"tools": [tool("Read"), tool("Read")]}), "unique"),
        (json!({"tools": [tool("my.tool")]}), "tools.0.name"),
        (json!({"tools": [{"name": "Read"}]}), "tools.0.input_schema"),
        (json!({"tools": [tool("Read")], "tool_choice": {"type": "any"}}), "forcing"),
        (json!({"model": haiku, "tool_choice": {"type": "tool", "name": "Read"}}), "no tool named"),
    ] {
        assert_rejected(&model, &with(hello(), fields), cause).await;
    }
    assert!(endings(&model).iter().all(|ending| *ending == Ending::Failed(400)));
    assert_eq!(model.bill(), 0);
}

#[tokio::test]
async fn bad_conversations_are_rejected() {
    let model = always(Reply::text("ok"));
    let calling = |rest: &[_]| [&[user("hi"), assistant([tool_use("a")])], rest].concat();
    let doubly_failed = with(tool_result("a"), json!({"is_error": true, "status": "failed"}));
    for (messages, cause) in [
        (vec![assistant("hi"), user("hi")], "first message"),
        (vec![json!({"role": "tool", "content": "hi"})], "not a role"),
        (vec![user("")], "messages.0: content must not be empty"),
        (
            vec![user("hi"), assistant(json!([])), user("hi")],
            "messages.1: content must not be empty",
        ),
        (vec![user([text(" \n")])], "text blocks"),
        (vec![user("hi"), assistant("Well")], "prefill"),
        (vec![user([tool_result("a")])], "has no tool_use"),
        (calling(&[]), "no tool_result"),
        (
            calling(&[user("wait"), user([tool_result("a")])]),
            "messages.2: no tool_result for tool_use a",
        ),
        (calling(&[user([text("here"), tool_result("a")])]), "must come first"),
        (calling(&[user([tool_result("a"), tool_result("a")])]), "more than one"),
        (
            calling(&[
                user([tool_result("a")]),
                assistant([tool_use("a")]),
                user([tool_result("a")]),
            ]),
            "unique",
        ),
        (calling(&[user([doubly_failed])]), "not both"),
        (vec![user(vec![marked(text("hi"), "5m"); 5])], "at most 4"),
        (vec![user([marked(text("hi"), "5m"), marked(text("hi"), "1h")])], "must not follow"),
    ] {
        assert_rejected(&model, &chat(messages), cause).await;
    }
}

#[tokio::test]
async fn a_last_assistant_message_needs_an_old_model_or_a_pause() {
    let model = always(Reply::text("Searching").stop_reason("pause_turn"));
    let continued = chat([user("hi"), assistant("Searching")]);
    assert_rejected(&model, &continued, "prefill").await;
    ask(&model, &with(chat([user("hi"), assistant("Well")]), json!({"model": "claude-haiku-4-5"})))
        .await;
    ask(&model, &continued).await;
    assert_rejected(&model, &chat([user("hi"), assistant("Searching more")]), "prefill").await;
}

#[tokio::test]
async fn other_refusals_have_their_own_status() {
    let model = always(Reply::text("ok"));
    let keyed = |key| {
        HTTP.post(model.url() + "/v1/messages").header("x-api-key", key).body(hello().to_string())
    };
    let unknown_model = with(hello(), json!({"model": "claude-nonesuch"}));
    for (request, status, kind) in [
        (keyed("wrong"), 401, "authentication_error"),
        (keyed(API_KEY), 400, "invalid_request_error"),
        (post(&model, "/v1/messages", &hello()).body("{"), 400, "invalid_request_error"),
        (post(&model, "/v1/messages", &unknown_model), 404, "not_found_error"),
        (
            post(&model, "/v1/messages", &hello()).body(vec![b' '; 32_000_001]),
            413,
            "request_too_large",
        ),
        (post(&model, "/v1/complete", &hello()), 404, "not_found_error"),
    ] {
        let (got, body) = read(request).await;
        assert_eq!((got, &body["error"]["type"]), (status, &json!(kind)));
    }
    assert_eq!(endings(&model), [401, 400, 400, 404, 413].map(Ending::Failed));
    assert_eq!(model.rejections().len(), 2);
}

#[tokio::test]
async fn the_dialect_of_the_claude_code_cli_is_accepted() {
    let model = always(Reply::text("ok"));
    let extras = json!({"temperature": 1, "metadata": {"user_id": "u"}, "context_management": {"edits": []}});
    let body = with(
        chat([user("hi"), json!({"role": "system", "content": [marked(text("cwd"), "5m")]})]),
        extras,
    );
    let request = HTTP.post(model.url() + "/v1/messages?beta=true").body(body.to_string());
    let (status, reply) =
        read(request.header("x-api-key", API_KEY).header("anthropic-version", "2023-06-01")).await;
    assert_eq!(status, 200, "{reply}");
}
