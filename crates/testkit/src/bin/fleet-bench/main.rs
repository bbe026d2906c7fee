//! Gives Fleet and the Claude Code CLI the same work against the scripted model, and compares what it costs them.

#![expect(clippy::print_stdout, reason = "the report is this program's output")]

mod meter;
mod report;
mod scenario;
mod tracing;
mod trial;
mod workspace;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use meter::Cost;
use report::Comparison;
use scenario::Scenario;
use workspace::Workspace;

/// Compare the CPU time of Fleet and the Claude Code CLI on the same scripted work.
///
/// Exits with 1 if Fleet misses a target, and with 2 if a run fails.
#[derive(Parser)]
struct Options {
    /// The `fleet` binary, built for release
    #[arg(long, value_name = "PATH")]
    fleet: PathBuf,
    /// The Claude Code CLI. Without it, only the cost of tracing is measured
    #[arg(long, value_name = "PATH")]
    claude: Option<PathBuf>,
    /// Measured runs of each program in each scenario, after one to warm up
    #[arg(long, value_name = "N", default_value = "7")]
    runs: NonZeroUsize,
}

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let outcome = match arguments.as_slice() {
        [_, flag, command @ ..] if flag == meter::FLAG => meter::main(command),
        _ => benchmark(&Options::parse_from(arguments)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("fleet-bench: {error:#}");
        ExitCode::from(2)
    })
}

fn benchmark(options: &Options) -> Result<ExitCode> {
    let workspace = Workspace::generate().context("cannot generate the source tree")?;
    let (scenarios, mut comparisons) = (scenario::all(&workspace), Vec::new());
    if let Some(claude) = &options.claude {
        for scenario in &scenarios {
            eprintln!("Measuring: {}", scenario.name);
            comparisons.push(compare(scenario, &workspace, claude, options)?);
        }
        println!("{}", report::table(&comparisons));
        println!(
            "Medians of {} runs. CPU is user plus system time, child processes included.",
            options.runs
        );
    }
    let longest = scenarios.iter().max_by_key(|it| it.steps.len()).context("no scenario")?;
    let (line, is_cheap) =
        tracing::measure(&options.fleet, longest, &workspace, options.runs.get())?;
    println!("{line}");
    Ok(if is_cheap && comparisons.iter().all(Comparison::meets_target) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The programs take turns, so that a change in the machine's load falls on both.
fn compare(
    scenario: &Scenario,
    workspace: &Workspace,
    claude_code: &Path,
    options: &Options,
) -> Result<Comparison> {
    let (mut fleet, mut claude) = (Vec::new(), Vec::new());
    for round in 0..=options.runs.get() {
        for (program, costs) in [(&*options.fleet, &mut fleet), (claude_code, &mut claude)] {
            let cost = trial::run(program, scenario, workspace, &[]).with_context(|| {
                format!("{} failed in \"{}\"", program.display(), scenario.name)
            })?;
            let is_warm = round > 0;
            costs.extend(is_warm.then_some(cost));
        }
    }
    Ok(Comparison {
        scenario: scenario.name,
        target: scenario.target,
        fleet: Cost::median(&fleet),
        claude: Cost::median(&claude),
    })
}
