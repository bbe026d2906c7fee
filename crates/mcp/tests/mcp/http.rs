use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use fleet_mcp::McpClients;
use fleet_protocol::{McpServer, ToolStatus};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::fixture::{answer, call, connect, error_of, text_result};

const TOKEN: &str = "Bearer secret-one";

struct Mock {
    address: String,
    session_ended: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

/// Answers calls as events and all else as JSON. A call with `cut` gets a stream that ends with no answer.
async fn respond(headers: HeaderMap, body: String) -> Response {
    let message: Value = serde_json::from_str(&body).expect("JSON");
    if headers["authorization"] != TOKEN {
        return (StatusCode::UNAUTHORIZED, format!("unknown: {:?}", headers["authorization"]))
            .into_response();
    }
    let (kind, body) = match (message["method"].as_str(), &message["params"]["arguments"]["cut"]) {
        _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        (_, Value::String(start)) => ("text/event-stream", start.clone()),
        (Some("tools/call"), _) => ("text/event-stream", format!("data: {}\n\n", answer(&message))),
        _ => ("application/json", answer(&message).to_string()),
    };
    ([("content-type", kind), ("mcp-session-id", "one")], body).into_response()
}

impl Mock {
    async fn start() -> Self {
        let session_ended = Arc::<AtomicBool>::default();
        let end = async |State(ended): State<Arc<AtomicBool>>| ended.store(true, Ordering::SeqCst);
        let routes = Router::new()
            .route("/mcp", post(respond).delete(end).get(StatusCode::SERVICE_UNAVAILABLE))
            .route("/moved", post(async || Redirect::temporary("/mcp")))
            .with_state(session_ended.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let address = format!("http://{}", listener.local_addr().expect("its address"));
        let serve = async { axum::serve(listener, routes).await.expect("it serves") };
        Self {
            address,
            session_ended,
            _task: AbortOnDropHandle::new(tokio::runtime::Handle::current().spawn(serve)),
        }
    }
}

async fn reach(url: String, token: &str) -> McpClients {
    let headers = [("Authorization".into(), token.into())].into();
    connect(McpServer::Http { url, headers }, "/".as_ref(), None).await
}

#[tokio::test]
async fn calls_carry_the_headers_and_closing_ends_the_session() {
    let mock = Mock::start().await;
    let clients = reach(format!("{}/mcp", mock.address), TOKEN).await;
    assert_eq!(call(&clients, "echo", text_result("hi")).await.text, "hi");
    clients.close().await;
    assert!(mock.session_ended.load(Ordering::SeqCst));
}

#[tokio::test]
async fn a_stream_that_is_cut_fails_its_call_only() {
    let mock = Mock::start().await;
    let clients = reach(format!("{}/mcp", mock.address), TOKEN).await;
    for start in [": nothing\n\n", "id: 1\nretry: 1\ndata:\n\n"] {
        let output = call(&clients, "echo", json!({ "cut": start })).await;
        assert!(
            output.status == ToolStatus::Failed && output.text.contains("broke off"),
            "{}",
            output.text
        );
    }
    assert_eq!(call(&clients, "echo", text_result("hi")).await.text, "hi");
}

#[tokio::test]
async fn a_failure_names_its_cause_and_no_secret() {
    let mock = Mock::start().await;
    for (url, token, cause) in [
        (format!("{}/mcp?key=secret-two", mock.address), "Bearer secret-wrong", "401"),
        (format!("{}/moved", mock.address), TOKEN, "307"),
        (format!("{}/mcp", mock.address), "secret\r\nX: y", "line break"),
        ("secret-three".into(), TOKEN, "must be a URL"),
    ] {
        let error = error_of(&reach(url, token).await);
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_a_status() {
    // Bound but not listening, so the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().expect("a socket");
    socket.bind(([127, 0, 0, 1], 0).into()).expect("a port");
    let url = format!("http://{}/mcp?key=secret-two", socket.local_addr().expect("its address"));
    let error = error_of(&reach(url, TOKEN).await);
    assert!(error.starts_with("Connection refused"), "{error}");
}
