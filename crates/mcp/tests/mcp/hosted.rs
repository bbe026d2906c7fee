use std::future::pending;
use std::sync::{Arc, Mutex};

use fleet_mcp::{McpClients, Relay};
use fleet_protocol::{McpServer, ToolStatus};
use futures::FutureExt;
use serde_json::{Value, json};

use crate::fixture::{answer, call, connect, error_of, text_result, until};

/// The methods that the host was sent. Each call that still waits holds a reference to it.
type Seen = Arc<Mutex<Vec<String>>>;

/// A host that never answers a call with `stall`, and answers one with `reply` by that.
async fn start() -> (McpClients, Seen) {
    let seen = Seen::default();
    let record = Arc::downgrade(&seen);
    let relay: Relay = Arc::new(move |server, message| {
        let record = record.upgrade().expect("the test is running");
        record
            .lock()
            .expect("a lock")
            .push(format!("{server} {}", message["method"].as_str().expect("text")));
        async move {
            let (_held, arguments) = (record, &message["params"]["arguments"]);
            match (&message["id"], &arguments["reply"]) {
                _ if arguments["stall"] == true => pending().await,
                (Value::Null, _) => Err("no such notification".into()),
                (_, Value::Null) => Ok(answer(&message)),
                (_, Value::String(error)) => Err(error.clone()),
                (_, reply) => Ok(reply.clone()),
            }
        }
        .boxed()
    });
    (connect(McpServer::Hosted, "/".as_ref(), Some(relay)).await, seen)
}

#[tokio::test(start_paused = true)]
async fn a_stalled_call_holds_up_no_other_and_is_cancelled_at_its_timeout() {
    let (clients, seen) = start().await;
    let quick = async {
        let output = call(&clients, "echo", text_result("hi")).await;
        assert_eq!((output.text.as_str(), Arc::strong_count(&seen)), ("hi", 2));
    };
    let (stalled, ()) = tokio::join!(call(&clients, "echo", json!({ "stall": true })), quick);
    assert!(stalled.status == ToolStatus::Failed && stalled.text.contains("no answer in 600 s"));
    until(async || Arc::strong_count(&seen) == 1).await;
    let methods = [
        "initialize",
        "notifications/initialized",
        "tools/list",
        "tools/call",
        "tools/call",
        "notifications/cancelled",
    ];
    assert_eq!(*seen.lock().expect("a lock"), methods.map(|method| format!("s {method}")));
}

#[tokio::test]
async fn a_bad_reply_fails_its_call_only() {
    let (clients, _seen) = start().await;
    for (reply, cause) in [
        (json!("the host has gone"), "the host has gone"),
        (
            json!({ "error": { "code": -32602, "message": "no such row" } }),
            "no such row (code -32602)",
        ),
        (json!([]), "not a JSON-RPC result or error"),
        (json!({ "error": 1 }), "not a JSON-RPC result or error"),
    ] {
        let output = call(&clients, "echo", json!({ "reply": reply })).await;
        assert!(
            output.status == ToolStatus::Failed && output.text.ends_with(cause),
            "{}",
            output.text
        );
    }
    assert_eq!(call(&clients, "echo", json!([])).await.status, ToolStatus::Failed);
    assert_eq!(call(&clients, "echo", text_result("hi")).await.text, "hi");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_starts_costs_no_other() {
    let relay: Relay = Arc::new(|server, message| {
        async move { if server == "silent" { pending().await } else { Ok(answer(&message)) } }
            .boxed()
    });
    let servers =
        ["silent", "well", &"z".repeat(49)].map(|name| (name.to_owned(), McpServer::Hosted)).into();
    let clients =
        McpClients::connect(&servers, "/".as_ref(), &Default::default(), Some(relay)).await;
    let statuses = clients.statuses();
    assert_eq!(statuses[0].error.as_deref(), Some("it did not start within 30 s"));
    assert_eq!(
        (&statuses[1].error, &statuses[1].tools),
        (&None, &vec!["mcp__well__echo".to_owned()])
    );
    assert_eq!(statuses[2].error.as_deref(), Some("its name must have from 1 to 48 characters"));
}

#[tokio::test]
async fn a_hosted_server_needs_a_host() {
    assert!(
        error_of(&connect(McpServer::Hosted, "/".as_ref(), None).await).contains("host program")
    );
}

#[tokio::test]
async fn a_server_that_rules_could_not_tell_from_its_tools_is_refused() {
    let relay: Relay = Arc::new(|_, message| async move { Ok(answer(&message)) }.boxed());
    let servers =
        ["a__b", "a_", "a. b", "a.b"].map(|name| (name.to_owned(), McpServer::Hosted)).into();
    let clients =
        McpClients::connect(&servers, "/".as_ref(), &Default::default(), Some(relay)).await;
    for status in clients.statuses() {
        let refused = status.error.is_some_and(|error| error.contains("permission rules"));
        assert_eq!(refused, status.name != "a.b", "{}", status.name);
    }
    assert_eq!(
        Vec::from_iter(clients.tools().iter().map(|tool| tool.spec().name)),
        ["mcp__a_b__echo"]
    );
}
