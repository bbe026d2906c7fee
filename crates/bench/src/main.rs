//! Measures Fleet against its targets, on the scripted model.

#![expect(clippy::print_stdout, reason = "the report is this program's output")]

mod cluster;
mod command;
mod crowds;
mod features;
mod floor;
mod grants;
mod growth;
mod interfaces;
mod library;
mod meter;
mod peer;
mod reactions;
mod reviews;
mod search;
mod service;
mod tracing;
mod work;
mod workspace;

use std::{
    ffi::OsString,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Measure Fleet against its targets. Exits with 1 if it misses one, and with 2 if a run fails.
#[derive(Parser)]
struct Options {
    /// The `fleet` binary, built for release
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    fleet: PathBuf,
    /// The Claude Code CLI
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    claude: Option<PathBuf>,
    /// A Python that has the Agent SDK
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    python: Option<PathBuf>,
    /// Measured runs of a short piece of work, after one to warm up. Long ones get fewer
    #[arg(long, value_name = "N", default_value = "7")]
    runs: NonZeroUsize,
    /// Only the features whose names hold this, in the measurement `interfaces`
    #[arg(long, value_name = "TEXT", default_value = "")]
    feature: String,
    /// Only these measurements
    #[arg(value_parser = MEASUREMENTS.map(|(name, _)| name))]
    only: Vec<String>,
}

fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(path)
}

impl Options {
    fn claude(&self) -> Result<&Path> {
        self.claude.as_deref().context("name the Claude Code CLI with --claude")
    }
}

/// A line of the report, and whether it meets its target. One without a target does.
type Measured = (String, bool);
type Measurement = fn(&Options) -> Result<Vec<Measured>>;

const MEASUREMENTS: [(&str, Measurement); 18] = [
    ("peer", peer::short_runs),
    ("subagents", peer::subagents),
    ("resume", peer::resume),
    ("floor", floor::measure),
    ("tracing", tracing::measure),
    ("interfaces", interfaces::measure),
    ("search", search::measure),
    ("planning", reviews::planning),
    ("reviews", reviews::through_each_interface),
    ("start-up", growth::start_up),
    ("grants", grants::measure),
    ("turn", reactions::median_turn),
    ("limit", reactions::stop_at_the_limit),
    ("move", reactions::move_after_a_kill),
    ("throughput", crowds::throughput),
    ("memory", crowds::memory),
    ("webhook", service::latency),
    ("burst", service::burst),
];

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let outcome = match arguments.as_slice() {
        [_, flag, command @ ..] if flag == meter::FLAG => meter::main(command),
        [_, flag, job] if flag == library::FLAG => library::run(job),
        [_, flag, url, file] if flag == floor::FLAG => floor::run(url, file.as_ref()),
        _ => benchmark(&Options::parse_from(arguments)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("fleet-bench: {error:#}");
        ExitCode::from(2)
    })
}

fn benchmark(options: &Options) -> Result<ExitCode> {
    for program in [&options.fleet].into_iter().chain(&options.claude) {
        meter::evict(program).with_context(|| program.display().to_string())?;
    }
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 20), most)?;
    let mut code = ExitCode::SUCCESS;
    for (name, measure) in MEASUREMENTS {
        if options.only.is_empty() || options.only.iter().any(|only| only == name) {
            let lines = measure(options).context(name)?;
            println!("\n## {name}\n");
            for (line, is_met) in lines {
                println!("{line}{}", if is_met { "" } else { " MISSED" });
                code = if is_met { code } else { ExitCode::FAILURE };
            }
        }
    }
    Ok(code)
}
