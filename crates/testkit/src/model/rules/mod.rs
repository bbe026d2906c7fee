//! The requests that the API refuses. Unknown fields and block types pass, since betas add them.

/// Returns the message as an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    }};
}

mod conversation;
mod options;
mod prefix;

use std::collections::HashSet;

use super::API_KEY;
use super::catalog::Model;
use super::error::ApiError;
use super::prompt::Prompt;
use super::request::Request;

pub(super) const LARGEST_REQUEST: usize = 32_000_000;

/// The error is the message of a 400.
type Checked = Result<(), String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Endpoint {
    Messages,
    CountTokens,
}

/// Gives the model that a valid request is for. `paused` has the last block of each reply that may be continued.
pub(super) fn check(
    request: &Request,
    prompt: &Prompt,
    endpoint: Endpoint,
    paused: &HashSet<u64>,
) -> Result<Model, ApiError> {
    let invalid = |message: String| ApiError::new(400, message);
    if !is_authentic(request) {
        return Err(ApiError::new(401, "the API key is missing or invalid"));
    }
    if request.bytes() > LARGEST_REQUEST {
        return Err(ApiError::new(413, "the request is larger than 32 MB"));
    }
    options::check_required(request, endpoint).map_err(invalid)?;
    let model = Model::named(request.model());
    let model = model.ok_or_else(|| ApiError::new(404, format!("model: {}", request.model())))?;

    options::check(request, &model).map_err(invalid)?;
    conversation::check(request, &model, paused).map_err(invalid)?;
    prefix::check_breakpoints(prompt).map_err(invalid)?;
    prefix::check_signatures(request, prompt, &model).map_err(invalid)?;
    if endpoint == Endpoint::Messages && prompt.tokens() > model.window {
        return Err(invalid(format!(
            "prompt is too long: {} tokens > {} maximum",
            prompt.tokens(),
            model.window
        )));
    }
    Ok(model)
}

fn is_authentic(request: &Request) -> bool {
    let bearer = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    [request.header("x-api-key"), bearer].contains(&Some(API_KEY))
}
