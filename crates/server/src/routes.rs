//! Every route.

use std::sync::Arc;

use axum::{Router, http::Method, routing::get};
use fleet_api::Role::{Admin, Member, Viewer};

use crate::{
    Server, access, agents, audit, budget, dashboard, events, fleet, joins, overview, reviews,
    routing::{Route, Routes},
    runs, trends, webhooks,
};

#[rustfmt::skip]
pub(crate) fn router() -> Router<Arc<Server>> {
    let [read, post, put, delete] = [Method::GET, Method::POST, Method::PUT, Method::DELETE]
        .map(|method| move |path, role, summary| Route(method.clone(), path, role, summary));
    Routes::new()
        .json(post("/v1/runs", Member, "Start a run, once for each Idempotency-Key, in the trace of its traceparent"), runs::submit)
        .json(read("/v1/runs", Viewer, "List runs"), runs::list)
        .json(read("/v1/runs/{id}", Viewer, "A run, and its result"), runs::inspect)
        .text(read("/v1/runs/{id}/events", Viewer, "A run's messages, after Last-Event-ID"), "text/event-stream", events::stream)
        .text(read("/v1/runs/{id}/patch", Viewer, "A run's changes to its workspace, for git apply"), "text/x-diff", runs::patch)
        .json(read("/v1/runs/{id}/agents", Viewer, "A run's agent tree, with each call's time and cost"), agents::of_run)
        .json(read("/v1/runs/{id}/steps", Viewer, "The transcript of one of a run's agents"), agents::steps_in_run)
        .json(post("/v1/runs/{id}/messages", Member, "Send a run another prompt, once for each Idempotency-Key"), runs::send)
        .json(post("/v1/runs/{id}/cancel", Member, "Stop a run"), runs::cancel)
        .json(post("/v1/runs/{id}/resume", Member, "Take a stopped run up again"), runs::resume)
        .json(read("/v1/reviews", Viewer, "List the reviews of pull requests"), reviews::list)
        .json(read("/v1/reviews/{id}", Viewer, "A review, with its steps and its report"), reviews::inspect)
        .json(read("/v1/reviews/{id}/agents", Viewer, "A review's agents, with each call's time and cost"), agents::of_review)
        .json(read("/v1/reviews/{id}/steps", Viewer, "The transcript of one of a review's agents"), agents::steps_in_review)
        .json(read("/v1/usefulness", Viewer, "What came of each reviewer's findings"), reviews::usefulness)
        .json(read("/v1/approvals", Viewer, "List the calls that wait for approval"), fleet::approvals)
        .json(post("/v1/approvals/{id}", Member, "Allow or deny a call"), fleet::decide)
        .json(read("/v1/budget", Viewer, "Limits, and what has been spent"), budget::report)
        .json(read("/v1/budget/trends", Viewer, "Spend against each limit, over time"), trends::report)
        .json(put("/v1/budget/limits", Admin, "Set or remove a limit"), budget::limit)
        .json(put("/v1/budget/paces", Admin, "Set or remove a model's pace"), budget::pace)
        .json(post("/v1/budget/reconcile", Admin, "Give an unconfirmed call its true cost"), budget::reconcile)
        .json(put("/v1/pause", Admin, "Pause the whole fleet, or let it go on"), fleet::pause)
        .json(read("/v1/workers", Viewer, "List workers"), fleet::workers)
        .text(read("/v1/audit", Viewer, "Who started what, and each tool call with its decision"), "application/jsonl", audit::export)
        .json(read("/v1/queue", Viewer, "How many runs and reviews wait for a worker"), fleet::queue)
        .json(read("/v1/overview", Viewer, "Spend, workers, the queue, and what is running or in trouble"), overview::report)
        .json(read("/v1/me", Viewer, "Whom the token speaks for"), access::visitor)
        .json(post("/v1/tokens", Admin, "Make a token"), access::create)
        .json(read("/v1/tokens", Admin, "List tokens"), access::list)
        .json(delete("/v1/tokens/{id}", Admin, "Revoke a token"), access::revoke)
        .json(post("/v1/joins", Member, "List a run on another machine, once for each Idempotency-Key"), joins::join)
        .json(post("/v1/joins/{id}/holds", Member, "Ask leave for one of its calls"), joins::hold)
        .json(post("/v1/joins/{id}/news", Member, "Report on it"), joins::hear)
        .finish()
        .route("/webhooks/{forge}", axum::routing::post(webhooks::receive))
        .merge(dashboard::pages())
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(crate::metrics::scrape))
        .route("/readyz", get(fleet::ready))
}
