//! The audit's export. It is read and sent one run at a time, so it can be of any size.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use fleet_api::RunFilter;
use fleet_bus::BusError;
use fleet_chronicle::{
    audit::{Entry, Window, decision, entries},
    read_family,
};
use fleet_registry::{Act, Deed, Link, Run, Target};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{access::Caller, problem::Problem};

const PAGE: Option<usize> = Some(1_000);
const AT_ONCE: usize = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Extent {
    /// Only the run with this id.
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
    let runs = match extent.id {
        Some(id) => stream::iter([Ok(link.run(Target { id, team, by: None }).await??)]).boxed(),
        None => every_run(link.clone(), team).boxed(),
    };
    let lines = runs.map_ok(move |run| of_run(link.clone(), run, window)).try_buffered(AT_ONCE);
    // An error breaks the connection, so a client cannot take a part for the whole.
    let headers =
        [(header::CONTENT_TYPE, "application/jsonl"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, Body::from_stream(lines)).into_response())
}

fn every_run(link: Link, team: Option<String>) -> impl Stream<Item = Result<Run, BusError>> {
    let pages = stream::try_unfold(Some(u64::MAX), move |before| {
        let filter = RunFilter { team: team.clone(), limit: PAGE, before, ..RunFilter::default() };
        let link = link.clone();
        async move { if before.is_some() { link.runs(filter).await.map(Some) } else { Ok(None) } }
    });
    pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten()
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
