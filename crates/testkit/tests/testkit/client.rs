//! A small client, and builders for requests.

use std::sync::LazyLock;

use fleet_testkit::{API_KEY, Call, Ending, Reply, ScriptedModel};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

pub(crate) const OPUS: &str = "claude-opus-5-6";

/// It keeps no idle connections, as they would belong to another test's runtime.
#[expect(
    deprecated,
    reason = "ring is the provider that the workspace builds, and these tests use no TLS"
)]
pub(crate) static HTTP: LazyLock<Client> = LazyLock::new(|| {
    rustls::crypto::ring::default_provider().install_default().unwrap();
    Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap()
});

pub(crate) fn always(reply: Reply) -> ScriptedModel {
    ScriptedModel::start(move |_| reply.clone())
}

pub(crate) fn post(model: &ScriptedModel, path: &str, body: &Value) -> RequestBuilder {
    let request = HTTP
        .post(model.url() + path)
        .bearer_auth(API_KEY)
        .header("anthropic-version", "2026-10-21");
    request.body(body.to_string())
}

pub(crate) async fn read(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
}

pub(crate) async fn send(model: &ScriptedModel, body: &Value) -> (u16, Value) {
    read(post(model, "/v1/messages", body)).await
}

/// Sends a request that must succeed.
pub(crate) async fn ask(model: &ScriptedModel, body: &Value) -> Value {
    let (status, message) = send(model, body).await;
    assert_eq!(status, 200, "{message}");
    message
}

/// Sends a request that must earn a 400 whose message holds `cause`.
pub(crate) async fn assert_rejected(model: &ScriptedModel, body: &Value, cause: &str) {
    let (status, reply) = send(model, body).await;
    assert_eq!(
        (status, &reply["error"]["type"]),
        (400, &json!("invalid_request_error")),
        "expected: {cause}"
    );
    let message = reply["error"]["message"].as_str().unwrap();
    assert!(message.contains(cause), "`{message}` does not mention `{cause}`");
    assert_eq!(model.rejections().last().unwrap(), message);
}

pub(crate) async fn open_stream(model: &ScriptedModel, body: &Value) -> Response {
    post(model, "/v1/messages", &with(body.clone(), json!({"stream": true}))).send().await.unwrap()
}

pub(crate) async fn stream(model: &ScriptedModel, body: &Value) -> Vec<Value> {
    events(&open_stream(model, body).await.text().await.unwrap())
}

pub(crate) fn events(text: &str) -> Vec<Value> {
    let parse = |frame: &str| {
        let (name, data) = frame.strip_prefix("event: ").unwrap().split_once("\ndata: ").unwrap();
        let data: Value = serde_json::from_str(data).unwrap();
        assert_eq!(data["type"], name);
        data
    };
    text.split_terminator("\n\n").map(parse).collect()
}

/// One field of each delta that has it.
pub(crate) fn deltas<'a>(events: &'a [Value], field: &str) -> Vec<&'a str> {
    events.iter().filter_map(|event| event["delta"][field].as_str()).collect()
}

pub(crate) fn last_call(model: &ScriptedModel) -> Call {
    model.calls().pop().unwrap()
}

pub(crate) fn endings(model: &ScriptedModel) -> Vec<Ending> {
    model.calls().iter().map(|call| call.ending).collect()
}

/// A request of one input token.
pub(crate) fn hello() -> Value {
    chat([user("hi")])
}

pub(crate) fn chat(messages: impl IntoIterator<Item = Value>) -> Value {
    json!({"model": OPUS, "max_tokens": 2000, "messages": Vec::from_iter(messages)})
}

pub(crate) fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

pub(crate) fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

pub(crate) fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

pub(crate) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub(crate) fn text_of(tokens: usize) -> Value {
    text(&"word".repeat(tokens))
}

pub(crate) fn marked(block: Value, ttl: &str) -> Value {
    with(block, json!({"cache_control": {"type": "ephemeral", "ttl": ttl}}))
}

pub(crate) fn tool(name: &str) -> Value {
    json!({"name": name, "input_schema": {"type": "object"}})
}

pub(crate) fn tool_use(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Read", "input": {}})
}

pub(crate) fn tool_result(id: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": "done"})
}
