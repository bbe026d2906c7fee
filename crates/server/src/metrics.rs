//! `/metrics`: this process's counts and, on a server, where the whole fleet stands.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use fleet_api::{BudgetReport, Role, Standing, WorkerInfo, Workers};
use fleet_budget::{Period, Statement};
use fleet_docket::desk;
use fleet_protocol::ScopeId;
use fleet_telemetry::metrics::{MEDIA_TYPE, Page};

use crate::{Server, access::Caller, problem::Problem};

/// A scrape is answered without the coordinator too, as that is when it is wanted most.
const COORDINATOR_WITHIN: Duration = Duration::from_secs(3);

/// Teams and repositories come from users, so only this many get series of their own.
const MOST_SCOPES: usize = 200;
const MOST_MODELS: usize = 50;

pub(crate) fn answer(page: Page) -> Response {
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], page.finish()).into_response()
}

pub(crate) async fn scrape(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    if !server.metrics_token.iter().chain([&server.admin]).any(|token| token.is_in(&headers)) {
        let admitting = Caller::admit(server.clone(), Role::Admin, String::new(), headers);
        let admitted = tokio::time::timeout(COORDINATOR_WITHIN, admitting).await;
        admitted.map_err(|_| Problem::no_coordinator())??;
    }
    let asking = async {
        let link = server.link().ok()?;
        tokio::try_join!(link.workers(()), link.statement(()), desk::QUEUED.ask(&*link.0, &())).ok()
    };
    let answers = tokio::time::timeout(COORDINATOR_WITHIN, asking).await.ok().flatten();
    let (mut page, is_up) = (Page::default(), answers.is_some());
    page.gauge("coordinator_up", "Whether this server can reach a coordinator", is_up.into());
    if let Some((mut workers, statement, (queued_reviews, running_reviews))) = answers {
        workers.queued_runs += queued_reviews;
        add_workers(&mut page, &workers);
        page.gauge("running_reviews", "Reviews that a worker has", running_reviews as f64);
        add_cache(&mut page, &statement);
        add_budget(&mut page, statement);
    }
    Ok(answer(page))
}

fn add_workers(page: &mut Page, Workers { workers, queued_runs, .. }: &Workers) {
    let sum = |figure: fn(&WorkerInfo) -> usize| workers.iter().map(figure).sum::<usize>() as f64;
    page.gauge("queued_runs", "Runs and reviews that wait for a worker", *queued_runs as f64);
    page.gauge("workers", "Workers that were heard from in the last 10 s", sum(|_| 1));
    page.gauge("slots", "Their slots", sum(|it| it.slots));
    page.gauge("busy_slots", "Slots that an agent has", sum(|it| it.working));
    page.gauge("agents", "Agents on workers, waiting ones too", sum(|it| it.agents));
}

fn add_cache(page: &mut Page, statement: &Statement) {
    let fleet = statement.scopes.iter().filter(|it| it.scope == ScopeId::fleet());
    let models = fleet.flat_map(|it| &it.day.by_model).filter(|(_, it)| it.0.whole_input() > 0);
    let ratios = models.take(MOST_MODELS).map(|(model, (usage, _))| {
        ([("model", model.as_str())], usage.cache_read as f64 / usage.whole_input() as f64)
    });
    page.gauges("cache_hit_ratio", "The share of today's input that came from the cache", ratios);
}

fn add_budget(page: &mut Page, mut statement: Statement) {
    statement.scopes.sort_by_key(|it| {
        Reverse((it.scope == ScopeId::fleet(), !it.limits.is_empty(), it.month.total()))
    });
    let left_out = statement.scopes.len().saturating_sub(MOST_SCOPES);
    statement.scopes.truncate(MOST_SCOPES);
    let BudgetReport { paused, waiting_calls, scopes, .. } = statement.into();
    page.gauge("paused", "Whether the fleet is paused", paused.into());
    page.gauge("budget_waiting_calls", "Calls that wait for a hold", waiting_calls as f64);
    page.gauge("budget_scopes_left_out", "Scopes that have no series", left_out as f64);
    let mut add = |name, help, figure: fn(&Standing) -> Option<f64>| {
        let rows = scopes.iter().filter_map(|it| {
            let period = match it.period {
                Period::Forever => "forever",
                Period::Month => "month",
                Period::Day => "day",
            };
            Some(([("scope", it.scope.as_str()), ("period", period)], figure(it)?))
        });
        page.gauges(name, help, rows);
    };
    add("budget_spent_dollars", "Known to be spent", |it| Some(it.spent_usd));
    add("budget_unconfirmed_dollars", "Calls of unknown cost", |it| Some(it.unconfirmed_usd));
    add("budget_held_dollars", "Set aside for calls in flight", |it| Some(it.held_usd));
    add("budget_limit_dollars", "The limit", |it| it.limit_usd);
    add("budget_headroom_dollars", "The limit, less spent and unconfirmed", |it| {
        Some((it.limit_usd? - it.spent_usd - it.unconfirmed_usd).max(0.0))
    });
}
