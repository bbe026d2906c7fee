//! The promises, each checked against what the model, the file system or the kernel saw.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use fleet_testkit::{Api, Call};
use serde_json::Value;

use crate::{
    work::{POOR_TEAM, Work, agent_of, is_poor, number_of, poor_limit_usd},
    world::{FLEET_LIMIT_USD, World},
};

/// How long the fleet may go without ending a run, once all is mended.
const LONGEST_STALL: Duration = Duration::from_secs(120);

/// What is printed of NATS after a stall.
const STATE: [&str; 5] = [
    "STREAM.INFO.fleet_journals",
    "STREAM.INFO.fleet_mail",
    "STREAM.INFO.fleet_leases",
    "STREAM.INFO.fleet_tickets",
    "CONSUMER.INFO.fleet_tickets.workers",
];

fn listed(api: &Api) -> Option<Vec<Value>> {
    let (mut runs, mut before) = (Vec::new(), Some(u64::MAX));
    while let Some(next) = before {
        let (_, page) = api.send(&format!("GET /v1/runs?limit=1000&before={next}"), &[], "");
        let page: Value = serde_json::from_str(&page).ok()?;
        runs.extend(page["runs"].as_array()?.clone());
        before = page["next"].as_u64();
    }
    Some(runs)
}

/// Gives the runs once all have ended, or else what is amiss.
pub(crate) fn settle(world: &mut World) -> Result<Vec<Value>, Vec<String>> {
    let (mut live, mut changed) = (Vec::new(), Instant::now());
    while changed.elapsed() < LONGEST_STALL {
        world.revive();
        if let Some(runs) = listed(&world.apis[0]) {
            let is_live = |run: &&Value| run["status"] == "queued" || run["status"] == "running";
            let now: Vec<_> = runs.iter().filter(is_live).cloned().collect();
            if now.is_empty() {
                return Ok(runs);
            }
            if now.len() != std::mem::replace(&mut live, now).len() {
                changed = Instant::now();
            }
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    for (server, subject) in world.nats.iter().flat_map(|it| STATE.map(|subject| (it, subject))) {
        println!(
            "{subject}, asked of {}: {}",
            server.port(),
            server.ask(subject).unwrap_or_default()
        );
    }
    let silent = listed(&world.apis[0]).is_none().then(|| "no server answers".to_owned());
    Err(live.iter().map(|run| format!("a run never ended: {run}")).chain(silent).collect())
}

/// Prints what happened, and gives the promises that were broken.
pub(crate) fn audit(world: &mut World, work: &Work, ids: &[String]) -> Vec<String> {
    let runs = match settle(world) {
        Ok(runs) => runs,
        Err(stuck) => return stuck,
    };
    let mut broken = Vec::new();
    if runs.len() != ids.len() || HashSet::<&String>::from_iter(ids).len() != ids.len() {
        broken.push(format!("{} runs were submitted, and {} are listed", ids.len(), runs.len()));
    }
    let (recorded, calls) = (results(&world.apis[0], ids, &mut broken), work.model.calls().len());
    if recorded > calls {
        broken.push(format!("{recorded} replies are recorded, from {calls} calls"));
    }
    broken.extend(witnessed(world, work, ids.len()));
    broken
}

/// The broken promises that show even after the runs have been deleted. The poor team's limit is for `runs`.
pub(crate) fn witnessed(world: &mut World, work: &Work, runs: usize) -> Vec<String> {
    let (calls, mut broken) = (work.model.calls(), work.model.rejections());
    replies(&calls, &mut broken);
    effects(work, &calls, &mut broken);
    money(&world.apis[0], &calls, runs, &mut broken);
    // A worker that lost its lease in the last fault may still be on its way back.
    let deadline = Instant::now() + Duration::from_secs(10);
    let mut left = || Vec::from_iter(world.processes().flat_map(|process| process.offspring()));
    while !left().is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(100));
    }
    broken.extend(left().into_iter().map(|process| format!("a process is left: {process}")));
    let lost = world.processes().map(|process| process.log().matches("lost its lease").count());
    println!("Leases lost: {}.", lost.sum::<usize>());
    broken
}

