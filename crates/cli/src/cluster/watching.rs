//! How a server or a worker is watched: its log, its metrics and its traces.

use std::net::SocketAddr;

use anyhow::anyhow;
use clap::ValueEnum;
use fleet_sdk::Variables;
use fleet_server::AdminToken;
use fleet_telemetry::{log, metrics};
use tokio::net::TcpListener;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

pub(super) fn start_watching(format: LogFormat) {
    metrics::start();
    log::start(match format {
        LogFormat::Text => log::Format::Text(fleet_review::visible),
        LogFormat::Json => log::Format::Json,
    });
    crate::start_tracing();
}

pub(super) fn metrics_token(variables: &Variables) -> Option<AdminToken> {
    variables.text("FLEET_METRICS_TOKEN").as_deref().map(AdminToken::new)
}

pub(super) async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|cause| anyhow!("cannot listen on {address}: {cause}"))
}

pub(super) fn parse_jaeger_url(url: &str) -> Result<String, &'static str> {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    let url = is_web.then(|| url.trim_end_matches('/').to_owned());
    url.ok_or("it must start with https:// or http://")
}
