//! A server that speaks streamable HTTP.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::limits::{FIRST_RECONNECT_DELAY, MAX_HTTP_REQUESTS, MAX_MESSAGE_BYTES, MAX_RECONNECTS};

/// A transport that sends `headers` with every request and follows no redirect.
pub(crate) fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let client =
        fleet_http::client_for(url).map_err(|error| format!("cannot use its URL: {error}"))?;
    let headers = headers.iter().map(|(name, value)| header(name, value));
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.collect::<Result<_, _>>()?)
        .max_concurrent_requests(MAX_HTTP_REQUESTS)
        .max_json_response_size(MAX_MESSAGE_BYTES)
        .max_sse_event_size(MAX_MESSAGE_BYTES);
    // By default a broken stream is tried for ever, and its call would wait on a dead server until it timed out.
    let mut retries = ExponentialBackoff::default();
    (retries.max_times, retries.base_duration) = (Some(MAX_RECONNECTS), FIRST_RECONNECT_DELAY);
    config.retry_config = Arc::new(retries);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let parsed =
        HeaderName::try_from(name).map_err(|_| format!("`{name}` cannot be a header's name"))?;
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| format!("the header {name} holds a line break or other control character"))?;
    value.set_sensitive(true);
    Ok((parsed, value))
}
