//! Planning a large review, and a whole review through each interface.

use std::time::Instant;

use anyhow::{Result, ensure};
use fleet_testkit::{
    Reply, ScriptedModel,
    forge::{Service, TestForge},
};
use serde_json::{Value, json};

use crate::{
    Measured, Options,
    cluster::cpu_ms_of_all,
    command::{SANDBOX, User},
    meter::{Cost, millis},
    service::RULES,
    workspace::{Workspace, path_of},
};

const PLANNED_FILES: usize = 3_000;
const REVIEW: [&str; 3] = ["review", "--base=main", "--format=json"];

/// Each reviewer of the first module reports its first added line, and the verifier agrees.
pub(crate) fn model() -> ScriptedModel {
    ScriptedModel::start(|request| {
        let (prompt, path) = (request.prompt(), path_of(0));
        let diff = prompt.split_once(&path).map_or("", |(_, rest)| rest);
        let added = diff.lines().find_map(|row| Some(row.strip_prefix('+')?.split_once('|')?.1));
        match added.filter(|_| request.turn() == 0) {
            None => Reply::text("Done."),
            Some(_) if request.tool_names().contains(&"Verdict") => {
                Reply::tool("Verdict", json!({"confirmed": true, "reason": "Checked."}))
            }
            Some(quote) => {
                let title = format!("Fault{}", quote.replace(|c: char| !c.is_ascii_digit(), ""));
                let finding = json!({"path": path, "line": 10, "quote": quote, "severity": "high", "title": title, "body": "It fails."});
                Reply::tool("ReportFinding", finding)
            }
        }
    })
}

pub(crate) fn planning(options: &Options) -> Result<Vec<Measured>> {
    let (workspace, model) = (Workspace::changed(PLANNED_FILES)?, model());
    let user = User::new(&workspace, &model)?;
    let [plan, diff] = Cost::medians(options.runs.get(), || {
        let (plan, cost) = user.run(&options.fleet, [&REVIEW[..], &["--dry-run"]].concat())?;
        ensure!(plan.contains(&path_of(PLANNED_FILES - 1)), "the plan lacks a file");
        Ok([cost, user.run("git", ["diff", "main...change"])?.1])
    })?
    .map(|cost| cost.wall_ms);
    let line = format!(
        "planning {PLANNED_FILES} files: {plan:.0} ms, beside {diff:.0} ms for git diff; the target is twice that and 100 ms"
    );
    Ok(vec![(line, plan <= 2.0 * diff + 100.0)])
}

pub(crate) fn through_each_interface(options: &Options) -> Result<Vec<Measured>> {
    let mut rows = vec![
        "| CPU / wall time, in ms | `fleet review` | With sandboxes | Webhook | Webhook on NATS |"
            .to_owned(),
        "| --- | ---: | ---: | ---: | ---: |".to_owned(),
    ];
    for files in [30, 300] {
        let (workspace, model) = (Workspace::changed(files)?, model());
        let local = |more: &[&str]| {
            let (report, cost) =
                User::new(&workspace, &model)?.run(&options.fleet, [&REVIEW, more].concat())?;
            check(&serde_json::from_str(&report)?).map(|()| cost)
        };
        let served = |workers| {
            let forge = TestForge::github(workspace.root());
            let service = Service::start(&options.fleet, &model, &forge, workers, RULES);
            let cpu_ms = || cpu_ms_of_all(&service.server, &service.workers, service.nats.as_ref());
            let (cpu_before, began) = (cpu_ms()?, Instant::now());
            service.hear(&forge.webhook(7));
            check(&service.settle(1)["report"])?;
            anyhow::Ok(Cost {
                wall_ms: millis(began.elapsed()),
                cpu_ms: cpu_ms()? - cpu_before,
                ..Cost::default()
            })
        };
        let costs =
            Cost::medians(3, || Ok([local(&[])?, local(&SANDBOX)?, served(0)?, served(1)?]))?;
        rows.push(format!(
            "| {files} files | {} |",
            costs.map(|it| format!("{:.0} / {:.0}", it.cpu_ms, it.wall_ms)).join(" | ")
        ));
    }
    Ok(rows.into_iter().map(|row| (row, true)).collect())
}

fn check(report: &Value) -> Result<()> {
    ensure!(
        report["status"] == "complete" && report["findings"][0]["verified"] == true,
        "the review fell short: {:.2000}",
        report.to_string()
    );
    Ok(())
}
