//! Runs a fleet on three NATS servers through seeded faults, and then checks its promises against the model's own log.

#![expect(clippy::print_stdout, reason = "the report is this program's output")]

mod audit;
mod faults;
mod work;
mod world;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use clap::Parser;

/// Kill, freeze and cut off a fleet's processes while it works, and check that it keeps its promises.
#[derive(Parser)]
struct Options {
    /// The `fleet` binary
    #[arg(long, value_name = "PATH")]
    fleet: PathBuf,
    /// Decides the faults, their victims and their lengths
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many runs to submit
    #[arg(long, default_value_t = 1_000)]
    runs: usize,
    /// How many faults to cause; every ten hold one of each kind
    #[arg(long, default_value_t = 100)]
    faults: usize,
}

fn main() -> ExitCode {
    let (options, started) = (Options::parse(), Instant::now());
    let fleet = std::path::absolute(&options.fleet).expect("the binary's path");
    let work = work::Work::new();
    let mut world = world::World::start(&fleet, &work.model);
    let (apis, progress) = (world.apis.clone(), faults::Progress::default());
    let runs = std::thread::scope(|scope| {
        let submitting =
            scope.spawn(|| work.submit(&apis, options.runs, options.faults, &progress));
        faults::inflict(&mut world, options.seed, options.faults, &progress);
        submitting.join().expect("every run is accepted")
    });
    let broken = audit::audit(&mut world, &work, &runs);
    println!(
        "Seed {}: {} runs and {} faults in {:.0?}.",
        options.seed,
        runs.len(),
        options.faults,
        started.elapsed()
    );
    broken.iter().for_each(|promise| println!("BROKEN: {promise}"));
    if broken.is_empty() {
        return ExitCode::SUCCESS;
    }
    world.processes().for_each(|process| println!("--\n{}", process.log()));
    ExitCode::FAILURE
}
