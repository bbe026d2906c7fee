//! The Messages API, through the official client. None of that client's types leave this crate.
//!
//! One call is one attempt. Retries belong to the agent loop, because each attempt needs its own hold.

mod assemble;
mod body;
mod failure;

use std::time::Duration;

use anthropic::{Client, streaming::EventStream};
use assemble::Assembler;
use failure::Failures;
use fleet_protocol::{CallError, Reply, Request};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

const COUNT_TIMEOUT: Duration = Duration::from_secs(20);

/// Where the API is, and how to get in.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The key. It is sent to `base_url` and nowhere else.
    pub api_key: SecretString,
    /// Any server that speaks the Messages API.
    pub base_url: String,
    /// How long a call may go without a byte before it counts as lost.
    pub idle_timeout: Duration,
}

impl Endpoint {
    /// Anthropic's own API.
    pub fn anthropic(api_key: impl Into<SecretString>) -> Self {
        Self {
            api_key: api_key.into(),
            base_url: "https://api.anthropic.com".to_owned(),
            idle_timeout: Duration::from_secs(300),
        }
    }
}

/// An endpoint that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    /// The address is bad, or TLS is.
    #[error("cannot use ANTHROPIC_BASE_URL: {0}")]
    Http(#[from] fleet_http::HttpError),
    /// The client refused the key or the address.
    #[error("check ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL: {0}")]
    Refused(String),
}

/// A connection pool to the API.
#[derive(Clone)]
pub struct Model {
    client: Client,
    failures: Failures,
}

impl Model {
    /// Makes a client. Nothing is sent yet.
    pub fn connect(endpoint: Endpoint) -> Result<Self, EndpointError> {
        let client = Client::builder()
            .http_client(fleet_http::client_for(&endpoint.base_url)?)
            .base_url(endpoint.base_url)
            .api_key(endpoint.api_key.expose_secret())
            .max_retries(0)
            .max_redirects(0)
            .timeout(endpoint.idle_timeout)
            .read_timeout(endpoint.idle_timeout)
            .build()
            .map_err(|error| EndpointError::Refused(error.to_string()))?;
        Ok(Self { client, failures: Failures::hiding(endpoint.api_key) })
    }

    /// Sends a request. Dropping the stream cancels the call, which may be billed all the same.
    pub async fn call(&self, request: &Request, max_tokens: u64) -> Result<ReplyStream, CallError> {
        let call = self.client.post::<EventStream<Value>>("/v1/messages");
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
        let call = self.client.post::<Count>("/v1/messages/count_tokens").timeout(COUNT_TIMEOUT);
        let counted = call.body("application/json", body::encode(request, None)).await;
        counted.map(|count| count.input_tokens).map_err(|error| self.failures.of_call(&error))
    }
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