/// Every run has one result, which comes last. Gives the number of replies in the runs' messages.
fn results(api: &Api, ids: &[String], broken: &mut Vec<String>) -> usize {
    let (mut endings, mut replies) = (BTreeMap::<String, usize>::new(), HashSet::new());
    for (number, id) in ids.iter().enumerate() {
        let messages: Vec<_> = api.events(id, "").into_iter().map(|event| event.message).collect();
        let results: Vec<_> =
            messages.iter().filter(|message| message["type"] == "result").collect();
        if results != [&api.run(id)["result"]] || messages.last() != results.last().copied() {
            broken.push(format!("run {number} does not have exactly one result: {results:?}"));
        }
        let parts = messages.iter().filter(|message| message["type"] == "assistant");
        replies.extend(parts.map(|part| part["message"]["id"].to_string()));
        for result in results {
            let ending = result["subtype"].as_str().unwrap_or_default();
            let is_given_up = result["errors"].to_string().contains("workers died");
            *endings
                .entry(if is_given_up { "outlived five workers" } else { ending }.to_owned())
                .or_default() += 1;
            if !(ending == "success"
                || is_given_up
                || (is_poor(number) && ending == "error_max_budget_usd"))
            {
                broken.push(format!("run {number} failed: {}", result["errors"]));
            }
        }
    }
    println!("Results: {endings:?}.");
    if !endings.contains_key("error_max_budget_usd") {
        broken.push("no run met the limit, so it was not put to the test".to_owned());
    }
    replies.len()
}

/// A request for a later turn shows that the turn before was recorded, so that one must never be asked for again.
fn replies(calls: &[Call], broken: &mut Vec<String>) {
    let (mut reached, mut repeats) = (HashMap::new(), 0);
    for Call { request, .. } in calls {
        let (agent, turn) = (agent_of(request), request.turn());
        match reached.insert(agent.clone(), turn) {
            Some(earlier) if earlier > turn => {
                broken.push(format!("{agent} paid again for turn {turn}"))
            }
            Some(earlier) if earlier == turn => repeats += 1,
            _ => {}
        }
    }
    println!(
        "Calls: {}, of which {repeats} were made again because their replies were never recorded.",
        calls.len()
    );
}

fn effects(work: &Work, calls: &[Call], broken: &mut Vec<String>) {
    let (log, mut ran) =
        (std::fs::read_to_string(&work.effects).unwrap_or_default(), HashSet::new());
    broken.extend(
        log.lines().filter(|line| !ran.insert(*line)).map(|line| format!("{line} ran twice")),
    );
    let (mut written, mut moved, mut read_back) = (HashSet::new(), HashSet::new(), 0);
    for Call { request, .. } in calls {
        let (agent, turn, results) = (agent_of(request), request.turn(), request.tool_results());
        let (number, Some(result)) = (number_of(&agent), results.first()) else { continue };
        match (agent.split(' ').nth(2), turn) {
            (None, 1) if !result.is_error => drop(written.insert(number)),
            (None, 2) | (Some("writer"), 1) if !result.is_error && !work.is_sandboxed(number) => {
                let effect = format!("{agent} turn {}", turn - 1);
                broken.extend(
                    (!ran.contains(&*effect)).then(|| format!("{effect} succeeded and never ran")),
                );
            }
            (None, 4) | (Some("reader"), 1) if written.contains(&number) => {
                let is_there = result.text.trim_end().ends_with(&format!("run {number}"));
                broken
                    .extend((!is_there).then(|| format!("{agent} lost its edit: {}", result.text)));
                read_back += 1;
                if turn == 4 && request.body().to_string().contains("did not move") {
                    moved.insert(number);
                }
            }
            _ => {}
        }
    }
    println!(
        "Side effects: {}. Edits read back: {read_back}, {} of them after a move.",
        ran.len(),
        moved.len()
    );
}

fn money(api: &Api, calls: &[Call], runs: usize, broken: &mut Vec<String>) {
    let poor = format!("team:{POOR_TEAM}");
    for (scope, limit) in [("fleet", FLEET_LIMIT_USD), (&poor, poor_limit_usd(runs))] {
        let theirs = calls
            .iter()
            .filter(|call| scope == "fleet" || is_poor(number_of(&agent_of(&call.request))));
        let bill = theirs.map(|call| call.cost).sum::<u64>() as f64 / 1e9;
        let standing = api.standing(scope);
        let [spent, unconfirmed] =
            ["spent_usd", "unconfirmed_usd"].map(|it| standing[it].as_f64().unwrap_or(0.0));
        println!(
            "{scope}: billed ${bill:.4}; booked ${spent:.4} and ${unconfirmed:.4} unconfirmed, of ${limit:.2}."
        );
        let is_covered = spent <= bill + 1e-6 && bill <= spent + unconfirmed + 1e-6;
        if standing["open_holds"] != 0 || !is_covered || spent + unconfirmed > limit + 1e-9 {
            broken.push(format!("{scope} was billed ${bill}, and its books say {standing}"));
        }
    }
}
