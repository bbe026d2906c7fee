//! The budget, tokens, workers and the pause.

use fleet_api::{
    BudgetReport, Dollars, Holder, Method, NewLimit, NewPace, NewToken, Nothing, Reconciliation,
    Standing, Tokens, Workers,
};
use fleet_budget::Period;
use fleet_review::counted;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Remote,
    commands::{Budget, BudgetChange, Pause, Token, TokenAction, WhichLimit},
    dollars, table, time,
};

fn budget_text(report: &BudgetReport) -> String {
    let row = |it: &Standing| {
        let total = it.spent_usd + it.unconfirmed_usd + it.held_usd;
        let [limit, left] = [it.limit_usd, it.limit_usd.map(|limit| (limit - total).max(0.0))]
            .map(|amount| amount.map_or("-".to_owned(), dollars));
        let [spent, unconfirmed, held] =
            [it.spent_usd, it.unconfirmed_usd, it.held_usd].map(dollars);
        let period = json!(it.period).as_str().unwrap_or_default().to_owned();
        [it.scope.clone(), period, limit, spent, unconfirmed, held, left]
    };
    let shown =
        report.scopes.iter().filter(|it| it.limit_usd.is_some() || it.period == Period::Forever);
    let mut text =
        table(["SCOPE", "PERIOD", "LIMIT", "SPENT", "UNCONFIRMED", "HELD", "LEFT"], shown.map(row));
    if !report.calls_per_minute.is_empty() {
        let paces =
            report.calls_per_minute.iter().map(|(model, most)| [model.clone(), most.to_string()]);
        text += &format!("\n{}", table(["MODEL", "CALLS A MINUTE"], paces));
    }
    if !report.unconfirmed.is_empty() {
        let calls = report.unconfirmed.iter().cloned();
        let calls =
            calls.map(|it| [it.hold, it.model, dollars(it.amount_usd), time(it.granted_ms)]);
        text += &format!(
            "\n{}",
            table(["UNCONFIRMED CALL", "MODEL", "COUNTED AS", "GRANTED (UTC)"], calls)
        );
    }
    if report.paused {
        text += "\nThe fleet is paused. `fleet pause --off` lets it go on.\n";
    }
    text
}

impl Remote {
    async fn put(&self, path: &str, body: &impl Serialize) -> anyhow::Result<Value> {
        Ok(self.fleet.change(Method::PUT, path, body, None).await?)
    }

    pub(super) async fn budget(&self, Budget { change }: Budget) -> anyhow::Result<()> {
        let limit = |WhichLimit { scope, period }, limit_usd| NewLimit { scope, period, limit_usd };
        match change {
            None => Value::Null,
            Some(BudgetChange::Set { limit: which, dollars }) => {
                self.put("/v1/budget/limits", &limit(which, Some(Dollars(dollars)))).await?
            }
            Some(BudgetChange::Unset(which)) => {
                let BudgetReport { scopes, .. } = self.fleet.get("/v1/budget").await?;
                let limited =
                    scopes.iter().filter(|it| it.scope == which.scope && it.limit_usd.is_some());
                let periods = Vec::from_iter(limited.map(|it| it.period));
                if !periods.is_empty() && !periods.contains(&which.period) {
                    crate::terminal::tell(
                        "that scope has no limit for this period; name another with --period",
                    );
                }
                self.put("/v1/budget/limits", &limit(which, None)).await?
            }
            Some(BudgetChange::Pace { model, calls_per_minute }) => {
                self.put("/v1/budget/paces", &NewPace { model, calls_per_minute }).await?
            }
            Some(BudgetChange::Reconcile { hold, dollars }) => {
                let call = Reconciliation { hold, cost_usd: Dollars(dollars) };
                self.fleet.post("/v1/budget/reconcile", &call).await?
            }
        };
        self.show(&self.fleet.get("/v1/budget").await?, budget_text)
    }

    pub(super) async fn token(&self, Token { action }: Token) -> anyhow::Result<()> {
        match action {
            TokenAction::Create { name, role, team } => {
                let new: NewToken =
                    self.fleet.post("/v1/tokens", &Holder { name, role, team }).await?;
                return self.show(&new, |new| format!("{}\n", new.token));
            }
            TokenAction::Revoke { id } => {
                let path = format!("/v1/tokens/{id}");
                self.fleet.change::<Nothing>(Method::DELETE, &path, &Nothing {}, None).await?;
            }
            TokenAction::List => {}
        }
        let Tokens { tokens } = self.fleet.get("/v1/tokens").await?;
        self.show(&tokens, |tokens| {
            let rows = tokens.iter().cloned().map(|it| {
                [
                    it.id,
                    it.holder.name,
                    it.holder.role.to_string(),
                    it.holder.team,
                    time(it.created_ms),
                ]
            });
            table(["ID", "NAME", "ROLE", "TEAM", "CREATED (UTC)"], rows)
        })
    }

    pub(super) async fn pause(&self, Pause { off }: Pause) -> anyhow::Result<()> {
        let done = self.put("/v1/pause", &fleet_api::Pause { paused: !off }).await?;
        self.show(&done, |_| {
            if off { "The fleet goes on.\n" } else { "The fleet is paused.\n" }.into()
        })
    }

    pub(super) async fn workers(&self) -> anyhow::Result<()> {
        self.show(
            &self.fleet.get("/v1/workers").await?,
            |Workers { workers, queued_runs, coordinator }| {
                let rows = workers.iter().map(|it| {
                    let state = if it.draining { "draining" } else { "ready" }.to_owned();
                    [
                        it.name.clone(),
                        state,
                        format!("{}/{}", it.working, it.slots),
                        it.agents.to_string(),
                    ]
                });
                let (rows, queued) = (
                    table(["WORKER", "STATE", "SLOTS", "AGENTS"], rows),
                    counted(*queued_runs, "run"),
                );
                format!(
                    "{rows}\n{queued} queued. The coordinator is {}.\n",
                    fleet_review::visible(coordinator)
                )
            },
        )
    }
}
