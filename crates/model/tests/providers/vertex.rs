//! Google's Vertex AI.

use fleet_model::Model;
use fleet_protocol::FailureKind;
use serde_json::{Value, json};

use crate::{
    endpoint, error,
    mock::{BLOCK, Mock, TOKEN, ask, assert_is_hello, events, request},
};

const ON: &str = "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=eu ANTHROPIC_VERTEX_PROJECT_ID=shop ANTHROPIC_API_KEY=not-for-google";
const MODELS: &str = "/v1/projects/shop/locations/eu/publishers/anthropic/models";
const MODEL: &str = "claude-opus-5-6";

fn client(mock: &Mock, more: &str) -> Model {
    let url = &mock.url;
    let variables = format!(
        "{ON} ANTHROPIC_VERTEX_BASE_URL={url}/v1 CLOUDSDK_AUTH_ACCESS_TOKEN={TOKEN} {more}"
    );
    Model::connect(endpoint(&variables).expect("an endpoint")).expect("a client")
}

async fn streaming() -> Mock {
    let framed = |event: Value| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().expect("a type"))
    };
    Mock::answering(200, "text/event-stream", events().map(framed).concat()).await
}

#[test]
fn the_variables_name_the_endpoint() {
    for (region, host) in
        [("global", "aiplatform"), ("eu", "aiplatform.eu.rep"), ("us-east5", "us-east5-aiplatform")]
    {
        let chosen = endpoint(&format!("{ON} CLOUD_ML_REGION={region}")).unwrap();
        assert_eq!(chosen.base_url, format!("https://{host}.googleapis.com/v1"));
        assert!(
            !chosen.is_first_party()
                && chosen.is_credential_variable("GOOGLE_APPLICATION_CREDENTIALS")
        );
    }
    assert!(error(&format!("{ON} CLOUD_ML_REGION=")).starts_with("CLOUD_ML_REGION is not set"));
    assert!(
        error(&format!("{ON} ANTHROPIC_VERTEX_PROJECT_ID="))
            .starts_with("ANTHROPIC_VERTEX_PROJECT_ID")
    );
}

#[tokio::test]
async fn a_call_is_rewritten_and_its_events_are_read() {
    let mock = streaming().await;
    assert_is_hello(&ask(&client(&mock, ""), MODEL).await.unwrap());
    let seen = mock.only_request();
    assert_eq!(seen.path, format!("{MODELS}/{MODEL}:streamRawPredict"));
    assert_eq!(seen.headers["authorization"], format!("Bearer {TOKEN}"));
    assert!(seen.body.get("model").is_none() && seen.text.contains(BLOCK));
    assert_eq!(
        (&seen.body["anthropic_version"], &seen.body["stream"]),
        (&json!("2026-10-21"), &json!(true))
    );

    ask(&client(&mock, "CLAUDE_CODE_SKIP_VERTEX_AUTH=1"), MODEL).await.unwrap();
    assert!(!mock.only_request().headers.contains_key("authorization"));
}

#[tokio::test]
async fn tokens_are_counted() {
    let mock = Mock::json(200, json!({"input_tokens": 12})).await;
    assert_eq!(client(&mock, "").count_tokens(&request(MODEL)).await, Ok(12));
    let seen = mock.only_request();
    assert_eq!(
        (seen.path, &seen.body["model"]),
        (format!("{MODELS}/count-tokens:rawPredict"), &json!(MODEL))
    );
}

#[tokio::test]
async fn error_statuses_are_sorted_and_show_no_secret() {
    for (status, kind, retryable, advice) in [
        (429, FailureKind::ApiError, true, ""),
        (401, FailureKind::Unauthorized, false, "your Google credentials"),
        (404, FailureKind::ApiError, false, "ANTHROPIC_VERTEX_BASE_URL"),
    ] {
        let mock = Mock::json(
            status,
            json!([{"error": {"code": status, "message": format!("Not with {TOKEN}")}}]),
        )
        .await;
        let error = ask(&client(&mock, ""), MODEL).await.unwrap_err();
        assert_eq!(
            (error.status, error.kind, error.retryable, error.maybe_billed),
            (Some(status), kind, retryable, false)
        );
        assert!(error.message.contains("Not with [") && error.message.ends_with(advice), "{error}");
        mock.only_request();
    }
}

#[tokio::test]
async fn a_token_that_cannot_be_used_sends_nothing() {
    let mock = streaming().await;
    let error =
        ask(&client(&mock, "CLOUDSDK_AUTH_ACCESS_TOKEN=dummy\ntoken"), MODEL).await.unwrap_err();
    assert!(!error.retryable && !error.maybe_billed && !error.message.contains("dummy"), "{error}");
    assert!(mock.take_requests().is_empty());
}
