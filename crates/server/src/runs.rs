//! Starting, reading and steering runs.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleet_api::{
    Created, NewMessage, NewRun, Nothing, Resumption, RunDetail, RunFilter, RunPage,
    repository_name,
};
use fleet_budget::{Command, Limit};
use fleet_protocol::{AgentId, Money, Trace};
use fleet_registry::{Conclusion, Document, Link, Run};
use fleet_sdk::served;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    access::{Caller, check_name, hash},
    problem::Problem,
};

const TITLE_CHARS: usize = 100;
const MAX_SEARCH_BYTES: usize = 1_024;

/// A run of this caller's, under the request's idempotency key.
pub(crate) fn draft(caller: &Caller, title: &str, request: &Value) -> Result<Run, Problem> {
    let (id, holder) = (AgentId::new(Uuid::new_v4().to_string()), caller.holder.clone());
    let title = title.trim().lines().next().unwrap_or_default().chars().take(TITLE_CHARS).collect();
    let key = caller.key()?.map(|key| (key, hash(request.to_string())[..32].to_owned()));
    Ok(Run { key, ..Run::new(id, holder.team, holder.name, title) })
}

/// Lets a run spend `limit` on top of what it has.
async fn allow(link: &Link, run: &Run, limit: Option<Money>) -> Result<(), Problem> {
    let Some(limit) = limit.filter(|_| !run.has_admins_limit) else { return Ok(()) };
    let spent = if run.conclusions.is_empty() { Money::ZERO } else { cost(link, run).await? };
    Ok(link.command(Command::Limit(run.scope(), Limit::forever(spent + limit))).await?)
}

/// The ceiling may have been lowered since the run came.
async fn readmit(caller: &Caller, run: &Run) -> Result<(), Problem> {
    let options = Document::order(&run.id).find(&*caller.link.0).await?;
    Ok(options.map_or(Ok(()), |options| caller.server.ceiling.admit(&options))?)
}

async fn cost(link: &Link, run: &Run) -> Result<Money, Problem> {
    Ok(link.spends(vec![run.scope()]).await?.iter().map(|spend| spend.total()).sum())
}

pub(crate) async fn submit(caller: Caller, new: NewRun) -> Result<Created, Problem> {
    let mut run = draft(&caller, &new.prompt, &json!(new))?;
    let (NewRun { prompt, options, team }, Caller { server, link, .. }) = (new, &caller);
    run.team = team.unwrap_or(run.team);
    check_name("a team's name", &run.team)?;
    if caller.only_team().is_some_and(|own| own != run.team) {
        return Err(Problem::forbidden("only an admin may start a run for another team"));
    }
    server.ceiling.admit(&options)?;
    served::check_prompt(&prompt)
        .and(served::check(&options, &server.catalog))
        .map_err(Problem::bad)?;
    run.limit = server.ceiling.run_limit(options.max_budget_usd)?;
    run.repository = options.repository.as_ref().map(|repository| repository_name(&repository.url));
    run.prompts = vec!["first".to_owned()];
    let traceparent = caller.header("traceparent").and_then(|it| str::from_utf8(it).ok());
    run.trace = fleet_telemetry::begin(traceparent.and_then(Trace::from_header));

    // All that the run needs is stored before it is accepted.
    let bus = &*link.0;
    let (stored_order, stored_prompt) =
        (Document::order(&run.id), Document::prompt(&run.id, &run.prompts[0]));
    let (ordered, prompted, allowed) = tokio::join!(
        stored_order.write(bus, &options),
        stored_prompt.write(bus, &prompt),
        allow(link, &run, run.limit),
    );
    allowed?;
    ordered.and(prompted)?;
    let accepted = link.accept(run.clone()).await?;
    if accepted.as_ref() != Ok(&run.id) {
        let forgotten = link.command(Command::Forget(run.scope()));
        let _ = tokio::join!(stored_order.remove(bus), stored_prompt.remove(bus), forgotten);
    }
    Ok(Created { id: accepted?.to_string() })
}

