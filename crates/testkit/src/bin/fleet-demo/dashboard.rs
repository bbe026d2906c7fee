//! Keeps a fleet at work for its dashboard to show. The model is always the scripted one, so it costs nothing.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use fleet_testkit::{
    Api, Process, ScriptedModel,
    forge::{TestForge, WEBHOOK_SECRET, Webhook},
};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    AFTER, commit,
    tasks::{self, PULLS, TASKS},
};

const RULES: &str = "version = 1
poll_secs = 0
[[repositories]]
match = '*'
team = 'web'
reviewers = ['correctness', 'security', 'tests', 'style']";

const PAUSE: Duration = Duration::from_secs(5);

/// The scripted model remembers every call, so the work must end.
const MOST_RUNS: usize = 400;

pub(crate) fn show(fleet: &Path, repository: &Path) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    let model = ScriptedModel::start(tasks::reply);
    let allowed = format!("--allow-repository={}", repository.display());
    let (forge, rules) = (TestForge::github(repository), repository.with_file_name("reviews.toml"));
    std::fs::write(&rules, RULES)?;
    let flags = ["serve", "--listen=127.0.0.1:0", "--name=demo", "--slots=24", &allowed];
    let server = Process::start_with(fleet, &model, &flags, |command| {
        command
            .envs(forge.variables.clone())
            .env("GITHUB_WEBHOOK_SECRET", WEBHOOK_SECRET)
            .env("FLEET_REVIEWS", &rules)
    });
    let admin = server.api();
    for (scope, period, dollars) in [
        ("fleet", "day", 150),
        ("team:web", "day", 60),
        ("team:payments", "day", 25),
        ("team:platform", "month", 80),
    ] {
        admin.call(
            "PUT /v1/budget/limits",
            json!({"scope": scope, "period": period, "limit_usd": dollars}),
        );
    }
    let submitters = TASKS.each_ref().map(|task| {
        let made = admin.call(
            "POST /v1/tokens",
            json!({"name": task.submitter, "role": "member", "team": task.team}),
        );
        Api::new(&admin.url, made["token"].as_str().unwrap_or_default())
    });
    open(&format!("{}/#/?token={}", admin.url, admin.token));

    for (count, (task, submitter)) in TASKS.iter().zip(&submitters).cycle().enumerate() {
        let is_asking = || admin.send("GET /v1/approvals", &[], "").1.contains("tool_name");
        if count < MOST_RUNS && !(task.asks && is_asking()) {
            let options = json!({
                "repository": {"url": repository, "ref": "change"},
                "maxBudgetUsd": task.budget,
                "askForApproval": task.asks,
                "disallowedTools": ["Read(.env)"],
            });
            submitter.send(
                "POST /v1/runs",
                &[],
                json!({"prompt": task.prompt, "options": options}).to_string(),
            );
        }
        if count < MOST_RUNS && count % TASKS.len() == 0 {
            propose(&forge, repository, count / TASKS.len())?.send(&admin);
        }
        let pause = if count < TASKS.len() { PAUSE / 10 } else { PAUSE };
        if runtime.block_on(async { tokio::time::timeout(pause, interrupts.recv()).await }).is_ok()
        {
            break;
        }
    }
    Ok(())
}

/// Each pull request differs a little, or its reviewers' work would be reused.
fn propose(forge: &TestForge, repository: &Path, round: usize) -> anyhow::Result<Webhook> {
    let (name, code) = AFTER[0];
    commit(repository, "change", &[(name, &format!("{code}\n\nREVISION = {round}\n"))])?;
    forge.edit(json!({"title": PULLS[round % PULLS.len()]}));
    forge.push();
    Ok(forge.webhook(8 + round as u64))
}

fn open(url: &str) {
    eprintln!(
        "A real fleet is at work with a SCRIPTED model and an imitation of GitHub. The cost is simulated.\n\n  \
         {url}\n\nPress Ctrl-C to stop it."
    );
    if io::stderr().is_terminal() {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let _ = Command::new(opener).arg(url).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}
