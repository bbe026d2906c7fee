//! Measures a fleet on NATS against its targets.

#![expect(clippy::print_stdout, reason = "the report is this program's output")]

mod crowds;
mod reactions;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use fleet_testkit::{Api, NatsServer, Process, ScriptedModel};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Measure a fleet on one NATS server, with default settings. Exits with 1 if it misses a target.
#[derive(Parser)]
struct Options {
    /// The `fleet` binary, built for release
    #[arg(long, value_name = "PATH")]
    fleet: PathBuf,
    /// Only the measurements whose names hold this
    only: Option<String>,
}

/// A figure, and whether it meets its target.
type Measured = (String, bool);
type Measurement = fn(&Path) -> Measured;

struct Cluster {
    api: Api,
    workers: Vec<Process>,
    server: Process,
    nats: NatsServer,
}

impl Cluster {
    fn start(
        fleet: &Path,
        model: &ScriptedModel,
        workers: usize,
        slots: usize,
        serve: &[&str],
    ) -> Self {
        let nats = NatsServer::start("");
        let url = format!("--nats={}", nats.url());
        let server = Process::start(
            fleet,
            model,
            &[&["serve", "--listen=127.0.0.1:0", &url], serve].concat(),
        );
        let api = server.api();
        let worker = |number| {
            Process::start(
                fleet,
                model,
                &["worker", &url, &format!("--name={number}"), &format!("--slots={slots}")],
            )
        };
        let workers: Vec<_> = (0..workers).map(worker).collect();
        api.await_workers(workers.len());
        Self { api, workers, server, nats }
    }
}

fn main() -> ExitCode {
    let Options { fleet, only } = Options::parse();
    let fleet = std::path::absolute(fleet).expect("the binary's path");
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).expect("the limit on files");
    setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 20), most)
        .expect("a soft limit can be raised");
    let measurements: [(&str, Measurement); 5] = [
        ("median turn", reactions::median_turn),
        ("stop at the limit", reactions::stop_at_the_limit),
        ("move after a kill", reactions::move_after_a_kill),
        ("throughput", crowds::throughput),
        ("memory", crowds::memory),
    ];
    let mut code = ExitCode::SUCCESS;
    for (name, measure) in
        measurements.into_iter().filter(|(name, _)| only.iter().all(|it| name.contains(it)))
    {
        let (figure, is_met) = measure(&fleet);
        println!("{name}: {figure}{}", if is_met { "" } else { " MISSED" });
        code = if is_met { code } else { ExitCode::FAILURE };
    }
    code
}
