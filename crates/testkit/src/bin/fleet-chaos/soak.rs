//! Round after round of faults, with ended runs deleted at once. Whatever still grows is a leak.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use fleet_testkit::{Process, eventually};

use crate::{Options, audit, work::Work, world::World};

/// Each figure's name, and by how much its peak in the second half may pass that in the first.
const FIGURES: [(&str, f64); 9] = [
    ("worker MB", 5.0),
    ("server MB", 5.0),
    ("worker descriptors", 10.0),
    ("server descriptors", 10.0),
    ("processes", 0.0),
    ("containers", 1.0),
    ("workers' folders KB", 100.0),
    // The ledger and the registry are among them, and ended runs go once a minute.
    ("journals KB", 4_000.0),
    // It is kept for seven days, whatever becomes of its run.
    ("mail KB", f64::INFINITY),
];

/// Prints the figures after each round, and gives what has grown and the promises that were broken.
pub(crate) fn soak(world: &mut World, work: &Work, options: &Options, minutes: u64) -> Vec<String> {
    let (started, mut samples) = (Instant::now(), Vec::new());
    while started.elapsed() < Duration::from_secs(minutes * 60) || samples.len() < 2 {
        crate::round(world, work, options, samples.len());
        if let Err(stuck) = audit::settle(world) {
            return stuck;
        }
        let sample = sample(world);
        let shown =
            FIGURES.iter().zip(sample).map(|((name, _), figure)| format!("{name} {figure:.0}"));
        println!("After {:.0?}: {}.", started.elapsed(), Vec::from_iter(shown).join(", "));
        samples.push(sample);
    }
    println!(
        "{} runs and {} faults.",
        samples.len() * options.runs,
        samples.len() * options.faults.get()
    );
    let mut broken = audit::witnessed(world, work, options.runs);
    let (earlier, later) = samples.split_at(samples.len() / 2);
    for (index, (name, leeway)) in FIGURES.into_iter().enumerate() {
        let [before, after] =
            [earlier, later].map(|half| half.iter().map(|it| it[index]).fold(0.0, f64::max));
        broken.extend(
            (after > before + leeway)
                .then(|| format!("{name} grew from {before:.0} to {after:.0}")),
        );
    }
    broken
}

fn sample(world: &mut World) -> [f64; FIGURES.len()] {
    // Containers and commands go a moment after their runs end.
    std::thread::sleep(Duration::from_secs(3));
    let (worker, server) = (&world.workers[0].process, &world.servers[0].process);
    let workers = || world.workers.iter().map(|member| &member.process);
    let stored = |stream: &str| {
        let ask = || {
            world.nats.iter().find_map(|it| {
                it.ask(&format!("STREAM.INFO.fleet_{stream}"))?["state"]["bytes"].as_f64()
            })
        };
        eventually("NATS answers", ask) / 1e3
    };
    [
        megabytes(worker),
        megabytes(server),
        descriptors(worker),
        descriptors(server),
        workers().flat_map(Process::offspring).count() as f64,
        workers().map(containers).sum(),
        workers().map(|it| bytes_under(&it.home().join(".local"))).sum::<u64>() as f64 / 1e3,
        ["journals", "tickets", "blobs"].map(stored).iter().sum(),
        ["mail", "parcels"].map(stored).iter().sum(),
    ]
}

fn megabytes(process: &Process) -> f64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", process.id())).expect("the process is there");
    let own = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).expect("its memory");
    own.trim().trim_end_matches(" kB").parse::<f64>().expect("kilobytes") * 1_024.0 / 1e6
}

/// Fleet lets only root list them.
fn descriptors(process: &Process) -> f64 {
    fs::read_dir(format!("/proc/{}/fd", process.id())).expect("a soak runs as root").count() as f64
}

fn containers(worker: &Process) -> f64 {
    let mut docker = Command::new("docker");
    docker.args([
        "--host=unix:///var/run/docker.sock",
        "ps",
        "--all",
        r#"--format={{.Label "fleet.sandbox.fleet"}}"#,
    ]);
    let labels =
        String::from_utf8_lossy(&docker.output().expect("docker starts").stdout).into_owned();
    labels.lines().filter(|label| Path::new(label).starts_with(worker.home())).count() as f64
}

/// An empty file or folder counts as a block.
fn bytes_under(path: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => bytes_under(&entry.path()),
        found => found.map_or(0, |file| file.len().max(4_096)),
    };
    4_096 + fs::read_dir(path).into_iter().flatten().flatten().map(size).sum::<u64>()
}
