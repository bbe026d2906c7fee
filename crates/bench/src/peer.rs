//! Fleet beside the Claude Code CLI, on the same work.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use fleet_testkit::{Gate, ScriptedModel};

use crate::{
    Measured, Options,
    command::{self, User},
    features::{self, MODULES},
    meter::{Cost, clock_ms, millis},
    work::{Work, is_subagent},
    workspace::Workspace,
};

const SUBAGENTS: usize = 100;
const RESUMED_TURNS: usize = 1_000;
const MOST_LONG_RUNS: usize = 3;

/// The peer must take at least `target` times as much.
fn ratio(what: &str, [fleet, peer]: [f64; 2], unit: &str, target: f64) -> Measured {
    let line = format!(
        "{what}: {fleet:.2} {unit} beside {peer:.2} {unit}, 1/{:.1}; the target is 1/{target}",
        peer / fleet
    );
    (line, fleet * target <= peer)
}

fn side_by_side(work: &Work, runs: usize, options: &Options) -> Result<[Cost; 2]> {
    let (workspace, peer) = (Workspace::generate(MODULES)?, options.claude()?);
    Cost::medians(runs, || {
        Ok([
            command::run(&options.fleet, work, &workspace)?.0,
            command::run(peer, work, &workspace)?.0,
        ])
    })
}

pub(crate) fn short_runs(options: &Options) -> Result<Vec<Measured>> {
    let mut lines = Vec::new();
    for (name, turns, target) in [("one turn", 0, 15.0), ("30 turns of Read and Grep", 30, 10.0)] {
        let costs = side_by_side(&features::reading(turns), options.runs.get(), options)?;
        lines.push(ratio(&format!("{name}, CPU"), costs.map(|it| it.cpu_ms), "ms", target));
        lines.push(ratio(&format!("{name}, peak memory"), costs.map(|it| it.rss_mb), "MB", 5.0));
    }
    Ok(lines)
}

/// The CPU that each program takes for a turn, its start included.
fn cpu_for_a_turn(work: &Work, options: &Options) -> Result<[f64; 2]> {
    let turns = work.turns.len() + 1 + work.subagents.0 * (work.subagents.1.len() + 1);
    Ok(side_by_side(work, options.runs.get().min(MOST_LONG_RUNS), options)?
        .map(|it| it.cpu_ms / turns as f64))
}

/// The peer's, in whichever way of working suits it best.
pub(crate) fn least_cpu_for_a_turn(options: &Options) -> Result<f64> {
    let ways = [features::reading(30), features::listing(100), features::delegating(SUBAGENTS)];
    ways.iter().try_fold(f64::MAX, |least, work| Ok(least.min(cpu_for_a_turn(work, options)?[1])))
}

pub(crate) fn subagents(options: &Options) -> Result<Vec<Measured>> {
    // No subagent gets its first reply until all have asked for it.
    let (work, gate, asking) =
        (features::delegating(SUBAGENTS), Gate::default(), AtomicUsize::new(0));
    let script = work.clone();
    let model = ScriptedModel::start(move |request| {
        if !is_subagent(request) {
            return script.reply(request);
        }
        if asking.fetch_add(1, Ordering::Relaxed) + 1 == SUBAGENTS {
            gate.open();
        }
        script.reply(request).held_by(&gate)
    });
    let workspace = Workspace::generate(MODULES)?;
    work.carry_out(&model, |job| User::new(&workspace, &model)?.ask(&options.fleet, job, &[]))?;
    ensure!(model.most_overlapping() == SUBAGENTS, "they did not all run at once");
    Ok(vec![ratio(
        &format!("{SUBAGENTS} subagents at once, CPU for a turn"),
        cpu_for_a_turn(&work, options)?,
        "ms",
        10.0,
    )])
}

pub(crate) fn resume(options: &Options) -> Result<Vec<Measured>> {
    let work = Work { follow_up: Some("Go on."), ..features::listing(RESUMED_TURNS) };
    let (workspace, mut costs) = (Workspace::generate(MODULES)?, [Cost::default(); 2]);
    for (program, cost) in [&options.fleet, options.claude()?].into_iter().zip(&mut costs) {
        let model = work.model();
        let user = User::new(&workspace, &model)?;
        let (result, _) = user.ask(program, &work.job, &[])?;
        work.check(&model, &result)?;
        // The model's own time for so long a request is no part of a resume.
        let until_it_asks = |job: &_| {
            let (result, cost) = user.ask(program, job, &[])?;
            let arrived = model.calls().pop().context("it never asked the model")?.arrived;
            let wall_ms = clock_ms()? - millis(arrived.elapsed()) - cost.began_ms;
            Ok((result, Cost { wall_ms, ..cost }))
        };
        [*cost] = Cost::medians(options.runs.get(), || {
            Ok([work.follow(&model, &result, until_it_asks)?])
        })?;
    }
    Ok(vec![
        ratio(
            &format!("resuming {RESUMED_TURNS} turns, until the model is asked"),
            costs.map(|it| it.wall_ms),
            "ms",
            10.0,
        ),
        ratio("its CPU", costs.map(|it| it.cpu_ms), "ms", 10.0),
    ])
}
