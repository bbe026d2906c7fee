//! The prompt cache.

use std::time::Duration;

use fleet_testkit::{Gate, Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::client::*;

/// The tokens read, written and left uncached.
async fn split(model: &ScriptedModel, body: &Value) -> [u64; 3] {
    ask(model, body).await;
    let usage = last_call(model).usage;
    [usage.cache_read, usage.cache_write, usage.input]
}

fn automatic(body: Value) -> Value {
    with(body, json!({"cache_control": {"type": "ephemeral"}}))
}

#[tokio::test]
async fn a_growing_conversation_reads_what_it_wrote() {
    let model = always(Reply::text("ok"));
    assert_eq!(
        split(&model, &chat([user([marked(text_of(600), "5m"), text_of(5)])])).await,
        [0, 600, 5]
    );
    let longer = chat([user([text_of(600), text_of(5)]), assistant("ok"), user("more")]);
    assert_eq!(split(&model, &longer).await, [0, 0, 607], "without a breakpoint nothing is read");
    assert_eq!(split(&model, &automatic(longer.clone())).await, [600, 7, 0]);
    assert_eq!(split(&model, &automatic(longer)).await, [607, 0, 0]);
}

#[tokio::test]
async fn a_prefix_below_the_minimum_is_not_cached() {
    let model = always(Reply::text("ok"));
    let cases = [
        (OPUS, 511, [0, 0, 511]),
        (OPUS, 512, [0, 512, 0]),
        ("claude-sonnet-4-6", 512, [0, 0, 512]),
    ];
    for (name, tokens, expected) in cases {
        let body = with(chat([user([text_of(tokens)])]), json!({"model": name}));
        assert_eq!(split(&model, &automatic(body)).await, expected);
    }
}

#[tokio::test]
async fn a_breakpoint_searches_twenty_blocks() {
    let model = always(Reply::text("ok"));
    let followed_by = |count, word| {
        automatic(chat([user([vec![text_of(600)], vec![text(word); count]].concat())]))
    };
    assert_eq!(split(&model, &followed_by(0, "")).await, [0, 600, 0]);
    assert_eq!(split(&model, &followed_by(19, "a")).await, [600, 19, 0]);
    assert_eq!(split(&model, &followed_by(20, "b")).await, [0, 620, 0]);
}

#[tokio::test]
async fn a_change_invalidates_what_follows_it() {
    let model = always(Reply::text("ok"));
    let body = with(
        automatic(chat([user([text_of(100)])])),
        json!({"system": [marked(text_of(600), "1h")]}),
    );
    let usage = ask(&model, &body).await["usage"].take();
    assert_eq!(
        usage["cache_creation"],
        json!({"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 600})
    );

    for (change, read) in [
        (json!({"max_tokens": 5}), 700),
        (json!({"output_config": {"effort": "low"}}), 600),
        (json!({"thinking": {"type": "adaptive"}}), 600),
        (json!({"tool_choice": {"type": "none"}}), 600),
        (json!({"messages": [user("other")]}), 600),
        (json!({"system": [text_of(601)]}), 0),
        (json!({"tools": [tool("Read")]}), 0),
        (json!({"model": "claude-opus-5-5"}), 0),
    ] {
        assert_eq!(split(&model, &with(body.clone(), change.clone())).await[0], read, "{change}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_entry_is_readable_once_its_response_has_begun() {
    let never = Gate::default();
    let model = ScriptedModel::start(move |request| match request.max_tokens() {
        1 => Reply::text("late").delay(Duration::from_secs(3600)),
        _ => Reply::text("slow").held_by(&never),
    });
    let body = automatic(chat([user([text_of(600)])]));
    let mut delayed = tokio::task::JoinSet::new();
    delayed
        .spawn(post(&model, "/v1/messages", &with(body.clone(), json!({"max_tokens": 1}))).send());
    model.wait_until("the delayed call arrives", |calls| calls.len() == 1);

    let _begun = open_stream(&model, &body).await;
    let _follower = open_stream(&model, &body).await;
    let reads: Vec<_> = model.calls().iter().map(|call| call.usage.cache_read).collect();
    assert_eq!(reads, [0, 0, 600]);
}
