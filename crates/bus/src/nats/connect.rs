//! Reaching NATS, and the streams that a fleet keeps there.

use std::{path::PathBuf, time::Duration};

use async_nats::{
    ConnectOptions, ServerAddr,
    jetstream::{self, stream},
};
use futures::TryStreamExt;

use percent_encoding::percent_decode_str;

use super::store::{ANSWER_TIME, Shelf, Store, failed};
use crate::BusError;

/// Longer than a cluster takes to elect a new leader, and short enough for a dead worker's agents to move within 20 s.
const DEFAULT_LEASE: Duration = Duration::from_secs(12);

/// How long mail is kept. Journals and tickets are kept until they are removed.
const PASSING_AGE: Duration = Duration::from_secs(7 * 86_400);

const PING_EVERY: Duration = Duration::from_secs(1);
const CONNECT_TIME: Duration = Duration::from_secs(2);

const MAX_PREFIX_BYTES: usize = 32;

/// Where NATS is, and how a fleet uses it.
#[derive(Clone)]
pub struct NatsConfig {
    /// One or more URLs, separated by commas. `tls://` demands TLS, and the first may hold a token or a password.
    pub url: String,
    /// Starts every subject and stream name, so that fleets can share a NATS account.
    pub prefix: String,
    /// On how many servers each stream is kept. It counts when the streams are created: 3 on a cluster by default.
    pub replicas: Option<usize>,
    /// How long a silent process keeps its work. It counts when the streams are created.
    pub lease: Duration,
    /// A user's `.creds` file.
    pub credentials_file: Option<PathBuf>,
    /// The certificate of a private CA. Naming one demands TLS.
    pub ca_file: Option<PathBuf>,
}

impl NatsConfig {
    /// The defaults for this URL.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            prefix: "fleet".to_owned(),
            replicas: None,
            lease: DEFAULT_LEASE,
            credentials_file: None,
            ca_file: None,
        }
    }

    /// The server's version, if it answers and has JetStream. Nothing is created.
    pub async fn probe(&self) -> Result<String, BusError> {
        let client = connect(self).await?;
        let asked = jetstream::new(client.clone()).stream_names().try_next().await;
        asked.map_err(|error| failed(format!("JetStream does not answer ({error})")))?;
        Ok(client.server_info().version)
    }
}

pub(super) async fn open(config: &NatsConfig) -> Result<Store, BusError> {
    let prefix = &config.prefix;
    if !(1..=MAX_PREFIX_BYTES).contains(&prefix.len())
        || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    {
        return Err(failed(format!(
            "a prefix has 1 to {MAX_PREFIX_BYTES} letters, digits and `-`"
        )));
    }
    let client = connect(config).await?;
    let replicas =
        config.replicas.unwrap_or(if client.server_info().cluster.is_some() { 3 } else { 1 });
    let context = jetstream::ContextBuilder::new().timeout(ANSWER_TIME).build(client.clone());
    let streams = Shelf::ALL
        .map(|shelf| context.get_or_create_stream(stream_config(shelf, config, replicas)));
    let streams = futures::future::try_join_all(streams).await.map_err(|error| {
        failed(format!("cannot create a stream ({error}); is JetStream on, with enough servers?"))
    })?;
    let kept = streams.iter().map(|stream| stream.cached_info().config.num_replicas).min();
    if let Some(kept) = kept.filter(|kept| config.replicas.is_some_and(|asked| *kept < asked)) {
        return Err(failed(format!(
            "its streams were created with {kept} replicas; raise that in NATS first"
        )));
    }
    Ok(Store { client, context, prefix: prefix.clone(), streams })
}

async fn connect(config: &NatsConfig) -> Result<async_nats::Client, BusError> {
    // The URL is not repeated, as it may hold a password.
    let servers: Result<Vec<ServerAddr>, _> =
        config.url.split(',').map(|url| url.trim().parse()).collect();
    let servers =
        servers.map_err(|_| failed("its address must be a URL such as nats://host:4222"))?;
    // A server that freezes must be left well within a lease.
    let mut options = ConnectOptions::new()
        .name("fleet")
        .ping_interval(PING_EVERY)
        .connection_timeout(CONNECT_TIME);
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    match servers.first().map(|server: &ServerAddr| (server.username(), server.password())) {
        Some((Some(user), Some(password))) => {
            options = options.user_and_password(decoded(user), decoded(password))
        }
        Some((Some(token), None)) => options = options.token(decoded(token)),
        _ => {}
    }
    if let Some(file) = &config.credentials_file {
        options = options
            .credentials_file(file)
            .await
            .map_err(|error| failed(format!("{}: {error}", file.display())))?;
    }
    if let Some(file) = &config.ca_file {
        options = options.add_root_certificates(file.clone()).require_tls(true);
    }
    options.connect(servers).await.map_err(|error| failed(format!("cannot connect: {error}")))
}

fn stream_config(shelf: Shelf, config: &NatsConfig, replicas: usize) -> stream::Config {
    let usual = stream::Config {
        name: format!("{}_{}", config.prefix, shelf.name()),
        subjects: vec![format!("{}.{}.*", config.prefix, shelf.name())],
        num_replicas: replicas,
        // A full store refuses new entries, and never makes room by dropping old ones.
        discard: stream::DiscardPolicy::New,
        ..Default::default()
    };
    match shelf {
        Shelf::Journals | Shelf::Blobs => usual,
        Shelf::Tickets => stream::Config { retention: stream::RetentionPolicy::WorkQueue, ..usual },
        Shelf::Mail | Shelf::Parcels => stream::Config { max_age: PASSING_AGE, ..usual },
        Shelf::Leases => {
            stream::Config { max_age: config.lease, duplicate_window: config.lease, ..usual }
        }
    }
}
