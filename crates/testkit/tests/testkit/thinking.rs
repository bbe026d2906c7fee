//! Thinking blocks must come back as they were sent, and on newer models in the same place.

use fleet_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::client::*;

/// A model that thinks, and a valid second request to it.
async fn second_turn(name: &str) -> (ScriptedModel, Value) {
    let model = always(Reply::text("Hello").thinking("A greeting.").thinking(""));
    let setup = json!({"model": name, "system": "Be brief.", "tools": [tool("Read")]});
    let content = ask(&model, &with(hello(), setup.clone())).await["content"].take();
    (model, with(chat([user("hi"), assistant(content), user("more")]), setup))
}

fn edited(body: &Value, pointer: &str, value: impl Into<Value>) -> Value {
    let mut body = body.clone();
    *body.pointer_mut(pointer).unwrap() = value.into();
    body
}

const EARLIER_PARTS: [&str; 3] = ["/system", "/tools/0/name", "/messages/0/content"];

#[tokio::test]
async fn an_edited_block_is_rejected_by_every_model() {
    for name in [OPUS, "claude-sonnet-4-6"] {
        let (model, body) = second_turn(name).await;
        for pointer in ["/messages/1/content/0/thinking", "/messages/1/content/1/signature"] {
            assert_rejected(
                &model,
                &edited(&body, pointer, "other"),
                "messages.1: invalid signature",
            )
            .await;
        }
    }
}

#[tokio::test]
async fn only_newer_models_bind_what_comes_before() {
    let ((new, new_body), (old, old_body)) =
        (second_turn(OPUS).await, second_turn("claude-sonnet-4-6").await);
    for pointer in EARLIER_PARTS {
        assert_rejected(&new, &edited(&new_body, pointer, "other"), "before it have changed").await;
        ask(&old, &edited(&old_body, pointer, "other")).await;
    }
}

#[tokio::test]
async fn spelling_and_breakpoints_are_not_edits() {
    let (model, body) = second_turn(OPUS).await;
    ask(&model, &edited(&body, "/messages/0/content", [marked(text("hi"), "5m")])).await;
    ask(
        &model,
        &edited(&body, "/tools/0", json!({"input_schema": {"type": "object"}, "name": "Read"})),
    )
    .await;
    ask(&always(Reply::text("Another server")), &body).await;

    let thought = marked(body["messages"][1]["content"][0].clone(), "5m");
    assert_rejected(
        &model,
        &edited(&body, "/messages/1/content/0", thought),
        "not allowed on thinking",
    )
    .await;
}

#[tokio::test]
async fn moved_blocks_pass_where_the_api_drops_them() {
    let (model, body) = second_turn(OPUS).await;
    let moved = edited(&body, "/system", "other");
    ask(&model, &edited(&moved, "/model", "claude-sonnet-5-6")).await;

    let thinking =
        json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    let request = post(&model, "/v1/messages", &with(moved, json!({"thinking": thinking})));
    assert_eq!(
        read(request.header("anthropic-beta", "thinking-binding-controls-2026-08-01")).await.0,
        200
    );
}
