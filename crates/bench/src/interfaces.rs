//! Each feature through each interface, at its usual size and at ten times that.

use std::{fs, time::Instant};

use anyhow::{Context, Result};
use fleet_testkit::ScriptedModel;
use serde_json::{Value, json};

use crate::{
    Measured, Options,
    cluster::Cluster,
    command::{SANDBOX, User},
    features, library,
    meter::{Cost, millis},
    work::{ALLOWED, Job, MODEL, Work},
    workspace::Workspace,
};

const MOST_RUNS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interface {
    Cli,
    Library,
    Python,
    Http,
    Nats,
    Sandbox,
}

const ALL: [Interface; 6] = [
    Interface::Cli,
    Interface::Library,
    Interface::Python,
    Interface::Http,
    Interface::Nats,
    Interface::Sandbox,
];

pub(crate) fn measure(options: &Options) -> Result<Vec<Measured>> {
    let mut rows = vec![
        "| CPU / wall time, in ms | Size | CLI | Library | Python SDK | HTTP | HTTP on NATS | Sandbox |".to_owned(),
        format!("| --- |{}", " ---: |".repeat(ALL.len() + 1)),
    ];
    let workspace = Workspace::generate(features::MODULES)?;
    for (name, unit, usual, work_of) in
        features::ALL.into_iter().filter(|it| it.0.contains(&options.feature))
    {
        for size in [usual, usual * 10] {
            let work = work_of(size);
            let cell = |interface| {
                // A sandbox has no network, and so no WebFetch.
                if interface == Interface::Sandbox && work.private_host.is_some() {
                    return Ok("off".to_owned());
                }
                let once = || Ok([through(interface, &work, &workspace, options)?]);
                let costs = Cost::medians(options.runs.get().min(MOST_RUNS), once);
                let [cost] = costs.with_context(|| format!("{name} through {interface:?}"))?;
                Ok(format!("{:.0} / {:.0}", cost.cpu_ms, cost.wall_ms))
            };
            let cells = ALL.into_iter().map(cell).collect::<Result<Vec<_>>>()?;
            rows.push(format!("| {name} | {size} {unit} | {} |", cells.join(" | ")));
        }
    }
    Ok(rows.into_iter().map(|row| (row, true)).collect())
}

fn through(
    interface: Interface,
    work: &Work,
    workspace: &Workspace,
    options: &Options,
) -> Result<Cost> {
    workspace.git("clean --force -d")?;
    let model = work.model();
    let mut user = User::new(workspace, &model)?;
    if let Some(host) = &work.private_host {
        let file = user.home.path().join("fleet.toml");
        fs::write(&file, format!("version = 1\n[web]\nprivate_hosts = ['{host}']\n"))?;
        user.variables.push(("FLEET_CONFIG", file.display().to_string()));
    }
    let fleet = &options.fleet;
    match interface {
        Interface::Cli => work.carry_out(&model, |job| user.ask(fleet, job, &[])),
        Interface::Sandbox => work.carry_out(&model, |job| user.ask(fleet, job, &SANDBOX)),
        Interface::Library => work.carry_out(&model, |job| {
            user.result_of(&std::env::current_exe()?, [library::FLAG, &json!(job).to_string()])
        }),
        Interface::Python => work.carry_out(&model, |job| {
            let python = options
                .python
                .as_ref()
                .context("name a Python that has the Agent SDK with --python")?;
            let arguments = [
                "-c",
                include_str!("query.py"),
                &fleet.to_string_lossy(),
                MODEL,
                ALLOWED,
                &json!(job).to_string(),
            ];
            let (mut result, _) = user.result_of(python, arguments)?;
            let cost = serde_json::from_value(result["cost"].take())?;
            Ok((result, cost))
        }),
        Interface::Http | Interface::Nats => served(
            usize::from(interface == Interface::Nats),
            work,
            workspace,
            &model,
            &user,
            options,
        ),
    }
}

/// On a copy of the repository. A first run, which is not counted, has brought that into the worker's cache.
fn served(
    workers: usize,
    work: &Work,
    workspace: &Workspace,
    model: &ScriptedModel,
    user: &User,
    options: &Options,
) -> Result<Cost> {
    let url = workspace.root().display().to_string();
    let flags = ["--allow=commands,hooks,mcp", "--allow-repository", &url];
    let cluster = Cluster::start_with(&options.fleet, model, workers, 128, &flags, &user.variables);
    let repository = json!({"url": url, "ref": "main"});
    // Its limit ends it before any call.
    cluster.api.result(
        &cluster
            .api
            .submit("Warm up", json!({"repository": repository, "maxBudgetUsd": 0.000_001})),
    );
    let mut last_event = String::new();
    work.carry_out(model, |job| {
        let (cpu_before, began) = (cluster.cpu_ms()?, Instant::now());
        let id = match &job.resume {
            Some(id) => {
                cluster
                    .api
                    .call(&format!("POST /v1/runs/{id}/messages"), json!({"prompt": job.prompt}));
                id.clone()
            }
            None => cluster.api.submit(&job.prompt, options_of(job, &repository)),
        };
        let last = cluster.api.events(&id, &last_event).pop().context("the run has no events")?;
        let cost = Cost {
            wall_ms: millis(began.elapsed()),
            cpu_ms: cluster.cpu_ms()? - cpu_before,
            ..Cost::default()
        };
        last_event = last.id.unwrap_or_default();
        Ok((last.message, cost))
    })
}

fn options_of(job: &Job, repository: &Value) -> Value {
    let mut options = json!({
        "model": MODEL, "allowedTools": Vec::from_iter(ALLOWED.split(',')), "repository": repository, "hooks": job.hooks,
        "mcpServers": job.mcp_servers, "agentTeams": job.has_team, "includePartialMessages": job.streams,
        "outputFormat": job.schema.as_ref().map(|schema| json!({"type": "json_schema", "schema": schema})),
    });
    options
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    options
}
