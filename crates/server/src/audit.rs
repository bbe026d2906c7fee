//! The audit's export. It is read and sent one run at a time, so it can be of any size.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use fleet_api::{ReviewFilter, ReviewSummary, RunFilter};
use fleet_bus::BusError;
use fleet_chronicle::{
    audit::{Entry, Window, decision, entries},
    read_family,
};
use fleet_docket::{Dossier, Review, desk};
use fleet_protocol::Money;
use fleet_registry::{Act, Deed, Link, Refusal, Run, Target};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future::OptionFuture, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    access::Caller,
    agents::{REUSED, read_reviewers},
    problem::Problem,
};

const PAGE: Option<usize> = Some(1_000);
const AT_ONCE: usize = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Extent {
    /// Only the run or review with this id.
    id: Option<String>,
    /// Only this team's.
    team: Option<String>,
    /// Only what happened from this day (UTC) or RFC 3339 time on.
    since: Option<String>,
    /// Only what happened before this one.
    until: Option<String>,
}

pub(crate) async fn export(caller: Caller, extent: Extent) -> Result<Response, Problem> {
    let window =
        Window::parse(extent.since.as_deref(), extent.until.as_deref()).map_err(Problem::bad)?;
    let (team, link) = (caller.team_among(extent.team)?, caller.link);
    let subjects = match extent.id {
        Some(id) => stream::iter([Ok(find(&link, Target { id, team, by: None }).await?)]).boxed(),
        None => everything(link.clone(), team).boxed(),
    };
    let lines = subjects.map_ok(move |subject| match subject {
        Subject::Run(run) => of_run(link.clone(), *run, window).boxed(),
        Subject::Review(review) => of_review(link.clone(), *review, window).boxed(),
    });
    let lines = lines.try_buffered(AT_ONCE);
    // An error breaks the connection, so a client cannot take a part for the whole.
    let headers =
        [(header::CONTENT_TYPE, "application/jsonl"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, Body::from_stream(lines)).into_response())
}

enum Subject {
    Run(Box<Run>),
    Review(Box<Review>),
}

async fn find(link: &Link, target: Target) -> Result<Subject, Problem> {
    if let Ok(run) = link.run(target.clone()).await? {
        return Ok(Subject::Run(run.into()));
    }
    let review = desk::FIND.ask(&*link.0, &target).await?;
    Ok(Subject::Review(review.map_err(|_| Refusal::Unknown("run or review".to_owned()))?.into()))
}

fn everything(link: Link, team: Option<String>) -> impl Stream<Item = Result<Subject, BusError>> {
    let (bus, own) = (link.0.clone(), team.clone());
    let runs = every_page(move |before| {
        let (link, team) = (link.clone(), own.clone());
        async move { link.runs(RunFilter { team, limit: PAGE, before, ..RunFilter::default() }).await }
    });
    let reviews = every_page(move |before| {
        let filter =
            ReviewFilter { team: team.clone(), limit: PAGE, before, ..ReviewFilter::default() };
        let bus = bus.clone();
        async move { desk::LIST.ask(&*bus, &filter).await }
    });
    runs.map_ok(|it| Subject::Run(it.into())).chain(reviews.map_ok(|it| Subject::Review(it.into())))
}

fn every_page<T, F>(page: impl Fn(Option<u64>) -> F) -> impl Stream<Item = Result<T, BusError>>
where
    F: Future<Output = Result<(Vec<T>, Option<u64>), BusError>>,
{
    let pages = stream::try_unfold(Some(u64::MAX), move |before| {
        OptionFuture::from(before.map(|_| page(before))).map(Option::transpose)
    });
    pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten()
}

async fn of_review(link: Link, review: Review, window: Window) -> Result<String, BusError> {
    if !window.meets(review.created, (!review.is_live()).then_some(review.updated)) {
        return Ok(String::new());
    }
    let ReviewSummary { trigger, requester, pull, .. } = review.summary(Money::ZERO);
    let what = json!({"by": requester, "trigger": trigger, "pull": pull.url, "head": pull.head, "author": pull.author});
    let steps = Dossier::read(&*link.0, &review).await?.steps;
    let mut agents = read_reviewers(&*link.0, &review, steps).await?;
    agents.retain(|it| it.agent.kind.as_deref() != Some(REUSED));
    let mut all = vec![Entry(review.created, "review_started", what)];
    all.extend(agents.into_iter().flat_map(entries));
    Ok(window.lines(&json!({"review": review.id, "team": review.team}), all))
}

async fn of_run(link: Link, run: Run, window: Window) -> Result<String, BusError> {
    if !window.meets(run.created, (!run.is_live()).then_some(run.updated)) {
        return Ok(String::new());
    }
    let what = json!({"by": run.submitter, "title": run.title, "repository": run.repository, "joined": run.is_joined()});
    let mut all = vec![Entry(run.created, "run_started", what)];
    all.extend(link.acts(run.id.clone()).await?.into_iter().map(of_act));
    let family = read_family(&*link.0, run.id.clone()).await?;
    all.extend(family.into_iter().flat_map(entries));
    Ok(window.lines(&json!({"run": run.id, "team": run.team}), all))
}

fn of_act(Act { at, by, deed }: Act) -> Entry {
    match deed {
        Deed::Messaged => Entry(at, "message_sent", json!({"by": by})),
        Deed::Cancelled => Entry(at, "run_cancelled", json!({"by": by})),
        Deed::Resumed => Entry(at, "run_resumed", json!({"by": by})),
        Deed::Answered { agent, call, tool, is_allowed } => Entry(
            at,
            "approval_answered",
            json!({"by": by, "agent": agent, "call": call, "tool": tool, "decision": decision(is_allowed)}),
        ),
    }
}
