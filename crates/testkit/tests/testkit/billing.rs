//! Token counts and prices.

use fleet_testkit::Reply;
use serde_json::{Value, json};

use crate::client::*;

const COUNT_TOKENS: &str = "/v1/messages/count_tokens?beta=true";

#[tokio::test]
async fn each_kind_of_token_has_its_price() {
    let model = always(Reply::text("ok").output_tokens(10));
    let prompt = [marked(text_of(5000), "1h"), marked(text_of(1000), "5m"), text_of(100)];
    let prices = [
        ("claude-opus-5-6", [4000, 5000, 8000, 200, 20_000]),
        ("claude-fable-5-2", [8000, 10_000, 16_000, 200, 40_000]),
        ("claude-sonnet-4-6", [3000, 3750, 6000, 300, 15_000]),
        ("claude-haiku-5-5", [100, 125, 200, 10, 500]),
        ("local-model", [0; 5]),
    ];
    let mut total = 0;
    for (name, [input, write_5m, write_1h, read, output]) in prices {
        for cached_part in [5000 * write_1h + 1000 * write_5m, 6000 * read] {
            ask(&model, &with(chat([user(prompt.clone())]), json!({"model": name}))).await;
            let cost = cached_part + 100 * input + 10 * output;
            assert_eq!(last_call(&model).cost, cost, "{name}");
            total += cost;
        }
    }
    assert_eq!(model.bill(), total);
}

#[tokio::test]
async fn a_long_prompt_makes_all_of_a_haiku_call_dearer() {
    let model = always(Reply::text("ok"));
    for (tokens, cost) in [(100_000, 100_000 * 100 + 500), (100_001, 100_001 * 500 + 2500)] {
        ask(&model, &with(chat([user([text_of(tokens)])]), json!({"model": "claude-haiku-5-5"})))
            .await;
        assert_eq!(last_call(&model).cost, cost);
    }
}

#[tokio::test]
async fn inference_in_the_us_costs_a_tenth_more() {
    let model = always(Reply::text("ok").us_only());
    assert_eq!(ask(&model, &hello()).await["usage"]["inference_geo"], "us");
    assert_eq!(model.bill(), 26_400);
}

#[tokio::test]
async fn counting_is_free_and_blind_to_spelling() {
    let model = always(Reply::text("ok"));
    let conversation = |prompt: Value, input: Value, output: Value| {
        let call = with(tool_use("a"), json!({"input": input}));
        let result = with(tool_result("a"), json!({"content": output}));
        json!({"model": OPUS, "messages": [user(prompt), assistant([call]), user([result])]})
    };
    let plain = conversation(json!("12345678"), json!({"a": 1, "b": 2}), json!("12345"));
    let ornate = conversation(
        json!([marked(text("12345678"), "5m")]),
        json!({"b": 2, "a": 1}),
        json!([text("12345")]),
    );
    for body in [&plain, &ornate] {
        let request = post(&model, COUNT_TOKENS, body).body(format!("{body:#}"));
        assert_eq!(read(request).await, (200, json!({"input_tokens": 2 + 5 + 2})));
    }
    for field in [json!({"max_tokens": 1}), json!({"stream": false})] {
        assert_eq!(read(post(&model, COUNT_TOKENS, &with(plain.clone(), field))).await.0, 400);
    }
    assert_eq!(
        (model.token_counts(), model.rejections().len(), model.calls().len(), model.bill()),
        (4, 2, 0, 0)
    );
}

#[tokio::test]
async fn an_image_is_not_priced_as_text() {
    let model = always(Reply::text("ok"));
    let source = json!({"type": "base64", "media_type": "image/png", "data": "A".repeat(100_000)});
    ask(&model, &chat([user([json!({"type": "image", "source": source})])])).await;
    assert_eq!(last_call(&model).usage.input, 1600);
}
