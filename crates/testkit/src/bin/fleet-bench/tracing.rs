//! What tracing costs: the same work with a collector and without.

use std::path::Path;

use anyhow::{Result, ensure};
use fleet_testkit::traces::Collector;

use crate::{meter::Cost, scenario::Scenario, trial, workspace::Workspace};

const MOST_PERCENT: f64 = 10.0;

/// The difference is small beside the noise, so it takes this many times the runs.
const MORE_RUNS: usize = 5;

/// Gives a line for the report, and whether the target is met.
pub(crate) fn measure(
    fleet: &Path,
    scenario: &Scenario,
    workspace: &Workspace,
    runs: usize,
) -> Result<(String, bool)> {
    let (mut off, mut on, mut spans) = (Vec::new(), Vec::new(), 0);
    for _ in 0..=runs * MORE_RUNS {
        off.push(trial::run(fleet, scenario, workspace, &[])?);
        let collector = Collector::start();
        on.push(trial::run(fleet, scenario, workspace, &collector.variable())?);
        let (calls, expected) = (collector.spans().named("chat ").len(), scenario.steps.len() + 1);
        ensure!(calls == expected, "the trace has {calls} model calls instead of {expected}");
        spans = collector.count();
    }
    let [off, on] = [off, on].map(|costs| Cost::median(&costs[1..]).cpu_micros as f64 / 1e3);
    let percent = (on / off - 1.0) * 100.0;
    let is_met = percent <= MOST_PERCENT;
    let line = format!(
        "Tracing \"{}\" ({spans} spans, medians of {} runs): {off:.1} ms of CPU off, {on:.1} ms on, {percent:+.1}%. At most {MOST_PERCENT}%: {}.",
        scenario.name,
        runs * MORE_RUNS,
        if is_met { "met" } else { "**missed**" }
    );
    Ok((line, is_met))
}
