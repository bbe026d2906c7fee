//! Errors, in the API's shape.

use serde_json::{Value, json};

const STATUSES: [(u16, &str); 11] = [
    (400, "invalid_request_error"),
    (401, "authentication_error"),
    (402, "billing_error"),
    (403, "permission_error"),
    (404, "not_found_error"),
    (409, "conflict_error"),
    (413, "request_too_large"),
    (429, "rate_limit_error"),
    (500, "api_error"),
    (504, "timeout_error"),
    (529, "overloaded_error"),
];

#[derive(Clone, Debug)]
pub(super) struct ApiError {
    pub(super) status: u16,
    pub(super) kind: String,
    pub(super) message: String,
    pub(super) code: Option<String>,
}

impl ApiError {
    /// An error of the type that goes with this status.
    pub(super) fn new(status: u16, message: impl Into<String>) -> ApiError {
        let kind =
            STATUSES.iter().find(|known| known.0 == status).map_or("api_error", |known| known.1);
        ApiError { status, kind: kind.into(), message: message.into(), code: None }
    }

    /// An error with the status that goes with this type.
    pub(super) fn scripted(kind: &str) -> ApiError {
        let status = STATUSES.iter().find(|known| known.1 == kind).map_or(500, |known| known.0);
        ApiError { status, kind: kind.into(), message: format!("scripted {kind}"), code: None }
    }

    pub(super) fn body(&self, request_id: &str) -> Value {
        let mut error = json!({"type": self.kind, "message": self.message});
        if let Some(code) = &self.code {
            error["details"] = json!({"error_code": code});
        }
        json!({"type": "error", "error": error, "request_id": request_id})
    }
}
