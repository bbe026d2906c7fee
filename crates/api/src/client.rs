//! The client. Every request that it repeats is one that the server takes only once.

use std::{fmt, time::Duration};

use bytes::Bytes;
use fleet_protocol::Trace;
use futures::{StreamExt, stream::BoxStream};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use sse_stream::{Sse, SseStream};
use tokio::time::Instant;
use uuid::Uuid;

use crate::Failure;

/// Longer than a fleet takes to elect another coordinator.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Longer than a server thinks about any request, and than its streams stay silent.
const SILENCE: Duration = Duration::from_secs(40);

/// A request that got no good answer.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The address or the token cannot be used.
    #[error("{0}")]
    Setup(String),
    /// Nothing answered as a fleet does.
    #[error("the fleet at FLEET_URL is not available: {0}")]
    Unreachable(String),
    /// The fleet said no, with this status.
    #[error("{1}")]
    Refused(u16, String),
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

/// A way to a fleet's API. It is cheap to clone.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    token: SecretString,
    patience: Duration,
    caller: Option<Trace>,
}

impl fmt::Debug for Client {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Client")
    }
}

impl Client {
    /// A client that reports at once when the fleet cannot be reached.
    pub fn new(url: &str, token: &str) -> Result<Self, ClientError> {
        let http = fleet_http::client_for(url)
            .map_err(|error| ClientError::Setup(format!("FLEET_URL: {error}")))?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ClientError::Setup("FLEET_TOKEN: it holds a space or worse".to_owned()));
        }
        let url = url.trim_end_matches('/').to_owned();
        Ok(Self { http, url, token: token.into(), patience: Duration::ZERO, caller: None })
    }

    /// This client, trying again for long enough to outlast a server's restart or a failover.
    #[must_use]
    pub fn patient(self) -> Self {
        Self { patience: PATIENCE, ..self }
    }

    /// This client, starting runs in the caller's trace.
    #[must_use]
    pub fn under(self, caller: Option<Trace>) -> Self {
        Self { caller, ..self }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.http.request(method, format!("{}{path}", self.url));
        if let Some(caller) = self.caller {
            request = request.header("traceparent", caller.to_string());
        }
        request.bearer_auth(self.token.expose_secret())
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, ClientError> {
        let deadline = Instant::now() + self.patience;
        loop {
            let sent = tokio::time::timeout(SILENCE, request().send()).await;
            let error = match sent {
                Ok(Ok(response)) if response.status().is_success() => return Ok(response),
                Ok(Ok(response)) => refusal(response).await,
                Ok(Err(error)) => error.into(),
                Err(_) => silent(),
            };
            if matches!(error, ClientError::Refused(..)) || Instant::now() >= deadline {
                return Err(error);
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Gets a body as it is.
    pub async fn bytes(&self, path: &str) -> Result<Bytes, ClientError> {
        whole_body(self.send(|| self.request(Method::GET, path)).await?).await
    }

    /// Gets a body of any size, a piece at a time.
    pub async fn download<E: From<ClientError>>(
        &self,
        path: &str,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut response = self.send(|| self.request(Method::GET, path)).await?;
        while let Some(piece) = next_piece(&mut response).await? {
            take(&piece)?;
        }
        Ok(())
    }

    /// Gets JSON.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ClientError> {
        parse(&self.bytes(path).await?)
    }

    /// Posts JSON.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ClientError> {
        self.change(Method::POST, path, body, None).await
    }

    /// Sends JSON under an idempotency key, which is a new one if none is given.
    pub async fn change<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
        key: Option<&str>,
    ) -> Result<T, ClientError> {
        let body = serde_json::to_vec(body).map_err(|error| ClientError::Setup(error.to_string()));
        let body = Bytes::from(body?);
        let key = key.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned);
        let request = || {
            let request = self.request(method.clone(), path).header("idempotency-key", &key);
            request.header("content-type", "application/json").body(body.clone())
        };
        parse(&whole_body(self.send(request).await?).await?)
    }

    /// A run's messages from its start. With `follow` they go on until it ends.
    pub fn events(&self, run: &str, follow: bool) -> Events {
        let path = format!("/v1/runs/{run}/events?follow={follow}");
        Events { client: self.clone(), path, last_id: String::new(), stream: None }
    }
}

fn silent() -> ClientError {
    ClientError::Unreachable("it gave no answer".to_owned())
}

/// The limit is on silence and not on the whole, so a large body may take as long as it needs.
async fn next_piece(response: &mut Response) -> Result<Option<Bytes>, ClientError> {
    Ok(tokio::time::timeout(SILENCE, response.chunk()).await.map_err(|_| silent())??)
}

async fn whole_body(mut response: Response) -> Result<Bytes, ClientError> {
    let mut body = Vec::new();
    while let Some(piece) = next_piece(&mut response).await? {
        body.extend_from_slice(&piece);
    }
    Ok(body.into())
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ClientError> {
    serde_json::from_slice(body)
        .map_err(|error| ClientError::Unreachable(format!("its answer is not a fleet's ({error})")))
}

async fn refusal(response: Response) -> ClientError {
    let status = response.status();
    match parse::<Failure>(&whole_body(response).await.unwrap_or_default()) {
        Ok(Failure { error }) if status == StatusCode::SERVICE_UNAVAILABLE => {
            ClientError::Unreachable(error)
        }
        Ok(Failure { error }) => ClientError::Refused(status.as_u16(), error),
        Err(_) => ClientError::Unreachable(format!("something there answered {status}")),
    }
}

/// One of the SDK's messages.
pub type Event = Value;

/// A run's messages, each once, through any break in the connection.
pub struct Events {
    client: Client,
    path: String,
    last_id: String,
    stream: Option<BoxStream<'static, Result<Sse, sse_stream::Error>>>,
}

impl Events {
    /// The next message, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Event>, ClientError> {
        loop {
            let Some(stream) = &mut self.stream else {
                self.connect().await?;
                continue;
            };
            match tokio::time::timeout(SILENCE, stream.next()).await {
                Ok(Some(Ok(event))) if event.event.as_deref() == Some("end") => return Ok(None),
                Ok(Some(Ok(Sse { event: Some(kind), data, .. }))) if kind == "error" => {
                    let Failure { error } = parse(data.unwrap_or_default().as_bytes())?;
                    return Err(ClientError::Refused(500, error));
                }
                Ok(Some(Ok(Sse { id, data: Some(data), event: None, .. }))) => {
                    if let Some(id) = id {
                        self.last_id = id;
                    }
                    return parse(data.as_bytes()).map(Some);
                }
                Ok(Some(Ok(_))) => {}
                _ => {
                    self.stream = None;
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    async fn connect(&mut self) -> Result<(), ClientError> {
        let request =
            || self.client.request(Method::GET, &self.path).header("last-event-id", &self.last_id);
        let chunks =
            futures::stream::try_unfold(self.client.send(request).await?, async |mut body| {
                body.chunk().await.map(|chunk| chunk.map(|chunk| (chunk, body)))
            });
        self.stream = Some(SseStream::from_bytes_stream(chunks).boxed());
        // A fleet that has answered once is waited for through a restart.
        self.client.patience = PATIENCE;
        Ok(())
    }
}
