//! What tracing costs: the same work with a collector and without.

use anyhow::{Result, ensure};
use fleet_testkit::traces::Collector;

use crate::{
    Measured, Options,
    command::{self, User},
    features,
    meter::Cost,
    workspace::Workspace,
};

const TURNS: usize = 30;
const MOST_PERCENT: f64 = 10.0;

/// The difference is small beside the noise, so it takes this many times the runs.
const MORE_RUNS: usize = 5;

pub(crate) fn measure(options: &Options) -> Result<Vec<Measured>> {
    let (work, workspace) = (features::reading(TURNS), Workspace::generate(features::MODULES)?);
    let (runs, mut spans) = (options.runs.get() * MORE_RUNS, 0);
    let [off, on] = Cost::medians(runs, || {
        let (collector, model) = (Collector::start(), work.model());
        let mut user = User::new(&workspace, &model)?;
        user.variables.extend(collector.variable());
        let on = work.carry_out(&model, |job| user.ask(&options.fleet, job, &[]))?;
        ensure!(collector.spans().named("chat ").len() == TURNS + 1, "the trace lacks model calls");
        spans = collector.count();
        Ok([command::run(&options.fleet, &work, &workspace)?.0, on])
    })?
    .map(|cost| cost.cpu_ms);
    let percent = (on / off - 1.0) * 100.0;
    let line = format!(
        "{TURNS} turns and {spans} spans, medians of {runs}: {off:.1} ms of CPU off, {on:.1} ms on, {percent:+.1}%"
    );
    Ok(vec![(line, percent <= MOST_PERCENT)])
}
