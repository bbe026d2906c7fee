//! `fleet serve`: the API, and a candidate for coordinator. Without NATS it is the worker too.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use fleet_budget::Limit;
use fleet_bus::{Bus, EmbeddedBus, NatsConfig};
use fleet_registry::{Link, Office, Policy};
use fleet_sdk::{Config, Variables};
use fleet_server::{AdminToken, Server};
use fleet_worker::Premises;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    RETRY_DELAY, ServeFlags, log,
    reviews::{Reviewing, keep_docket},
    under_leases, until_signalled, watching,
};

const SHORTEST_SAFE_TOKEN: usize = 16;

/// How long requests in progress get once the server has been told to stop.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// A server, with what it needs to stand for coordinator.
struct Post {
    server: Arc<Server>,
    policy: Policy,
    reviews: fleet_docket::Policy,
    /// The fleet's limit by the flags, until the coordinator has it.
    limit: Mutex<Option<Limit>>,
    /// Printed once the API can be used.
    greeting: Mutex<Vec<String>>,
}

pub(crate) async fn serve(flags: ServeFlags) -> anyhow::Result<ExitCode> {
    watching::start_watching(flags.worker.log_format);
    let (variables, nats) = (Variables::of_process(), flags.worker.nats.config());
    let mut greeting = Vec::new();
    let secret = match (variables.text("FLEET_TOKEN"), &nats) {
        (Some(secret), _) => {
            if secret.len() < SHORTEST_SAFE_TOKEN {
                log("FLEET_TOKEN is short enough to guess; use a long random text");
            }
            secret
        }
        (None, Some(_)) => {
            bail!("set FLEET_TOKEN to a long random text, which becomes the first admin token")
        }
        (None, None) => {
            let secret = fleet_server::new_secret();
            greeting.push(format!("FLEET_TOKEN={secret}"));
            secret
        }
    };
    let listener = watching::listen(flags.listen).await?;
    let address = listener.local_addr()?;
    greeting.insert(0, format!("FLEET_URL=http://{address}"));
    let server = Server {
        admin: AdminToken::new(&secret),
        metrics_token: watching::metrics_token(&variables),
        jaeger_url: flags.jaeger_url.clone(),
        ceiling: flags.ceiling(),
        webhooks: fleet_forge::Webhooks::from_variables(&|name| variables.text(name))?,
        catalog: variables.catalog()?.into(),
        link: Mutex::default(),
        stop: CancellationToken::new(),
    };
    let policy = Policy {
        name: flags.worker.name(&variables, address.port()),
        max_queue: flags.max_queue,
        ceiling: flags.ceiling(),
        keep: Duration::from_hours(24) * flags.keep_days,
    };
    let limit = flags.budget_usd.map(|amount| Limit { amount, period: flags.budget_period });
    let reviews = flags.review.policy(&variables, &policy)?;
    let post = Post {
        server: server.into(),
        policy,
        reviews,
        limit: limit.into(),
        greeting: greeting.into(),
    };
    let stop = CancellationToken::new();
    let serving = async {
        match &nats {
            Some(nats) => Box::pin(post.in_cluster(nats, listener, &stop)).await,
            None => Box::pin(post.alone(&flags, listener, &stop)).await,
        }
    };
    until_signalled(&stop, serving).await
}

impl Post {
    /// Answers until `done`, and then for as long as the requests in progress need.
    async fn answer(
        &self,
        listener: TcpListener,
        done: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let ending = async {
            done.await?;
            self.server.stop.cancel();
            tokio::time::sleep(LAST_ANSWERS).await;
            Ok(())
        };
        tokio::select! { done = ending => done, () = self.server.clone().serve(listener) => Ok(()) }
    }

    async fn take_office(&self, bus: Arc<dyn Bus>) -> anyhow::Result<Option<Office>> {
        let (catalog, limit) = (self.server.catalog.clone(), *self.limit.lock());
        Ok(Box::pin(Office::take(bus, catalog, self.policy.clone(), limit)).await?)
    }

    /// The API is opened only when the limit is in force.
    async fn open(&self, link: Link) -> anyhow::Result<()> {
        let limit = *self.limit.lock();
        if let Some(limit) = limit {
            link.configure(limit).await?;
            *self.limit.lock() = None;
        }
        let statement = link.statement(()).await?;
        *self.server.link.lock() = Some(link);
        if statement.scopes.iter().all(|standing| standing.limits.is_empty()) {
            log("this fleet has no limit; set one with --budget-usd or `fleet budget set`");
        }
        std::mem::take(&mut *self.greeting.lock())
            .iter()
            .for_each(|line| drop(writeln!(io::stdout(), "{line}")));
        Ok(())
    }

    async fn alone(
        &self,
        flags: &ServeFlags,
        listener: TcpListener,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let config = Config::from_env()?;
        let bus: Arc<dyn Bus> = Arc::new(EmbeddedBus::open(&config.state_dir.join("served"))?);
        let office = self.take_office(bus.clone()).await?;
        let office =
            office.context("another `fleet serve` has this state folder; set FLEET_STATE_DIR")?;
        let premises = Premises::take(&config)?;
        let terms = flags.worker.terms(&config, &premises);
        let reviewing = Reviewing::open(&flags.worker, &config, &premises, &terms)?;
        let working = async {
            self.open(Link(bus.clone())).await?;
            let runs = fleet_worker::work(bus.clone(), &config, &premises, &terms, stop);
            Ok(reviewing.beside(bus.clone(), stop, runs).await?)
        };
        tokio::select! {
            biased;
            cause = Box::pin(office.hold()) => Err(cause.into()),
            cause = keep_docket(bus.clone(), &self.reviews) => Err(cause),
            done = Box::pin(self.answer(listener, working)) => done,
        }
    }

    async fn in_cluster(
        &self,
        nats: &NatsConfig,
        listener: TcpListener,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        let answered = CancellationToken::new();
        let term = async |bus: Arc<fleet_bus::NatsBus>| {
            let opening = async {
                // It fails only with the lease.
                let _ = self.open(Link(bus.clone())).await;
                answered.cancelled().await;
            };
            tokio::select! {
                () = opening => Ok(()),
                error = self.stand(bus.clone()) => Err(error),
                error = keep_docket(bus.clone(), &self.reviews) => Err(error),
            }
        };
        let answering = async {
            let _answered = answered.drop_guard_ref();
            self.answer(listener, stop.cancelled().map(Ok)).await
        };
        tokio::try_join!(Box::pin(under_leases(nats, &answered, term)), Box::pin(answering))
            .map(drop)
    }

    /// Stands for coordinator, and ends only if what is stored cannot be read.
    async fn stand(&self, bus: Arc<dyn Bus>) -> anyhow::Error {
        loop {
            match self.take_office(bus.clone()).await {
                Ok(Some(office)) => {
                    log("this server is the coordinator");
                    log(format!("no longer the coordinator: {}", Box::pin(office.hold()).await));
                }
                Ok(None) => {}
                Err(error) if is_lasting(&error) => return error,
                Err(error) => log(error),
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }
}

fn is_lasting(error: &anyhow::Error) -> bool {
    use fleet_bus::BusError::{Damaged, Format};
    matches!(error.downcast_ref(), Some(fleet_runtime::Unavailable::Ledger(cause)) if matches!(**cause, Format { .. } | Damaged { .. }))
}
