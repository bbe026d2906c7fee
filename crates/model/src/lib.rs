//! The Messages API, through the official client. None of that client's types leave this crate.
//!
//! One call is one attempt. Retries belong to the agent loop, because each attempt needs its own hold.

mod assemble;
mod body;
mod client;
mod endpoint;
mod failure;
mod variables;

use std::time::Duration;

use anthropic::{Client, HeaderMap, header::HeaderValue, streaming::EventStream};
use assemble::Assembler;
pub use endpoint::{AwsKeys, Credential, Endpoint, EndpointError, Provider};
use failure::Failures;
use fleet_protocol::{CallError, Reply, Request};
use serde::Deserialize;
use serde_json::Value;
pub use variables::endpoint_from_variables;

const COUNT_TIMEOUT: Duration = Duration::from_secs(20);
const BEDROCK: &str = "aws.bedrock";

/// A connection pool to the API.
#[derive(Clone)]
pub struct Model {
    client: Client,
    provider: &'static str,
    failures: Failures,
}

impl Model {
    /// Makes a client. Nothing is sent yet.
    pub fn connect(endpoint: Endpoint) -> Result<Self, EndpointError> {
        Ok(Self {
            client: client::build(&endpoint)?,
            provider: endpoint.provider.name(),
            failures: Failures::at(endpoint),
        })
    }

    /// The [name](Provider::name) of its provider.
    pub fn provider(&self) -> &'static str {
        self.provider
    }

    /// Sends a request. Dropping the stream cancels the call, which may be billed all the same.
    pub async fn call(&self, request: &Request, max_tokens: u64) -> Result<ReplyStream, CallError> {
        let call =
            self.client.post::<EventStream<Value>>("/v1/messages").headers(self.headers(request));
        let sent = call.body("application/json", body::encode(request, Some(max_tokens))).await;
        let events = sent.map_err(|error| self.failures.of_call(&error))?;
        let assembler = Assembler::new(events.request_id().map(str::to_owned));
        Ok(ReplyStream { events, assembler, failures: self.failures.clone() })
    }

    /// The API's estimate of a request's input. It is free.
    pub async fn count_tokens(&self, request: &Request) -> Result<u64, CallError> {
        #[derive(Deserialize)]
        struct Count {
            input_tokens: u64,
        }
        let call = self
            .client
            .post::<Count>("/v1/messages/count_tokens")
            .timeout(COUNT_TIMEOUT)
            .headers(self.headers(request));
        let counted = call.body("application/json", body::encode(request, None)).await;
        counted.map(|count| count.input_tokens).map_err(|error| self.failures.of_call(&error))
    }

    fn headers(&self, request: &Request) -> HeaderMap {
        let mut headers = HeaderMap::new();
        // Bedrock can refuse the current version of the API for these.
        if self.provider == BEDROCK && predates_claude_4_7(&request.spec.model.id) {
            headers.insert("anthropic-version", HeaderValue::from_static("bedrock-2023-05-31"));
        }
        headers
    }
}

/// Reads the version in an id such as `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
fn predates_claude_4_7(id: &str) -> bool {
    let Some((_, name)) = id.split_once("claude-") else { return false };
    // A date does not fit in a byte.
    let mut numbers = name.split('-').filter_map(|part| part.parse::<u8>().ok());
    numbers.next().is_some_and(|major| (major, numbers.next().unwrap_or(0)) < (4, 7))
}

/// A reply as it arrives.
pub struct ReplyStream {
    events: EventStream<Value>,
    assembler: Assembler,
    failures: Failures,
}

impl ReplyStream {
    /// The next event as the API sent it, or `None` after the last.
    pub async fn next_event(&mut self) -> Result<Option<Value>, CallError> {
        if self.assembler.is_complete() {
            return Ok(None);
        }
        let event = self
            .events
            .try_next()
            .await
            .map_err(|error| self.failures.of_stream(&error, self.assembler.has_begun()))?;
        if let Some(event) = &event {
            self.assembler.push(event)?;
        }
        Ok(event)
    }

    /// Reads the rest, and returns the whole reply.
    pub async fn finish(mut self) -> Result<Reply, CallError> {
        while self.next_event().await?.is_some() {}
        // Reading to the end of the body returns the connection to the pool. It follows the last event at once.
        let _ = tokio::time::timeout(Duration::from_millis(100), self.events.try_next()).await;
        self.assembler.finish()
    }
}
