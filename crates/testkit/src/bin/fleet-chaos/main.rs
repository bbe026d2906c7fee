//! Runs a fleet on three NATS servers through seeded faults, and then checks its promises against the model's own log.

#![expect(clippy::print_stdout, reason = "the report is this program's output")]

mod audit;
mod faults;
mod leaders;
mod soak;
mod work;
mod world;

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, sync::Mutex, time::Instant};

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
    #[arg(long, default_value = "100")]
    faults: NonZeroUsize,
    /// Freeze and cut off NATS servers even while they lead a stream, which 2.9.10 does not always survive
    #[arg(long)]
    hit_leaders: bool,
    /// Repeat the runs and faults for this long, with sandboxes, and check that nothing piles up
    #[arg(long, value_name = "MINUTES")]
    soak: Option<u64>,
    /// After a failure, leave the fleet running for this many seconds, to be looked at
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    linger: u64,
}

/// Submits a round's runs and inflicts its faults, and gives the runs' ids.
fn round(
    world: &mut world::World,
    work: &work::Work,
    options: &Options,
    round: usize,
) -> Vec<String> {
    let (apis, runs) = (world.apis.clone(), Mutex::new(Vec::new()));
    let first_of =
        |fault: usize| round * options.runs + fault * options.runs / options.faults.get();
    faults::inflict(world, options, options.seed + round as u64, |fault| {
        let batch = (first_of(fault)..first_of(fault + 1)).map(|number| work.submit(&apis, number));
        runs.lock().expect("no submission failed").extend(batch);
    });
    runs.into_inner().expect("no submission failed")
}

fn main() -> ExitCode {
    let (options, started) = (Options::parse(), Instant::now());
    let fleet = std::path::absolute(&options.fleet).expect("the binary's path");
    let work = work::Work::new(options.soak.is_some());
    let mut world = world::World::start(&fleet, &work.model, options.soak.is_some());
    work::limit_the_poor(&world.apis, options.runs);
    let broken = match options.soak {
        Some(minutes) => soak::soak(&mut world, &work, &options, minutes),
        None => {
            let runs = round(&mut world, &work, &options, 0);
            audit::audit(&mut world, &work, &runs)
        }
    };
    println!("Seed {}: ended after {:.0?}.", options.seed, started.elapsed());
    broken.iter().for_each(|promise| println!("BROKEN: {promise}"));
    if broken.is_empty() {
        return ExitCode::SUCCESS;
    }
    world.processes().for_each(|process| println!("--\n{}", process.log()));
    std::thread::sleep(std::time::Duration::from_secs(options.linger));
    ExitCode::FAILURE
}
