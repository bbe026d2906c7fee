//! Amazon Bedrock.

use base64::{Engine, engine::general_purpose::STANDARD};
use fleet_model::Model;
use fleet_protocol::FailureKind;
use serde_json::{Value, json};

use crate::{
    endpoint, error,
    mock::{BLOCK, Mock, TOKEN, ask, assert_is_hello, events, request},
};

const ON: &str = "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1 ANTHROPIC_API_KEY=not-for-aws";
const KEYS: &str = "AWS_ACCESS_KEY_ID=DUMMYKEYID000 AWS_SECRET_ACCESS_KEY=dummy-aws-secret AWS_SESSION_TOKEN=dummy-session";
const MODEL: &str = "global.anthropic.claude-opus-5-6";

fn client(mock: &Mock, credentials: &str) -> Model {
    let variables = format!("{ON} ANTHROPIC_BEDROCK_BASE_URL={} {credentials}", mock.url);
    Model::connect(endpoint(&variables).expect("an endpoint")).expect("a client")
}

fn bearer() -> String {
    format!("AWS_BEARER_TOKEN_BEDROCK={TOKEN}")
}

/// One message of AWS's binary event stream.
fn frame(headers: [(&str, &str); 2], payload: &Value) -> Vec<u8> {
    let mut head = Vec::new();
    for (name, value) in headers {
        head.push(name.len() as u8);
        head.extend(name.bytes().chain([7, 0, value.len() as u8]).chain(value.bytes()));
    }
    let payload = payload.to_string();
    let lengths = [16 + head.len() + payload.len(), head.len()];
    let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(head.into_iter().chain(payload.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

fn chunk(event: Value) -> Vec<u8> {
    let payload = json!({"bytes": STANDARD.encode(event.to_string())});
    frame([(":message-type", "event"), (":event-type", "chunk")], &payload)
}

async fn streaming(frames: &[Vec<u8>]) -> Mock {
    Mock::answering(200, "application/vnd.amazon.eventstream", frames.concat()).await
}

#[test]
fn the_variables_name_the_endpoint() {
    let chosen = endpoint(&format!("{ON} ANTHROPIC_BASE_URL=http://other {KEYS}")).unwrap();
    assert_eq!(chosen.base_url, "https://bedrock-runtime.eu-west-1.amazonaws.com");
    assert!(!chosen.is_first_party() && !format!("{chosen:?}").contains("dummy"));
    assert!(
        chosen.is_credential_variable("AWS_SESSION_TOKEN")
            && !chosen.is_credential_variable("AWS_REGION")
    );

    assert!(error("CLAUDE_CODE_USE_BEDROCK=1").starts_with("AWS_REGION is not set"));
    assert!(error(&format!("{ON} AWS_REGION=a.example/")).starts_with("AWS_REGION must be"));
    assert!(error(&format!("{ON} AWS_ACCESS_KEY_ID=half")).contains("together"));
}

#[tokio::test]
async fn a_call_is_rewritten_and_its_frames_are_read() {
    let mock = streaming(&events().map(chunk)).await;
    assert_is_hello(&ask(&client(&mock, &bearer()), MODEL).await.unwrap());
    let seen = mock.only_request();
    assert_eq!(seen.path, format!("/model/{MODEL}/invoke-with-response-stream"));
    assert_eq!(seen.headers["authorization"], format!("Bearer {TOKEN}"));
    assert!(seen.body.get("model").is_none() && seen.body.get("stream").is_none());
    assert_eq!(
        (&seen.body["anthropic_version"], &seen.body["max_tokens"]),
        (&json!("2026-10-21"), &json!(100))
    );
    assert!(seen.text.contains(BLOCK));
}

#[tokio::test]
async fn older_models_get_the_older_version() {
    let mock = streaming(&events().map(chunk)).await;
    let client = client(&mock, &bearer());
    for (model, version) in [
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock-2023-05-31"),
        ("anthropic.claude-sonnet-4-20250514-v1:0", "bedrock-2023-05-31"),
        ("us.anthropic.claude-opus-4-7", "2026-10-21"),
        ("arn:aws:bedrock:eu-west-1:1:application-inference-profile/a-3", "2026-10-21"),
    ] {
        ask(&client, model).await.unwrap();
        let seen = mock.only_request();
        assert_eq!(seen.body["anthropic_version"], version, "{model}");
        assert_eq!(seen.path.matches('/').count(), 3, "{}", seen.path);
    }
}

#[tokio::test]
async fn keys_sign_the_call_unless_a_gateway_does() {
    let mock = streaming(&events().map(chunk)).await;
    ask(&client(&mock, KEYS), MODEL).await.unwrap();
    let headers = mock.only_request().headers;
    let signature = headers["authorization"].to_str().unwrap();
    assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=DUMMYKEYID000/"), "{signature}");
    assert!(signature.contains("/eu-west-1/bedrock/aws4_request"), "{signature}");
    assert_eq!(headers["x-amz-security-token"], "dummy-session");

    ask(&client(&mock, &format!("{KEYS} CLAUDE_CODE_SKIP_BEDROCK_AUTH=1")), MODEL).await.unwrap();
    assert!(!mock.only_request().headers.contains_key("authorization"));
}

#[tokio::test]
async fn tokens_are_counted() {
    let mock = Mock::json(200, json!({"inputTokens": 12})).await;
    assert_eq!(client(&mock, &bearer()).count_tokens(&request(MODEL)).await, Ok(12));
    assert_eq!(mock.only_request().path, format!("/model/{MODEL}/count-tokens"));
}

#[tokio::test]
async fn error_statuses_are_sorted_and_show_no_secret() {
    for (status, said, kind, retryable) in [
        (429, "Too many requests", FailureKind::ApiError, true),
        (403, "Bad signature", FailureKind::ApiError, false),
        (400, "Input is too long for requested model", FailureKind::PromptTooLong, false),
        (307, "Moved", FailureKind::ApiError, false),
    ] {
        let mock = Mock::json(
            status,
            json!({"message": format!("{said} dummy-session dummy-aws-secret")}),
        )
        .await;
        let error = ask(&client(&mock, KEYS), MODEL).await.unwrap_err();
        assert_eq!(
            (error.status, error.kind, error.retryable, error.maybe_billed),
            (Some(status), kind, retryable, false),
            "{error}"
        );
        assert!(error.message.contains(said) && !error.message.contains("dummy"), "{error}");
        mock.only_request();
    }
}

#[tokio::test]
async fn a_stream_that_fails_may_be_tried_again() {
    let [start, next, ..] = events().map(chunk);
    let throttled = frame(
        [(":message-type", "exception"), (":exception-type", "throttlingException")],
        &json!({"message": "Slow down"}),
    );
    let cut = next[..20].to_vec();
    for (frames, maybe_billed) in [
        (vec![throttled.clone()], false),
        (vec![start.clone(), throttled], true),
        (vec![start, cut], true),
    ] {
        let mock = streaming(&frames).await;
        let error = ask(&client(&mock, &bearer()), MODEL).await.unwrap_err();
        assert_eq!((error.retryable, error.maybe_billed), (true, maybe_billed), "{error}");
    }
}

#[tokio::test]
async fn a_credential_that_cannot_sign_sends_nothing() {
    let mock = streaming(&[]).await;
    let broken = format!("{KEYS} AWS_SESSION_TOKEN=dummy\nsession");
    let error = ask(&client(&mock, &broken), MODEL).await.unwrap_err();
    assert!(!error.retryable && !error.maybe_billed && !error.message.contains("dummy"), "{error}");
    assert!(mock.take_requests().is_empty());
}
