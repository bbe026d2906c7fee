//! Requests to a server that has started.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorCode, JsonObject, ListToolsRequest,
    PaginatedRequestParams,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, ServiceError};
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::diagnosis::{self, CLOSED, Diagnosis};
use crate::limits::{CALL_TIMEOUT, CLOSE_TIMEOUT, MAX_MESSAGE_BYTES, MAX_TOOL_PAGES, MAX_TOOLS};

/// How many cancellations may wait to be sent. Past that the server is not told, and its answer is ignored.
const CANCELLATION_QUEUE: usize = 1_024;
/// The time that a server's last answer, or the news of its exit, gets to catch up with the other.
const LAST_WORDS: Duration = Duration::from_secs(1);

type Request = RequestHandle<RoleClient>;

/// What a server's tools share. It does not keep the server alive.
pub(crate) struct Link {
    peer: Peer<RoleClient>,
    diagnosis: Arc<Diagnosis>,
    has_process: bool,
    cancellations: mpsc::Sender<Request>,
}

/// Cancels a request that is dropped before its answer.
struct InFlight<'a>(Option<Request>, &'a mpsc::Sender<Request>);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.0.take() {
            let _ = self.1.try_send(request);
        }
    }
}

impl Link {
    /// The link, and the work of sending its cancellations, which the caller must keep running.
    pub(crate) fn new(
        peer: Peer<RoleClient>,
        diagnosis: Arc<Diagnosis>,
        has_process: bool,
    ) -> (Self, impl Future<Output = ()>) {
        let (cancellations, mut dropped) = mpsc::channel::<Request>(CANCELLATION_QUEUE);
        let cancel_dropped = async move {
            while let Some(request) = dropped.recv().await {
                let _ = timeout(CLOSE_TIMEOUT, request.cancel(None)).await;
            }
        };
        (Self { peer, diagnosis, has_process, cancellations }, cancel_dropped)
    }

    /// Why the server can take no more calls, if that is so.
    pub(crate) fn failure(&self) -> Option<String> {
        let is_gone = self.peer.is_transport_closed() || self.diagnosis.ended.is_cancelled();
        is_gone.then(|| self.diagnosis.explain(CLOSED))
    }

    /// Every tool, as JSON, so that one that is malformed does not cost the others.
    pub(crate) async fn list_tools(&self) -> Result<Vec<Value>, String> {
        let (mut tools, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_TOOL_PAGES {
            let request =
                ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let mut page = match self.request(request.into()).await {
                Ok(page) => page,
                // A server may offer only prompts or resources.
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    return Ok(tools);
                }
                Err(error) => {
                    return Err(format!(
                        "cannot list its tools: {}",
                        diagnosis::of_request(&error)
                    ));
                }
            };
            let listed = page.get_mut("tools").and_then(Value::as_array_mut);
            tools.append(listed.ok_or("its answer to tools/list has no list of tools")?);
            if tools.len() > MAX_TOOLS {
                return Err(format!("it has more than {MAX_TOOLS} tools"));
            }
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(format!("its list of tools has more than {MAX_TOOL_PAGES} pages"))
    }

    /// A tool's result, or the cause of there being none.
    pub(crate) async fn call(&self, tool: &str, arguments: JsonObject) -> Result<Value, String> {
        let request = CallToolRequest::new(
            CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments),
        );
        match timeout(CALL_TIMEOUT, self.request(request.into())).await {
            Ok(Ok(result)) => Ok(result),
            // Over HTTP each answer has a stream of its own, and rmcp does not say why one ended.
            Ok(Err(ServiceError::TransportClosed))
                if !self.has_process && self.failure().is_none() =>
            {
                Err(format!("its answer broke off, or was over {MAX_MESSAGE_BYTES} bytes"))
            }
            Ok(Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_)))) => {
                if self.has_process {
                    let _ = timeout(LAST_WORDS, self.diagnosis.ended.cancelled()).await;
                }
                Err(self.diagnosis.explain(&diagnosis::of_request(&error)))
            }
            Ok(Err(error)) => Err(self.diagnosis.clean(&diagnosis::of_request(&error))),
            Err(_) => Err(format!(
                "it gave no answer in {} s, so the call was cancelled; it may have had effects",
                CALL_TIMEOUT.as_secs()
            )),
        }
    }

    async fn request(&self, request: ClientRequest) -> Result<Value, ServiceError> {
        let sent =
            self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let mut in_flight = InFlight(None, &self.cancellations);
        // The pipe of a dead server stays open if a process that was not found holds it.
        let died = async {
            self.diagnosis.ended.cancelled().await;
            sleep(LAST_WORDS).await;
        };
        let answer = tokio::select! {
            answer = &mut in_flight.0.insert(sent).rx => answer.ok(),
            () = died => None,
        };
        in_flight.0 = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed)).map(|result| json!(result))
    }
}
