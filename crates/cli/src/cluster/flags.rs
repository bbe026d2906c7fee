//! The flags of `fleet serve` and `fleet worker`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, builder::RangedU64ValueParser, value_parser};
use fleet_api::{Ceiling, Leave};
use fleet_budget::Period;
use fleet_bus::NatsConfig;
use fleet_protocol::{Money, parse_choice};

use super::watching::{LogFormat, parse_jaeger_url};

#[derive(Args)]
#[command(next_help_heading = "NATS")]
pub(crate) struct NatsFlags {
    /// NATS servers, separated by commas; tls:// demands TLS
    #[arg(long, value_name = "URL", env = "FLEET_NATS_URL", hide_env_values = true)]
    nats: Option<String>,
    /// Starts every subject and stream name, so that fleets can share an account
    #[arg(long, value_name = "NAME", env = "FLEET_NATS_PREFIX", default_value = "fleet")]
    nats_prefix: String,
    /// On how many servers new streams are kept [default: 3 on a cluster, else 1]
    #[arg(long, value_name = "N", env = "FLEET_NATS_REPLICAS", value_parser = value_parser!(u8).range(1..=5))]
    nats_replicas: Option<u8>,
    /// A user's .creds file
    #[arg(long, value_name = "FILE", env = "FLEET_NATS_CREDS")]
    nats_creds: Option<PathBuf>,
    /// A private CA's certificate
    #[arg(long, value_name = "FILE", env = "FLEET_NATS_CA")]
    nats_ca: Option<PathBuf>,
    /// How long a silent process keeps its work; it counts when the streams are created [default: 12]
    #[arg(long, value_name = "SECONDS", env = "FLEET_LEASE_SECS", value_parser = value_parser!(u64).range(2..=600))]
    lease_secs: Option<u64>,
}

impl NatsFlags {
    pub(crate) fn config(&self) -> Option<NatsConfig> {
        let usual = NatsConfig::new(self.nats.as_ref().filter(|url| !url.trim().is_empty())?);
        Some(NatsConfig {
            prefix: self.nats_prefix.clone(),
            replicas: self.nats_replicas.map(Into::into),
            lease: self.lease_secs.map_or(usual.lease, Duration::from_secs),
            credentials_file: self.nats_creds.clone(),
            ca_file: self.nats_ca.clone(),
            ..usual
        })
    }
}

#[derive(Args)]
pub(crate) struct WorkerFlags {
    /// This process's name in lists [default: from HOSTNAME]
    #[arg(long)]
    pub(super) name: Option<String>,
    /// How many agents may work here at once; one that waits has no slot
    #[arg(long, value_name = "N", env = "FLEET_SLOTS", default_value_t = 64)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    pub(super) slots: usize,
    /// How many pull requests are reviewed here at once
    #[arg(long, value_name = "N", env = "FLEET_REVIEW_SLOTS", default_value_t = 8)]
    pub(super) review_slots: u16,
    /// How long SIGTERM waits for calls and tools before it hands their agents on
    #[arg(long, value_name = "SECONDS", env = "FLEET_DRAIN_SECS", default_value_t = 120)]
    pub(super) drain_secs: u32,
    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", env = "FLEET_LOG_FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,
    #[command(flatten)]
    pub(super) nats: NatsFlags,
}

#[derive(Args)]
pub(crate) struct WorkFlags {
    /// Where to answer /healthz, /readyz and /metrics [default: nowhere]
    #[arg(long, value_name = "ADDR", env = "FLEET_WORKER_LISTEN")]
    pub(super) listen: Option<SocketAddr>,
    #[command(flatten)]
    pub(super) worker: WorkerFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Allowance {
    Commands,
    Hooks,
    Mcp,
}

#[derive(Args)]
pub(crate) struct ServeFlags {
    /// Where to answer HTTP
    #[arg(long, value_name = "ADDR", env = "FLEET_LISTEN", default_value = "127.0.0.1:8080")]
    pub(super) listen: SocketAddr,
    /// The whole fleet's limit; a restart with the same value undoes no later change
    #[arg(long, value_name = "DOLLARS", env = "FLEET_BUDGET_USD", allow_negative_numbers = true)]
    pub(super) budget_usd: Option<Money>,
    /// What that limit covers: forever, month or day
    #[arg(long, value_name = "PERIOD", env = "FLEET_BUDGET_PERIOD", default_value = "forever")]
    #[arg(value_parser = parse_choice::<Period>)]
    pub(super) budget_period: Period,
    /// The limit of a run that names none, and the most that one may name
    #[arg(
        long,
        value_name = "DOLLARS",
        env = "FLEET_RUN_BUDGET_USD",
        allow_negative_numbers = true
    )]
    run_budget_usd: Option<Money>,
    /// What submitters may run on a worker's host
    #[arg(long, value_name = "WHAT", env = "FLEET_ALLOW", value_delimiter = ',')]
    allow: Vec<Allowance>,
    /// A repository that they may name, or the start of some and a *
    #[arg(long, value_name = "URL", env = "FLEET_ALLOW_REPOSITORIES", value_delimiter = ',')]
    #[arg(value_parser = Ceiling::parse_repository)]
    allow_repository: Vec<String>,
    /// A folder, on every worker, in or below which they may work
    #[arg(long, value_name = "DIR", env = "FLEET_ALLOW_FOLDERS", value_delimiter = ',')]
    #[arg(value_parser = |folder: &str| std::path::absolute(folder))]
    allow_folder: Vec<PathBuf>,
    /// The most runs that one team may have queued
    #[arg(long, value_name = "N", env = "FLEET_MAX_QUEUE", default_value_t = 10_000)]
    pub(super) max_queue: usize,
    /// For how many days a run is kept after it ends
    #[arg(long, value_name = "DAYS", env = "FLEET_KEEP_DAYS", default_value_t = 30)]
    pub(super) keep_days: u32,
    /// Where people find Jaeger, for links to traces
    #[arg(long, value_name = "URL", env = "FLEET_JAEGER_URL", value_parser = parse_jaeger_url)]
    pub(super) jaeger_url: Option<String>,
    #[command(flatten)]
    pub(super) worker: WorkerFlags,
    #[command(flatten)]
    pub(super) review: super::reviews::ReviewFlags,
}

impl ServeFlags {
    pub(super) fn ceiling(&self) -> Ceiling {
        let leave = Leave {
            commands: self.allow.contains(&Allowance::Commands),
            hooks: self.allow.contains(&Allowance::Hooks),
            mcp_servers: self.allow.contains(&Allowance::Mcp),
            folders: self.allow_folder.clone(),
        };
        Ceiling {
            leave,
            repositories: self.allow_repository.clone(),
            run_budget: self.run_budget_usd,
        }
    }
}
