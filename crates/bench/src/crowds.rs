//! What many agents cost.

use std::{fs, time::Instant};

use anyhow::Result;
use fleet_testkit::{Api, Gate, Reply, ScriptedModel, eventually};
use serde_json::json;

use crate::{Measured, Options, cluster::Cluster, meter::cpu_ms_of, peer};

const SUBMITTERS: usize = 8;

fn submit(api: &Api, runs: usize, prompt: impl Fn(usize) -> String + Sync) {
    std::thread::scope(|scope| {
        for first in 0..SUBMITTERS {
            let numbers = (first..runs).step_by(SUBMITTERS);
            scope.spawn(|| numbers.for_each(|number| drop(api.submit(&prompt(number), json!({})))));
        }
    });
}

fn await_all(api: &Api) {
    let none = |status| api.get(&format!("/v1/runs?limit=1&status={status}"))["runs"] == json!([]);
    eventually("every run has ended", || (none("queued") && none("running")).then_some(()));
    assert!(none("failed"), "a run failed");
}

fn peak_megabytes(process: u32) -> f64 {
    let status =
        fs::read_to_string(format!("/proc/{process}/status")).expect("the process is there");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak");
    line.trim().trim_end_matches(" kB").parse::<f64>().expect("kilobytes") * 1_024.0 / 1e6
}

/// 1,000 runs of ten turns, with a model that answers at once.
pub(crate) fn throughput(options: &Options) -> Result<Vec<Measured>> {
    let fleet = &options.fleet;
    let model = ScriptedModel::start(|request| match request.turn() {
        9 => Reply::text("Done."),
        _ => Reply::tool("Glob", json!({"pattern": "*"})),
    });
    let (cluster, started) = (Cluster::start(fleet, &model, 1, 1_000, &[]), Instant::now());
    submit(&cluster.api, 1_000, |number| format!("Run {number}"));
    await_all(&cluster.api);
    let (took, turns) = (started.elapsed(), model.calls().len());
    let all = cluster.cpu_ms()? / turns as f64;
    let (worker, server) = (
        cpu_ms_of(cluster.workers[0].id())? / turns as f64,
        cpu_ms_of(cluster.server.id())? / turns as f64,
    );
    drop(cluster);
    let nats = all - worker - server;
    let (ours, best) = (1e3 / all, 1e3 / peer::least_cpu_for_a_turn(options)?);
    Ok(vec![
        (
            format!(
                "{turns} turns in {took:.1?}; CPU a turn: worker {worker:.2} ms, server {server:.2} ms, NATS {nats:.2} ms"
            ),
            true,
        ),
        (
            format!(
                "{ours:.0} turns a CPU-second, beside the peer's best of {best:.0}: {:.1} times; the target is 10",
                ours / best
            ),
            ours >= 10.0 * best,
        ),
    ])
}

/// 10,000 runs in one worker, each in its second call, with 50 KB of history.
pub(crate) fn memory(Options { fleet, .. }: &Options) -> Result<Vec<Measured>> {
    const AGENTS: usize = 10_000;
    let (gate, waiting) =
        (Gate::default(), std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0)));
    let (held, counted) = (gate.clone(), waiting.clone());
    let model = ScriptedModel::start(move |request| match request.turn() {
        0 => Reply::text(format!("{} ", request.prompt().len()).repeat(4_200))
            .and_tool("Glob", json!({"pattern": "*"})),
        _ => {
            counted.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            Reply::text("Done.").held_by(&held)
        }
    });
    let cluster = Cluster::start(fleet, &model, 1, AGENTS, &[]);
    submit(&cluster.api, AGENTS, |number| format!("{number:05} ").repeat(4_200));
    let in_flight = || waiting.load(std::sync::atomic::Ordering::Relaxed);
    let mut last = 0;
    while last < AGENTS {
        last = eventually("more agents call", || Some(in_flight()).filter(|now| *now > last));
    }
    assert_eq!(cluster.api.standing("fleet")["open_holds"], AGENTS, "all are in a call at once");
    let each = peak_megabytes(cluster.workers[0].id()) / AGENTS as f64;
    gate.open();
    await_all(&cluster.api);
    Ok(vec![(format!("{each:.3} MB for each of {AGENTS} agents at the peak"), each <= 0.5)])
}
