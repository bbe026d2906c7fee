//! Starting, listing and steering runs.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::anyhow;
use fleet_api::{
    Approvals, Created, Decision, Dollars, Method, NewMessage, NewRun, Nothing, Repository,
    Resumption, RunDetail, RunOptions, RunPage, RunSummary,
};
use fleet_review::visible;
use serde_json::{Value, json};

use super::{
    Remote,
    commands::{Approve, OneRun, Ps, Resume, Run, Send},
    dollars, logs, table, time,
};
use crate::{
    on_signal,
    terminal::{for_stdout, indented, prompt_from_stdin, tell, write_json_line},
};

fn options(run: &Run) -> anyhow::Result<RunOptions> {
    let given = serde_json::from_str(run.options.as_deref().unwrap_or("{}"));
    let mut options: RunOptions = given.map_err(|error| anyhow!("--options: {error}"))?;
    let repository =
        run.repository.clone().map(|url| Repository { url, reference: run.reference.clone() });
    options.repository = repository.or(options.repository);
    options.model = run.model.clone().or(options.model);
    options.max_budget_usd = run.max_budget_usd.map(Dollars).or(options.max_budget_usd);
    options.max_turns = run.max_turns.or(options.max_turns);
    options.permission_mode = run.permission_mode.or(options.permission_mode);
    options.allowed_tools.extend(run.allowed_tools.clone());
    options.disallowed_tools.extend(run.disallowed_tools.clone());
    options.ask_for_approval |= run.ask;
    Ok(options)
}

fn runs_table(runs: &[RunSummary]) -> String {
    let row = |run: &RunSummary| {
        let worker =
            run.worker.clone().unwrap_or_else(|| if run.joined { "(outside)" } else { "-" }.into());
        let (status, cost, created) =
            (run.status.to_string(), dollars(run.cost_usd), time(run.created_ms));
        [run.id.clone(), status, run.team.clone(), cost, created, worker, run.title.clone()]
    };
    table(
        ["ID", "STATUS", "TEAM", "COST", "STARTED (UTC)", "WORKER", "TITLE"],
        runs.iter().map(row),
    )
}

impl Remote {
    pub(super) async fn run(self, run: Run) -> anyhow::Result<ExitCode> {
        let (options, prompt) = (options(&run)?, run.prompt.map_or_else(prompt_from_stdin, Ok)?);
        let (new, key) =
            (NewRun { prompt, options, team: run.team }, run.idempotency_key.as_deref());
        let created: Created = self.fleet.change(Method::POST, "/v1/runs", &new, key).await?;
        if run.detach {
            return self.show(&created, |it| format!("{}\n", it.id)).map(|()| ExitCode::SUCCESS);
        }
        tell(&format!("run {}", created.id));
        let fleet = self.fleet.patient();
        let (mut events, mut result) = (fleet.events(&created.id, true), Value::Null);
        let waiting = async {
            while let Some(message) = events.next().await? {
                match logs::remark(&message) {
                    Some(remark) => tell(&remark),
                    None if message["type"] == "result" => result = message,
                    None => {}
                }
            }
            anyhow::Ok(())
        };
        let path = format!("/v1/runs/{}/cancel", created.id);
        let cancel = async { drop(fleet.post::<Nothing>(&path, &Nothing {}).await) };
        tokio::select! { done = Box::pin(waiting) => done?, never = Box::pin(on_signal(cancel)?) => match never {} }
        if self.json {
            write_json_line(&result)?;
        } else {
            writeln!(io::stdout(), "{}", for_stdout(logs::answer(&result)))?;
        }
        Ok(if result["is_error"] == false { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    pub(super) async fn ps(&self, Ps { run, status, team, limit }: Ps) -> anyhow::Result<()> {
        if let Some(run) = run {
            return self.show_run(&run).await;
        }
        let filter = super::query([("status", status.map(|it| it.to_string())), ("team", team)]);
        let (mut runs, mut before) = (Vec::new(), Some(u64::MAX));
        while let Some(next) = before.filter(|_| runs.len() < limit) {
            let path = format!("/v1/runs?limit={}&before={next}&{filter}", limit - runs.len());
            let page: RunPage = self.fleet.get(&path).await?;
            before = page.next;
            runs.extend(page.runs);
        }
        self.show(&runs, |runs| runs_table(runs))
    }

    async fn show_run(&self, run: &str) -> anyhow::Result<()> {
        let run: RunDetail = self.fleet.get(&format!("/v1/runs/{run}")).await?;
        self.show(&run, |RunDetail { summary, result, trace_url }| {
            let answer = result.as_ref().map(logs::answer).unwrap_or_default();
            let trace = trace_url.as_ref().or(summary.trace_id.as_ref());
            let trace = trace.map(|it| format!("  Trace: {}\n", visible(it))).unwrap_or_default();
            runs_table(std::slice::from_ref(summary)) + &trace + &indented(&answer)
        })
    }

    async fn steer(
        &self,
        run: &str,
        action: &str,
        how: &impl serde::Serialize,
    ) -> anyhow::Result<()> {
        self.fleet.post::<Nothing>(&format!("/v1/runs/{run}/{action}"), how).await?;
        self.show_run(run).await
    }

    pub(super) async fn send(&self, Send { to, prompt }: Send) -> anyhow::Result<()> {
        let prompt = prompt.map_or_else(prompt_from_stdin, Ok)?;
        self.steer(&to.run, "messages", &NewMessage { prompt }).await
    }

    pub(super) async fn cancel(&self, OneRun { run }: OneRun) -> anyhow::Result<()> {
        self.steer(&run, "cancel", &Nothing {}).await
    }

    pub(super) async fn resume(&self, Resume { of, max_budget_usd }: Resume) -> anyhow::Result<()> {
        self.steer(&of.run, "resume", &Resumption { max_budget_usd: max_budget_usd.map(Dollars) })
            .await
    }

    pub(super) async fn patch(&self, OneRun { run }: OneRun) -> anyhow::Result<()> {
        let patch = self.fleet.bytes(&format!("/v1/runs/{run}/patch")).await?;
        match io::stdout().is_terminal() {
            true => {
                writeln!(io::stdout(), "{}", for_stdout(String::from_utf8_lossy(&patch).into()))?
            }
            false => io::stdout().write_all(&patch)?,
        }
        Ok(())
    }

    pub(super) async fn approve(&self, Approve { request, deny }: Approve) -> anyhow::Result<()> {
        let Some(request) = request else {
            let Approvals { approvals } = self.fleet.get("/v1/approvals").await?;
            return self.show(&approvals, |approvals| {
                let rows = approvals
                    .iter()
                    .cloned()
                    .map(|it| [it.id, it.run, it.tool_name, it.input.to_string()]);
                table(["REQUEST", "RUN", "TOOL", "INPUT"], rows)
            });
        };
        let (decision, done) = match deny {
            Some(reason) => (Decision::Deny { message: Some(reason) }, "Denied.\n"),
            None => (Decision::Allow { updated_input: None }, "Allowed.\n"),
        };
        self.fleet.post::<Nothing>(&format!("/v1/approvals/{request}"), &decision).await?;
        self.show(&json!(decision), |_| done.to_owned())
    }
}
