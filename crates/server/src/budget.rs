//! Reading the budget, and changing it while the fleet runs.

use fleet_api::{
    BudgetReport, Dollars, NewLimit, NewPace, Nothing, Reconciliation, repository_name,
};
use fleet_budget::{Command, Limit, Period};
use fleet_protocol::{AgentId, HoldId, ScopeId};
use fleet_registry::{Refusal, Target};

use crate::{
    access::{Caller, check_name},
    problem::Problem,
};

const MAX_REPOSITORY_BYTES: usize = 1_024;

pub(crate) async fn report(caller: Caller, _: Nothing) -> Result<BudgetReport, Problem> {
    let mut statement = caller.link.statement(()).await?;
    if let Some(visible) = caller.only_scopes() {
        statement.scopes.retain(|standing| visible.contains(&standing.scope));
        statement.unconfirmed.clear();
    }
    Ok(statement.into())
}

pub(crate) fn repository(url: &str) -> Result<String, Problem> {
    let name =
        Some(repository_name(url)).filter(|it| (1..=MAX_REPOSITORY_BYTES).contains(&it.len()));
    name.ok_or_else(|| {
        Problem::bad(format!("a repository's name has 1 to {MAX_REPOSITORY_BYTES} bytes"))
    })
}

async fn scope(caller: &Caller, name: &str) -> Result<ScopeId, Problem> {
    match name.split_once(':') {
        None if name == "fleet" => Ok(ScopeId::fleet()),
        Some(("team", team)) => check_name("a team's name", team).map(|()| ScopeId::team(team)),
        Some(("repository", url)) => Ok(ScopeId::repository(&repository(url)?)),
        Some(("run", id)) => Ok(caller.link.run(Target::any(&AgentId::new(id))).await??.scope()),
        _ => Err(Problem::bad("a scope is fleet, team:NAME, repository:NAME or run:ID")),
    }
}

async fn send(caller: &Caller, command: Command) -> Result<Nothing, Problem> {
    Ok(caller.link.command(command).await.map(|()| Nothing {})?)
}

pub(crate) async fn limit(caller: Caller, new: NewLimit) -> Result<Nothing, Problem> {
    let (scope, period) = (scope(&caller, &new.scope).await?, new.period);
    if let Some(id) = new.scope.strip_prefix("run:").filter(|_| period == Period::Forever) {
        caller
            .link
            .note_admins_limit((Target::any(&AgentId::new(id)), new.limit_usd.is_some()))
            .await??;
    }
    let command = match new.limit_usd {
        Some(Dollars(amount)) => Command::Limit(scope, Limit { amount, period }),
        None => Command::Unlimit(scope, period),
    };
    send(&caller, command).await
}

pub(crate) async fn pace(caller: Caller, new: NewPace) -> Result<Nothing, Problem> {
    let model = caller.server.catalog.choose(&new.model, None).map_err(Problem::bad)?.id;
    send(&caller, Command::Pace(model, new.calls_per_minute.map(Into::into))).await
}

pub(crate) async fn reconcile(caller: Caller, call: Reconciliation) -> Result<Nothing, Problem> {
    let hold = call.hold.rsplit_once('@').and_then(|(agent, position)| {
        Some(HoldId { agent: AgentId::new(agent), position: position.parse().ok()? })
    });
    let listed = caller.link.statement(()).await?.unconfirmed;
    let hold = hold.filter(|hold| listed.iter().any(|(id, _)| id == hold));
    let hold = hold.ok_or_else(|| Refusal::Unknown("unconfirmed call".to_owned()))?;
    send(&caller, Command::Reconcile(hold, call.cost_usd.0)).await
}
