//! How quickly a fleet acts.

use std::time::{Duration, Instant};

use anyhow::Result;
use fleet_testkit::{Api, Process, Reply, ScriptedModel, eventually};
use serde_json::json;

use crate::{Measured, Options, cluster::Cluster};

const TURNS: usize = 30;
const RUNS: usize = 10;

/// The time from one request of a run to its next, with a model that answers at once.
pub(crate) fn median_turn(Options { fleet, .. }: &Options) -> Result<Vec<Measured>> {
    let script = |request: &fleet_testkit::Request| match request.turn() {
        TURNS => Reply::text("Done."),
        turn => Reply::tool("Glob", json!({"pattern": format!("*.{turn}")})),
    };
    let median = |api: &Api, model: &ScriptedModel| {
        (0..RUNS).for_each(|_| {
            assert_eq!(api.result(&api.submit("Go", json!({})))["subtype"], "success")
        });
        let calls = model.calls();
        let turns = calls.windows(2).filter(|pair| pair[1].request.turn() > 0);
        let mut turns: Vec<_> = turns.map(|pair| pair[1].arrived - pair[0].arrived).collect();
        turns.sort();
        turns[turns.len() / 2]
    };
    let model = ScriptedModel::start(script);
    let alone = median(&Cluster::start(fleet, &model, 0, 64, &[]).api, &model);
    let model = ScriptedModel::start(script);
    let on_nats = median(&Cluster::start(fleet, &model, 1, 64, &[]).api, &model);
    let figure = format!("{alone:.2?} in one process, {on_nats:.2?} on NATS");
    Ok(vec![(figure, on_nats <= alone + Duration::from_millis(5))])
}

/// 200 agents use up $20, beside twelve background subagents that are each in a long command.
pub(crate) fn stop_at_the_limit(Options { fleet, .. }: &Options) -> Result<Vec<Measured>> {
    let model = ScriptedModel::start(fleet_testkit::scripts::greedy_crowd);
    let Cluster { api, workers, .. } =
        &Cluster::start(fleet, &model, 3, 128, &["--budget-usd=20", "--allow=commands"]);
    let options = json!({"model": "sonnet", "allowedTools": ["Bash"]});
    let sleeping =
        || workers.iter().flat_map(Process::offspring).filter(|it| it.starts_with("sleep")).count();
    let mut runs: Vec<_> = (0..12).map(|_| api.submit("Linger", options.clone())).collect();
    eventually("the commands run", || (sleeping() == 12).then_some(()));
    api.call("PUT /v1/pause", json!({"paused": true}));
    runs.extend((0..200).map(|_| api.submit("Talk", options.clone())));
    api.call("PUT /v1/pause", json!({"paused": false}));
    eventually("the commands are gone", || (sleeping() == 0).then_some(()));
    let (stopped, calls) = (Instant::now(), model.calls());
    // The limit is reached with the last grant at the earliest, so this is an upper bound.
    let took = stopped - calls.last().expect("calls were made").arrived;
    runs.iter().for_each(|run| drop(api.result(run)));
    let whole =
        model.calls().into_iter().filter(|call| call.ending == fleet_testkit::Ending::Whole);
    let (whole, bill) =
        (whole.map(|call| call.cost).sum::<u64>() as f64 / 1e9, model.bill() as f64 / 1e9);
    let figure = format!(
        "billed ${bill:.3}, ${whole:.3} for whole replies; commands gone {took:.0?} after the last call"
    );
    Ok(vec![(figure, bill <= 20.0 && whole >= 19.0 && took <= Duration::from_secs(1))])
}

pub(crate) fn move_after_a_kill(Options { fleet, .. }: &Options) -> Result<Vec<Measured>> {
    let model = ScriptedModel::start(|_| Reply::text("Never.").stall());
    let mut cluster = Cluster::start(fleet, &model, 2, 64, &[]);
    let runs: Vec<_> = (0..40).map(|_| cluster.api.submit("Go", json!({}))).collect();
    model.wait_until("all have called", |calls| calls.len() == runs.len());
    let doomed = runs.iter().filter(|run| cluster.api.run(run)["worker"] == "0").count();
    cluster.workers[0].kill();
    let killed = Instant::now();
    model.wait_until("they call again", |calls| calls.len() == runs.len() + doomed);
    let took = killed.elapsed();
    let figure = format!("{doomed} agents were calling from another worker after {took:.1?}");
    Ok(vec![(figure, doomed > 0 && took.as_secs() < 20)])
}
