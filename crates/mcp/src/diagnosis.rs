//! Says why a server failed, in one line and without its secrets.

use std::error::Error;
use std::sync::OnceLock;

use fleet_process::Environment;
use fleet_protocol::McpServer;
use parking_lot::Mutex;
use reqwest::Url;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use tokio_util::sync::CancellationToken;

use crate::limits::{MAX_ERROR_BYTES, MAX_MESSAGE_BYTES};
use crate::text::{cut, one_line};

/// Far more than is shown, so that a secret at the edge of the shown part is still whole when it is looked for.
const KEPT_STDERR_BYTES: usize = 16 * MAX_ERROR_BYTES;
/// Shorter values are settings such as `true`, and hiding them would garble the message.
const MIN_SECRET_BYTES: usize = 6;
const SECRET_WORDS: [&str; 6] = ["key", "token", "secret", "password", "auth", "credential"];

pub(crate) const CLOSED: &str = "the connection has closed";

/// What is known of one server's troubles.
pub(crate) struct Diagnosis {
    /// Longest first, as one may hold another.
    secrets: Vec<String>,
    stderr: Mutex<Vec<u8>>,
    /// How its process failed.
    pub(crate) exit: OnceLock<String>,
    /// Set once its process has ended and all of its standard error is here.
    pub(crate) ended: CancellationToken,
}

impl Diagnosis {
    pub(crate) fn new(server: &McpServer, environment: &Environment) -> Self {
        let mut secrets = secrets_of(server, environment);
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self {
            secrets,
            stderr: Mutex::default(),
            exit: OnceLock::new(),
            ended: CancellationToken::new(),
        }
    }

    pub(crate) fn add_stderr(&self, bytes: &[u8]) {
        let mut kept = self.stderr.lock();
        kept.extend_from_slice(bytes);
        let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
        kept.drain(..excess);
    }

    /// `cause`, made fit to show.
    pub(crate) fn clean(&self, cause: &str) -> String {
        cut(self.redact(cause), MAX_ERROR_BYTES, "…")
    }

    /// Why the server is of no use: `cause`, how its process failed if it did, and its last words.
    pub(crate) fn explain(&self, cause: &str) -> String {
        let exit = self.exit.get().map(|exit| format!(" ({exit})")).unwrap_or_default();
        let cause = self.clean(cause) + &exit;
        let kept = self.stderr.lock();
        let stderr = self.redact(&String::from_utf8_lossy(&kept));
        match &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(MAX_ERROR_BYTES))..] {
            "" => cause,
            tail => format!("{cause}; its stderr ends: {tail}"),
        }
    }

    fn redact(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, "[hidden]");
        one_line(&self.secrets.iter().fold(text.to_owned(), hide))
    }
}

fn secrets_of(server: &McpServer, environment: &Environment) -> Vec<String> {
    let sounds_secret =
        |name: &str| SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    let mut values: Vec<String> = Vec::new();
    match server {
        McpServer::Stdio { args, env, .. } => {
            values.extend(env.values().cloned());
            let inherited =
                environment.iter().filter(|(name, _)| sounds_secret(&name.to_string_lossy()));
            values.extend(inherited.map(|(_, value)| value.to_string_lossy().into_owned()));
            // Other arguments stay, since they are what most start-up errors are about.
            let after_flag = args.windows(2).filter(|pair| pair[0].starts_with('-'));
            let after_flag = after_flag.map(|pair| (pair[0].as_str(), pair[1].as_str()));
            let joined = args.iter().filter_map(|arg| arg.split_once(['=', ':']));
            let named = after_flag.chain(joined).filter(|(name, _)| sounds_secret(name));
            values.extend(named.map(|(_, value)| value.trim().to_owned()));
            let urls = args.iter().filter_map(|arg| Url::parse(arg).ok());
            values.extend(urls.flat_map(|url| url_secrets(&url)));
        }
        McpServer::Http { url, headers } => {
            values.extend(headers.values().cloned());
            values.push(url.clone());
            values.extend(Url::parse(url).iter().flat_map(url_secrets));
        }
        McpServer::Hosted => {}
    }
    // The token of `Bearer TOKEN` may be repeated by itself.
    let tokens: Vec<String> =
        values.iter().filter_map(|value| Some(value.split_once(' ')?.1.into())).collect();
    [values, tokens].concat()
}

fn url_secrets(url: &Url) -> Vec<String> {
    let query = url.query_pairs().map(|(_, value)| value.into_owned());
    let parts = [url.password(), url.query(), Some(url.path())].into_iter().flatten();
    parts.map(str::to_owned).chain(query).collect()
}

pub(crate) fn too_large() -> String {
    format!("its answer is over the limit of {MAX_MESSAGE_BYTES} bytes")
}

/// The cause of a failed handshake.
pub(crate) fn of_handshake(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(&error),
        ClientInitializeError::ConnectionClosed(_) => CLOSED.into(),
        ClientInitializeError::JsonRpcError(error) => {
            format!("it refused to start: {}", error.message)
        }
        ClientInitializeError::ResponseTooLarge { .. } => too_large(),
        other => other.to_string(),
    }
}

/// The cause of a failed request.
pub(crate) fn of_request(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => format!("{} (code {})", error.message, error.code.0),
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed => CLOSED.into(),
        ServiceError::ResponseTooLarge { .. } => too_large(),
        other => other.to_string(),
    }
}

/// The innermost cause. The outer ones name Rust types and repeat the URL, which may hold a key.
fn of_transport(error: &DynamicTransportError) -> String {
    let mut cause: &(dyn Error + 'static) = &*error.error;
    match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => match error.status() {
            Some(status) => return format!("HTTP {status}"),
            None => cause = error,
        },
        Some(StreamableHttpError::AuthRequired(_)) => return "HTTP 401: check its headers".into(),
        Some(StreamableHttpError::InsufficientScope(_)) => {
            return "HTTP 403: check its headers".into();
        }
        _ => {}
    }
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
