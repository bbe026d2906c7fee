//! A server that gives one answer to everything, and keeps the requests.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
};
use fleet_model::Model;
use fleet_protocol::{AgentSpec, Block, CallError, Message, ModelChoice, Reply, Request, Role};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub(crate) const TOKEN: &str = "dummy-bearer-token";

/// Written as no encoder would, to show that blocks are passed on as bytes.
pub(crate) const BLOCK: &str = r#"{"text": "caf\u00e9",  "type":"text"}"#;

pub(crate) struct Seen {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
    pub(crate) body: Value,
}

pub(crate) struct Mock {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _server: AbortOnDropHandle<()>,
}

impl Mock {
    pub(crate) async fn answering(
        status: u16,
        media_type: &'static str,
        answer: impl Into<Bytes>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let (log, answer) = (seen.clone(), answer.into());
        let router =
            Router::new().fallback(async move |uri: Uri, headers: HeaderMap, text: String| {
                let body = serde_json::from_str(&text).unwrap_or_default();
                log.lock().expect("no panic").push(Seen {
                    path: uri.to_string(),
                    headers,
                    text,
                    body,
                });
                let status = StatusCode::from_u16(status).expect("a status");
                (status, [("content-type", media_type), ("location", "/moved")], answer)
            });
        let serve = async { axum::serve(listener, router).await.expect("it serves") };
        let server = AbortOnDropHandle::new(tokio::runtime::Handle::current().spawn(serve));
        Self { url, seen, _server: server }
    }

    pub(crate) async fn json(status: u16, answer: Value) -> Self {
        Self::answering(status, "application/json", answer.to_string()).await
    }

    pub(crate) fn take_requests(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().expect("no panic"))
    }

    /// Fails after a retry or a followed redirect.
    pub(crate) fn only_request(&self) -> Seen {
        let mut seen = self.take_requests();
        assert_eq!(seen.len(), 1);
        seen.remove(0)
    }
}

pub(crate) fn request(model: &str) -> Request {
    let model = ModelChoice { id: model.to_owned(), ..ModelChoice::default() };
    let odd = serde_json::from_str(BLOCK).expect("a block");
    let content = vec![Block::text("Hi"), odd, Block::text("Well?")];
    Request {
        spec: AgentSpec { model, ..AgentSpec::default() }.into(),
        messages: vec![Message { role: Role::User, content }.into()],
    }
}

pub(crate) async fn ask(client: &Model, model: &str) -> Result<Reply, CallError> {
    client.call(&request(model), 100).await?.finish().await
}

/// A whole reply that says "Hello".
pub(crate) fn events() -> [Value; 6] {
    let usage = json!({"input_tokens": 7, "output_tokens": 1});
    [
        json!({"type": "message_start", "message": {"id": "msg_1", "model": "m", "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}}),
        json!({"type": "message_stop"}),
    ]
}

pub(crate) fn assert_is_hello(reply: &Reply) {
    assert_eq!(reply.content, [Block::text("Hello")]);
    assert!(reply.usage.is_some());
}
