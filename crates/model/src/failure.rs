//! Sorts the client's errors by what the loop needs to know: can a retry help, and may it have been billed?

use std::{sync::Arc, time::Duration};

use anthropic::error::{ApiError, StreamError};
use fleet_protocol::{CallError, FailureKind};
use secrecy::ExposeSecret;

use crate::{Endpoint, Provider};

const MAX_MESSAGE_CHARS: usize = 500;

/// A shorter value is a header's setting or a local server's placeholder, and hiding it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 12;

/// There is no error code for a history with too many tokens, pages or images, all of which a summary cures. The second
/// wording is Bedrock's, and the third llama.cpp's.
const TOO_LONG: [&str; 6] = [
    "prompt is too long",
    "input is too long",
    "exceeds the available context size",
    "pdf pages may be provided",
    "many-image requests",
    "too much media",
];

#[derive(Clone)]
pub(crate) struct Failures {
    endpoint: Arc<Endpoint>,
}

impl Failures {
    pub(crate) fn at(endpoint: Endpoint) -> Self {
        Self { endpoint: endpoint.into() }
    }

    pub(crate) fn of_call(&self, error: &anthropic::CallError) -> CallError {
        let unreached = || {
            let message = self.clean(&format!(
                "Cannot reach the API ({error}); check the network and {}",
                self.endpoint.provider.base_url_variable()
            ));
            CallError { retryable: true, ..CallError::unsent(message) }
        };
        match error {
            anthropic::CallError::Api(error) => self.of_status(error),
            anthropic::CallError::Connection(cause) if cause.is_connect() => unreached(),
            anthropic::CallError::Timeout(cause) if cause.is_connect() => unreached(),
            anthropic::CallError::Request(_) => {
                CallError::unsent(self.clean(&format!("Cannot send the request: {error}")))
            }
            _ => CallError::lost(self.clean(&format!("The API call was lost: {error}"))),
        }
    }

    fn of_status(&self, error: &ApiError) -> CallError {
        let status = error.status().as_u16();
        let mut said = self.clean(error.message().unwrap_or(error.raw_body()));
        if said.is_empty() {
            said.push_str(error.status().canonical_reason().unwrap_or("no reason given"));
        }
        let provider = &self.endpoint.provider;
        let check_credentials = || format!("; check {}", provider.credentials_name());
        let (kind, advice) = match status {
            401 => (FailureKind::Unauthorized, check_credentials()),
            // The clouds answer so both to a bad credential and to one that lacks this model.
            403 if !matches!(provider, Provider::Anthropic) => {
                (FailureKind::ApiError, check_credentials())
            }
            404 => (
                FailureKind::ApiError,
                format!("; check the model's name and {}", provider.base_url_variable()),
            ),
            413 => (FailureKind::PromptTooLong, String::new()),
            400 if TOO_LONG.iter().any(|words| said.to_lowercase().contains(words)) => {
                (FailureKind::PromptTooLong, String::new())
            }
            _ => (FailureKind::ApiError, String::new()),
        };
        let request = error
            .request_id()
            .map(|id| format!(" (request {})", self.clean(id)))
            .unwrap_or_default();
        let out_of_credit =
            error.error_code().is_some_and(|code| code.as_str().ends_with("spend_limit_reached"));
        CallError {
            kind,
            message: format!("The API answered {status}: {said}{request}{advice}"),
            status: Some(status),
            retryable: error.is_retryable() && !out_of_credit && status != 401,
            retry_after_ms: error.retry_after().map(millis),
            maybe_billed: false,
        }
    }

    pub(crate) fn of_stream(&self, error: &StreamError, has_begun: bool) -> CallError {
        let lost = CallError::lost(self.clean(&format!("The reply broke off: {error}")));
        match error {
            StreamError::Event(event) => CallError {
                retryable: event.is_retryable(),
                retry_after_ms: event.retry_after().map(millis),
                maybe_billed: has_begun,
                ..lost
            },
            StreamError::Timeout(_) => {
                CallError::lost("The reply stalled for longer than FLEET_IDLE_TIMEOUT_SECS")
            }
            _ => lost,
        }
    }

    /// A gateway may answer with a whole page, and may quote the key in it.
    fn clean(&self, text: &str) -> String {
        let secrets = self.endpoint.secrets().map(ExposeSecret::expose_secret);
        let text = secrets
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"));
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(MAX_MESSAGE_CHARS)
            .collect()
    }
}

fn millis(wait: Duration) -> u64 {
    u64::try_from(wait.as_millis()).unwrap_or(u64::MAX)
}
