//! A forge's answer, and what its status and headers mean.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Response, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ForgeError;

const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 300;

/// GitHub's advice for a limit that names no time.
const USUAL_PAUSE_SECS: u64 = 60;
const DAY_SECS: u64 = 86_400;

pub(crate) struct Answer {
    request: String,
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn unavailable(request: &str, error: &reqwest::Error) -> ForgeError {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    ForgeError::Unavailable { request: request.to_owned(), cause }
}

impl Answer {
    pub(crate) async fn read(request: String, mut response: Response) -> Result<Self, ForgeError> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let mut answer = Self { request, status, headers, body: Vec::new() };
        while let Some(chunk) =
            response.chunk().await.map_err(|error| unavailable(&answer.request, &error))?
        {
            answer.body.extend(chunk);
            if answer.body.len() > MAX_BODY_BYTES {
                return Err(answer.unreadable(format!("it is over {} MiB", MAX_BODY_BYTES >> 20)));
            }
        }
        Ok(answer)
    }

    pub(crate) fn unreadable(&self, cause: impl ToString) -> ForgeError {
        ForgeError::Unreadable { request: self.request.clone(), cause: cause.to_string() }
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, ForgeError> {
        serde_json::from_slice(&self.body).map_err(|cause| self.unreadable(cause))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.header(name)?.trim().parse().ok()
    }

    /// Whether a page follows, once `seen` items have been read. Some of Gitea's lists give only their total.
    pub(crate) fn has_more(&self, seen: usize) -> bool {
        self.header("link").is_some_and(|links| links.contains("rel=\"next\""))
            || self.number("x-next-page").is_some()
            || self.number("x-total-count").is_some_and(|total| total > seen as u64)
    }

    fn is_spent(&self) -> bool {
        ["x-ratelimit-remaining", "ratelimit-remaining"]
            .map(|it| self.number(it))
            .contains(&Some(0))
    }

    fn is_throttled(&self) -> bool {
        let says_so = || String::from_utf8_lossy(&self.body).to_lowercase().contains("rate limit");
        self.status == 429
            || (self.status == 403
                && (self.is_spent() || self.header("retry-after").is_some() || says_so()))
    }

    /// How long the server wants to be left alone. A success may have used the last request of its hour.
    pub(crate) fn pause(&self) -> Option<Duration> {
        let reset = self.number("x-ratelimit-reset").or_else(|| self.number("ratelimit-reset"));
        let until_reset = (reset.filter(|_| self.is_spent()))
            .map(|reset| reset.saturating_sub(Timestamp::now().as_second().unsigned_abs()));
        let seconds = match self.is_throttled() {
            true => self.number("retry-after").or(until_reset).unwrap_or(USUAL_PAUSE_SECS),
            false => until_reset?,
        };
        Some(Duration::from_secs(seconds.min(DAY_SECS)))
    }

    /// A proxy's error page may repeat the request, so `token` is taken out of the message.
    pub(crate) fn into_success(self, token: Option<&str>) -> Result<Self, ForgeError> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let (is_throttled, message) = (self.is_throttled(), self.message(token));
        let Self { request, status, .. } = self;
        Err(match status {
            _ if is_throttled => ForgeError::Throttled { request },
            408 | 409 | 500.. => {
                ForgeError::Unavailable { request, cause: format!("{status} {message}") }
            }
            _ => ForgeError::Refused { request, status, message },
        })
    }

    fn message(&self, token: Option<&str>) -> String {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let said = ["message", "error", "errors"].into_iter().filter_map(|key| match &json[key] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        });
        let said = said.reduce(|one, other| format!("{one} {other}"));
        let said = said.unwrap_or_else(|| String::from_utf8_lossy(&self.body).into_owned());
        let said = token.map_or_else(|| said.clone(), |token| said.replace(token, "[token]"));
        let words = said.split_whitespace().collect::<Vec<_>>().join(" ");
        words.chars().take(MAX_MESSAGE_CHARS).collect()
    }
}
