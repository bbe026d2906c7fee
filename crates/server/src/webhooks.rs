//! `/webhooks/{forge}`, where a signature stands in for a token.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Path, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use fleet_api::Receipt;
use fleet_docket::{Signal, desk};
use fleet_forge::{Event, WebhookError};
use fleet_protocol::parse_choice;

use crate::{
    Server,
    problem::Problem,
    routing::{json, patiently, read_body},
};

const RELINK_DELAY: Duration = Duration::from_millis(50);

impl From<WebhookError> for Problem {
    fn from(error: WebhookError) -> Self {
        let status = match error {
            WebhookError::Off(_) => StatusCode::NOT_FOUND,
            WebhookError::Forged(_) => StatusCode::UNAUTHORIZED,
            WebhookError::Unreadable(_) => StatusCode::BAD_REQUEST,
        };
        Self(status, error.to_string())
    }
}

/// An event that is of no interest succeeds too, because GitLab turns off a webhook that keeps failing.
pub(crate) async fn receive(
    State(server): State<Arc<Server>>,
    Path(forge): Path<String>,
    request: Request,
) -> Result<Response, Problem> {
    let receipt = Box::pin(take(&server, &forge, request)).await?;
    Ok((StatusCode::ACCEPTED, json(&receipt)).into_response())
}

async fn take(server: &Server, forge: &str, request: Request) -> Result<Receipt, Problem> {
    let kind = parse_choice(forge).map_err(|it| Problem(StatusCode::NOT_FOUND, it.to_string()))?;
    let ((head, body), received) = (request.into_parts(), Some(fleet_bus::now()));
    let body = read_body(body).await?;
    let header =
        |name: &str| head.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let Some(Event { address, key, news }) = server.webhooks.receive(kind, &header, &body)? else {
        return Ok(Receipt { review: None, note: "This event needs no review.".to_owned() });
    };
    let signal = Signal { key: Some(key), received, ..Signal::of(address, news) };
    // A server has no link while it starts, and loses it with its lease.
    let telling = async {
        loop {
            if let Ok(link) = server.link()
                && let Ok(receipt) = desk::HEAR.ask(&*link.0, &signal).await
            {
                return Ok(receipt?);
            }
            tokio::time::sleep(RELINK_DELAY).await;
        }
    };
    patiently(telling).await
}
