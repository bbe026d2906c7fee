//! Errors, broken streams, waiting and stopping.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fleet_testkit::{Ending, Gate, Reply, ScriptedModel};
use futures::future::join_all;
use serde_json::json;

use crate::client::*;

/// The price of `hello()` answered by `long_reply()`.
const WHOLE_COST: u64 = 4000 + 100 * 20_000;

fn long_reply() -> Reply {
    Reply::text("Well,").output_tokens(100)
}

#[tokio::test]
async fn an_error_status_is_free() {
    let error = Reply::error(429, "rate_limit_error")
        .message("slow down")
        .error_code("ramp_limit_exceeded");
    let model = always(error.header("retry-after", "7"));
    let response = open_stream(&model, &hello()).await;
    assert_eq!(
        (response.status().as_u16(), response.headers()["retry-after"].to_str().unwrap()),
        (429, "7")
    );
    assert_eq!(
        send(&model, &hello()).await.1["error"],
        json!({"type": "rate_limit_error", "message": "slow down", "details": {"error_code": "ramp_limit_exceeded"}})
    );
    assert_eq!(
        (endings(&model), model.bill(), model.rejections()),
        (vec![Ending::Failed(429); 2], 0, vec![])
    );
}

#[tokio::test]
async fn a_cut_reply_is_billed_whole() {
    let model = always(long_reply().cut());
    let mut response = open_stream(&model, &hello()).await;
    let mut received = String::new();
    while let Ok(chunk) = response.chunk().await {
        received += str::from_utf8(&chunk.expect("the body should not end cleanly")).unwrap();
    }
    assert!(received.contains("text_delta") && !received.contains("message_delta"), "{received}");

    let unstreamed = post(&model, "/v1/messages", &hello()).send().await.unwrap();
    assert!(unstreamed.bytes().await.is_err());
    assert_eq!((endings(&model), model.bill()), (vec![Ending::Cut; 2], 2 * WHOLE_COST));
}

#[tokio::test]
async fn an_error_event_follows_a_200() {
    let model = always(long_reply().stream_error("overloaded_error"));
    let events = stream(&model, &hello()).await;
    assert_eq!(
        [&events[0]["type"], &events[1]["error"]["type"]],
        ["message_start", "overloaded_error"]
    );
    assert_eq!(events.len(), 2);

    assert_eq!(send(&model, &hello()).await.0, 529);
    assert_eq!(
        (endings(&model), model.bill()),
        (vec![Ending::Cut, Ending::Failed(529)], WHOLE_COST)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_leaves_is_billed_whole() {
    let hour = Duration::from_secs(3600);
    for reply in
        [long_reply().stall(), long_reply().lasting(hour), long_reply().held_by(&Gate::default())]
    {
        let model = always(reply);
        let mut response = open_stream(&model, &hello()).await;
        assert!(response.chunk().await.unwrap().unwrap().starts_with(b"event: message_start"));
        assert_eq!(endings(&model), [Ending::Open]);

        drop(response);
        model.wait_until("the client has left", |calls| calls[0].ending == Ending::Disconnected);
        assert_eq!(model.bill(), WHOLE_COST);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_may_leave_before_the_response_begins() {
    let model = always(long_reply().delay(Duration::from_secs(3600)));
    let mut client = tokio::task::JoinSet::new();
    client.spawn(post(&model, "/v1/messages", &hello()).send());
    model.wait_until("the call arrives", |calls| calls.len() == 1);

    client.shutdown().await;
    model.wait_until("the client has left", |calls| calls[0].ending == Ending::Disconnected);
    assert_eq!(model.bill(), WHOLE_COST);
}

#[tokio::test]
async fn a_gate_holds_many_streams_at_once() {
    // Both ends of every stream must fit the common limit of 1,024 open files.
    const STREAMS: usize = 300;
    let (gate, body) = (Gate::default(), hello());
    let model = always(long_reply().held_by(&gate).lasting(Duration::from_millis(10)));
    let responses = join_all((0..STREAMS).map(|_| open_stream(&model, &body))).await;
    assert_eq!(endings(&model), [Ending::Open; STREAMS]);

    gate.open();
    for text in join_all(responses.into_iter().map(reqwest::Response::text)).await {
        assert_eq!(deltas(&events(&text.unwrap()), "stop_reason"), ["end_turn"]);
    }
    ask(&model, &body).await;
    assert_eq!(
        (endings(&model), model.most_overlapping()),
        (vec![Ending::Whole; STREAMS + 1], STREAMS)
    );
}

#[tokio::test]
async fn dropping_the_model_closes_its_streams() {
    let model = always(long_reply().stall());
    let response = open_stream(&model, &hello()).await;
    drop(model);
    assert!(response.text().await.is_err());
}

#[tokio::test]
async fn a_panic_in_the_script_fails_the_test() {
    let model = ScriptedModel::start(|_| panic!("unexpected request"));
    assert_eq!(send(&model, &hello()).await.0, 500);
    let panic = catch_unwind(AssertUnwindSafe(|| drop(model))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"unexpected request"));
}
