//! A server inside the host program, reached through a relay.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use futures::future::BoxFuture;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::diagnosis::too_large;
use crate::limits::{CLOSE_TIMEOUT, MAX_MESSAGE_BYTES};

/// Passes one JSON-RPC message to the named server in the host program, and returns its reply.
///
/// Calls may overlap. The reply to a notification is ignored. The future is dropped if its call is cancelled.
pub type Relay =
    Arc<dyn Fn(String, Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

const REPLY_QUEUE: usize = 16;

pub(crate) struct Hosted {
    server: String,
    relay: Relay,
    replies: (mpsc::Sender<ServerJsonRpcMessage>, mpsc::Receiver<ServerJsonRpcMessage>),
    /// For each request that the host still has, by id, what abandons it.
    waiting: HashMap<String, CancellationToken>,
    closing: CancellationToken,
}

impl Hosted {
    /// Everything that waits for the host is dropped once `closing` is cancelled.
    pub(crate) fn new(server: &str, relay: Relay, closing: CancellationToken) -> Self {
        let replies = mpsc::channel(REPLY_QUEUE);
        Self { server: server.to_owned(), relay, replies, waiting: HashMap::new(), closing }
    }
}

impl Transport<RoleClient> for Hosted {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let message = json!(message);
        let id = message.get("id").cloned();
        let abandoned = self.closing.child_token();
        self.waiting.retain(|_, token| !token.is_cancelled());
        if let Some(id) = &id {
            self.waiting.insert(id.to_string(), abandoned.clone());
        } else if message["method"] == "notifications/cancelled"
            && let Some(request) = self.waiting.get(&message["params"]["requestId"].to_string())
        {
            request.cancel();
        }
        // Called here and not in the future, so that the host gets messages in order.
        let reply = (self.relay)(self.server.clone(), message);
        let replies = self.replies.0.clone();
        let exchange = async move {
            let Some(id) = id else {
                let _ = tokio::time::timeout(CLOSE_TIMEOUT, reply).await;
                return Ok(());
            };
            let reply =
                reply.await.and_then(|reply| response_to(id, reply)).map_err(io::Error::other)?;
            replies.send(reply).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        };
        async move {
            let _done = abandoned.drop_guard_ref();
            let outcome = abandoned.run_until_cancelled(exchange).await;
            outcome.unwrap_or_else(|| Err(io::Error::other("the call was cancelled")))
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.replies.1.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The relay has paired the reply with its request, so the id that it carries does not matter.
fn response_to(id: Value, mut reply: Value) -> Result<ServerJsonRpcMessage, String> {
    if reply.to_string().len() > MAX_MESSAGE_BYTES {
        return Err(too_large());
    }
    let malformed = || "the host's reply is not a JSON-RPC result or error".to_owned();
    let kind = ["error", "result"]
        .into_iter()
        .find(|kind| !reply[kind].is_null())
        .ok_or_else(malformed)?;
    serde_json::from_value(json!({ "jsonrpc": "2.0", "id": id, kind: reply[kind].take() }))
        .map_err(|_| malformed())
}