pub(crate) async fn list(caller: Caller, filter: RunFilter) -> Result<RunPage, Problem> {
    if filter.search.as_ref().is_some_and(|words| words.len() > MAX_SEARCH_BYTES) {
        return Err(Problem::bad(format!("a search has at most {MAX_SEARCH_BYTES} bytes")));
    }
    let filter = RunFilter { team: caller.team_among(filter.team)?, ..filter };
    let (runs, next) = caller.link.runs(filter).await?;
    let spends = caller.link.spends(runs.iter().map(Run::scope).collect()).await?;
    let runs = runs.iter().zip(spends).map(|(run, spend)| run.summary(spend.total())).collect();
    Ok(RunPage { runs, next })
}

pub(crate) async fn result(link: &Link, run: &Run, of: &Conclusion) -> Result<Value, Problem> {
    match &of.result {
        Some(name) => Ok(Document::result(&run.id, name).read(&*link.0).await?),
        None => {
            let cost = if run.is_joined() { cost(link, run).await? } else { of.cost };
            Ok(json!(served::bare_result(&run.id, of.ending.clone(), cost)))
        }
    }
}

pub(crate) async fn inspect(caller: Caller, _: Nothing) -> Result<RunDetail, Problem> {
    let (run, link) = (caller.link.run(caller.target()).await??, &caller.link);
    let result = match run.conclusions.last().filter(|_| !run.is_live()) {
        Some(last) => Some(result(link, &run, last).await?),
        None => None,
    };
    let summary = run.summary(cost(link, &run).await?);
    let trace_url = caller.server.trace_url(summary.trace_id.as_deref());
    Ok(RunDetail { summary, result, trace_url })
}

pub(crate) async fn patch(caller: Caller, _: Nothing) -> Result<Response, Problem> {
    let run = caller.link.run(caller.target()).await??;
    if run.is_live() {
        return Err(Problem::conflict("the run has not ended; its patch comes with its result"));
    }
    let stored =
        run.conclusions.iter().rev().filter(|it| it.has_patch).find_map(|it| it.result.as_ref());
    let text = match stored {
        Some(name) => Document::patch(&run.id, name).read(&*caller.link.0).await?,
        None => String::new(),
    };
    let patch = BASE64_STANDARD.decode(text).map_err(Problem::conflict)?;
    let headers =
        [(header::CONTENT_TYPE, "text/x-diff"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, patch).into_response())
}

pub(crate) async fn send(caller: Caller, message: NewMessage) -> Result<Nothing, Problem> {
    let (run, link) = (caller.link.run(caller.target()).await??, &caller.link);
    readmit(&caller, &run).await?;
    served::check_prompt(&message.prompt).map_err(Problem::bad)?;
    let id = caller.key()?.unwrap_or_else(|| Uuid::new_v4().to_string());
    let stored = Document::prompt(&run.id, &id);
    stored.write(&*link.0, &message.prompt).await?;
    if stored.read(&*link.0).await? != message.prompt {
        return Err(Problem::conflict("this idempotency key was used for a different message"));
    }
    if !run.is_live() && !run.prompts.contains(&id) {
        allow(link, &run, run.limit).await?;
    }
    if let Err(refusal) = link.add_prompt((caller.target(), id)).await? {
        let _ = stored.remove(&*link.0).await;
        return Err(refusal.into());
    }
    Ok(Nothing {})
}

pub(crate) async fn cancel(caller: Caller, _: Nothing) -> Result<Nothing, Problem> {
    caller.link.cancel(caller.target()).await??;
    Ok(Nothing {})
}

pub(crate) async fn resume(caller: Caller, how: Resumption) -> Result<Nothing, Problem> {
    let (run, link) = (caller.link.run(caller.target()).await??, &caller.link);
    if !run.is_resumable() {
        return Err(Problem::conflict(match (run.is_joined(), run.is_live()) {
            (true, _) => "this run is on its submitter's machine, and can be resumed only there",
            (false, true) => "the run has not ended",
            (false, false) => "the run has nothing left to do; send it a message to go on",
        }));
    }
    readmit(&caller, &run).await?;
    if run.has_admins_limit && how.max_budget_usd.is_some() {
        return Err(Problem::conflict(
            "an admin has set this run's limit, and only `fleet budget` changes it",
        ));
    }
    let asked = how.max_budget_usd.map(|asked| caller.server.ceiling.run_limit(Some(asked)));
    allow(link, &run, asked.transpose()?.flatten().or(run.limit)).await?;
    link.resume((caller.target(), run.conclusions.len())).await??;
    Ok(Nothing {})
}
