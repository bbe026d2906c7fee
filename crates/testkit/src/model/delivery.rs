//! Sends a response at the scripted pace, with the scripted faults.
//!
//! A call is ended in the log before its last bytes leave, so a client that has its reply never sees it open.

use std::time::Duration;
use std::{future, io};

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use serde_json::Value;
use tokio::time::Instant;

use super::error::ApiError;
use super::events::{Message, event};
use super::log::{Ending, OpenCall};
use super::reply::{Fault, Gate, Reply};

enum Step {
    Send(Bytes),
    Wait(Gate),
    Pause(Duration),
    End(Ending),
    Stall,
    Drop,
}

pub(super) fn json(body: &Value) -> Response {
    response("application/json", body.to_string().into())
}

pub(super) fn error(error: &ApiError, request_id: &str) -> Response {
    let mut response = json(&error.body(request_id));
    *response.status_mut() =
        StatusCode::from_u16(error.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
}

pub(super) fn streamed(
    message: &Message,
    reply: &Reply,
    call: OpenCall,
    request_id: &str,
) -> Response {
    let mut events = message.content();
    let finish = match &reply.fault {
        None => vec![Step::End(ending(message)), Step::Send(message.closing())],
        Some(Fault::Cut) => {
            events.truncate(events.len().div_ceil(2));
            vec![Step::End(Ending::Cut), Step::Drop]
        }
        Some(Fault::Stall) => {
            events.clear();
            vec![Step::Stall]
        }
        Some(Fault::ErrorEvent(error) | Fault::ErrorStatus(error)) => {
            events.clear();
            vec![Step::End(Ending::Cut), Step::Send(event(&error.body(request_id)))]
        }
    };

    let mut steps = vec![Step::Send(message.opening())];
    steps.extend(reply.gate.clone().map(Step::Wait));
    let gap = reply.lasting / (events.len() as u32 + 1);
    steps.extend(events.into_iter().flat_map(|event| [Step::Pause(gap), Step::Send(event)]));
    steps.push(Step::Pause(gap));
    steps.extend(finish);
    response("text/event-stream; charset=utf-8", perform(steps, call))
}

/// Nothing is sent, not even the headers, until the message is ready.
pub(super) async fn unstreamed(message: &Message, reply: &Reply, call: OpenCall) -> Response {
    hold(reply).await;
    let body = Bytes::from(message.whole().to_string());
    let body = match &reply.fault {
        Some(Fault::Stall) => future::pending().await,
        Some(Fault::Cut) => perform(
            vec![Step::Send(body.slice(..body.len() / 2)), Step::End(Ending::Cut), Step::Drop],
            call,
        ),
        Some(Fault::ErrorEvent(_) | Fault::ErrorStatus(_)) | None => {
            call.end(ending(message));
            body.into()
        }
    };
    response("application/json", body)
}

/// The waits of a response that is sent in one piece.
pub(super) async fn hold(reply: &Reply) {
    if let Some(gate) = &reply.gate {
        gate.opened().await;
    }
    pause(reply.lasting).await;
}

/// Sleeps, but not for no time: that would still cost a tick of the timer.
pub(super) async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}

fn ending(message: &Message) -> Ending {
    if message.answer.shortened { Ending::MaxTokens } else { Ending::Whole }
}

fn response(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn perform(steps: Vec<Step>, call: OpenCall) -> Body {
    let performance =
        Performance { steps: steps.into_iter(), call: Some(call), due: Instant::now() };
    Body::from_stream(futures::stream::unfold(performance, |mut performance| async move {
        Some((performance.next_chunk().await?, performance))
    }))
}

struct Performance {
    steps: std::vec::IntoIter<Step>,
    call: Option<OpenCall>,
    /// Pauses are measured from here, so that the timer's lateness does not add up.
    due: Instant,
}

impl Performance {
    async fn next_chunk(&mut self) -> Option<io::Result<Bytes>> {
        loop {
            match self.steps.next()? {
                Step::Send(bytes) => return Some(Ok(bytes)),
                Step::Wait(gate) => {
                    gate.opened().await;
                    self.due = Instant::now();
                }
                Step::Pause(gap) => {
                    self.due += gap;
                    pause(self.due.saturating_duration_since(Instant::now())).await;
                }
                Step::End(ending) => self.call.take()?.end(ending),
                Step::Stall => future::pending().await,
                Step::Drop => {
                    // An error makes hyper discard its buffer, so let it flush first.
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    return Some(Err(io::Error::other("the script cut the connection")));
                }
            }
        }
    }
}
