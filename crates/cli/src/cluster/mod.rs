//! The processes of a fleet: `fleet serve` and `fleet worker`.

mod flags;
mod reviews;
mod serve;
mod watching;

use std::{fmt::Display, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use flags::WorkerFlags;
pub(crate) use flags::{NatsFlags, ServeFlags, WorkFlags};
use fleet_bus::{NatsBus, NatsConfig};
use fleet_sdk::{Config, Variables};
use fleet_worker::{Premises, Terms};
pub(crate) use serve::serve;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::on_signal;

/// How long NATS gets to come up beside a process that is starting.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(250);

fn log(line: impl Display) {
    fleet_telemetry::log::info(None, line);
}

/// Runs `work`, which the first signal asks to stop.
async fn until_signalled(
    stop: &CancellationToken,
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<ExitCode> {
    tokio::select! {
        biased;
        never = on_signal(async { stop.cancel() })? => match never {},
        done = Box::pin(work) => done.map(|()| ExitCode::SUCCESS),
    }
}

/// Does `work` under one lease after another, until `stop`. Only a first connection that fails is an error.
async fn under_leases(
    nats: &NatsConfig,
    stop: &CancellationToken,
    mut work: impl AsyncFnMut(Arc<NatsBus>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (deadline, mut earlier) = (Instant::now() + FIRST_PATIENCE, None::<Arc<NatsBus>>);
    while let Some(connected) = stop.run_until_cancelled(Box::pin(NatsBus::connect(nats))).await {
        match connected.map(Arc::new) {
            Err(error) if earlier.is_none() && Instant::now() > deadline => {
                return Err(error.into());
            }
            Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            Ok(bus) => {
                earlier.replace(bus.clone()).inspect(|earlier| bus.succeed(earlier));
                let done = bus.lease_lost().run_until_cancelled(Box::pin(work(bus.clone()))).await;
                bus.leave().await;
                done.transpose()?;
                if !stop.is_cancelled() {
                    log("lost its lease, and stopped all that it was doing; joining again");
                }
            }
        }
    }
    Ok(())
}

impl WorkerFlags {
    fn name(&self, variables: &Variables, number: impl Display) -> String {
        let host = variables.text("HOSTNAME").unwrap_or_else(|| "fleet".to_owned());
        self.name.clone().unwrap_or_else(|| format!("{host}-{number}"))
    }

    fn terms(&self, config: &Config, premises: &Premises) -> Terms {
        let (name, grace) =
            (self.name(&config.variables, premises.number()), self.drain_secs.into());
        fleet_telemetry::name_worker(&name);
        Terms {
            name,
            slots: self.slots,
            grace: Duration::from_secs(grace),
            pulse: Default::default(),
        }
    }
}

pub(crate) async fn work(
    WorkFlags { listen, worker: flags }: WorkFlags,
) -> anyhow::Result<ExitCode> {
    watching::start_watching(flags.log_format);
    let nats = flags
        .nats
        .config()
        .context("a worker needs --nats; `fleet serve` alone is a whole fleet")?;
    let (config, stop) = (Config::from_env()?, CancellationToken::new());
    let premises = Premises::take(&config)?;
    let terms = flags.terms(&config, &premises);
    let reviewing = reviews::Reviewing::open(&flags, &config, &premises, &terms)?;
    let shift = async |bus: Arc<NatsBus>| {
        log(format!("worker {} is taking work, with {} slots", terms.name, terms.slots));
        let runs = fleet_worker::work(bus.clone(), &config, &premises, &terms, &stop);
        Ok(reviewing.beside(bus, &stop, runs).await?)
    };
    let answering = async {
        let Some(address) = listen else { return std::future::pending().await };
        let (listener, token) =
            (watching::listen(address).await?, watching::metrics_token(&config.variables));
        log(format!("probes and metrics are at http://{}", listener.local_addr()?));
        fleet_server::serve_worker(listener, token, terms.pulse.subscribe()).await;
        Ok(())
    };
    let working = async {
        tokio::select! { biased; done = answering => done, done = under_leases(&nats, &stop, shift) => done }
    };
    until_signalled(&stop, working).await
}
