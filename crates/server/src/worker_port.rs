//! What a worker answers over HTTP: probes and metrics.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use fleet_api::WorkerInfo;
use fleet_telemetry::metrics::Page;
use tokio::{net::TcpListener, sync::watch};

use crate::{AdminToken, connections, metrics, problem::Problem};

/// Answers until it is dropped. `heartbeat` has the worker's figures while it has a lease.
pub async fn serve_worker(
    listener: TcpListener,
    token: Option<AdminToken>,
    heartbeat: watch::Receiver<Option<WorkerInfo>>,
) {
    let (token, latest) = (Arc::new(token), move || heartbeat.borrow().clone());
    let ready = {
        let latest = latest.clone();
        move || async move {
            let unready = |why: &str| Problem(StatusCode::SERVICE_UNAVAILABLE, why.to_owned());
            match latest() {
                None => Err(unready("this worker has not joined a fleet")),
                Some(WorkerInfo { draining: true, .. }) => Err(unready("this worker is draining")),
                Some(_) => Ok("ok\n"),
            }
        }
    };
    let scrape = move |headers: HeaderMap| async move {
        if !token.iter().any(|token| token.is_in(&headers)) {
            let advice = "send this worker's FLEET_METRICS_TOKEN, as `Authorization: Bearer TOKEN`";
            return Err(Problem(StatusCode::UNAUTHORIZED, advice.to_owned()));
        }
        let (mut page, worker) = (Page::default(), latest());
        let figure = |read: fn(&WorkerInfo) -> usize| worker.as_ref().map_or(0, read) as f64;
        page.gauge("worker_ready", "Whether it takes work", figure(|it| (!it.draining).into()));
        page.gauge("worker_slots", "Its slots", figure(|it| it.slots));
        page.gauge("worker_busy_slots", "Slots that an agent has", figure(|it| it.working));
        page.gauge("worker_agents", "Its agents, waiting ones too", figure(|it| it.agents));
        Ok(metrics::answer(page))
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    connections::serve(listener, routes, Default::default()).await
}
