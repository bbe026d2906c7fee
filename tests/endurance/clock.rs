//! A fleet whose wall clock jumps, by way of libfaketime.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use fleet_testkit::{NatsServer, Process, Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, nanos, run};

struct Clock(Machine);

impl Clock {
    fn at(offset: &str) -> Self {
        let clock = Self(Machine::new());
        clock.set(offset);
        clock
    }

    fn set(&self, offset: &str) {
        fs::write(self.0.path("next"), offset).unwrap();
        fs::rename(self.0.path("next"), self.0.path("offset")).unwrap();
    }

    fn start(&self, model: &ScriptedModel, arguments: &[&str]) -> Process {
        let library = run(self.0.command("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
        Process::start_with(env!("CARGO_BIN_EXE_fleet").as_ref(), model, arguments, |it| {
            it.env("LD_PRELOAD", library.stdout.trim())
                .env("FAKETIME_TIMESTAMP_FILE", self.0.path("offset"))
                .envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")])
        })
    }
}

#[test]
fn runs_and_books_outlast_clocks_that_jump_and_disagree() {
    let is_first = AtomicBool::new(true);
    let model = ScriptedModel::start(move |_| match is_first.swap(false, Ordering::Relaxed) {
        true => Reply::error(429, "rate_limit_error").header("retry-after", "1"),
        false => Reply::text("Done."),
    });
    let (nats, servers, workers) = (NatsServer::start(""), Clock::at("+0"), Clock::at("+2d"));
    let url = format!("--nats={}", nats.url());
    let server = servers.start(&model, &["serve", "--listen=127.0.0.1:0", &url, "--budget-usd=5"]);
    let (api, _worker) = (server.api(), workers.start(&model, &["worker", &url]));
    api.call("PUT /v1/budget/paces", json!({"model": "sonnet", "calls_per_minute": 600}));

    let mut created = Vec::new();
    for offset in ["+0", "+3y", "-3y", "+0"] {
        servers.set(offset);
        let id = api.submit("Go", json!({"model": "sonnet"}));
        assert_eq!(api.result(&id)["subtype"], "success", "at {offset}");
        created.push(api.run(&id)["created_ms"].as_u64().unwrap());
        workers.set(offset);
    }
    assert!(created[2] < created[0] && created[3] < created[1], "the clock did not move");
    assert_eq!(api.get("/v1/runs")["runs"].as_array().unwrap().len(), 4);
    let books = api.standing("fleet");
    assert_eq!((nanos(&books["spent_usd"]), &books["open_holds"]), (model.bill(), &json!(0)));
}

#[test]
fn a_server_that_starts_with_its_clock_years_ahead_deletes_nothing() {
    let (model, nats) = (crate::support::replying([Reply::text("Done.")]), NatsServer::start(""));
    let url = format!("--nats={}", nats.url());
    let mut runs = Vec::new();
    for clock in ["+0", "+3y"].map(Clock::at) {
        let server =
            clock.start(&model, &["serve", "--listen=127.0.0.1:0", &url, "--lease-secs=4"]);
        let (api, _worker) = (server.api(), clock.start(&model, &["worker", &url]));
        runs.push(api.submit("Go", json!({})));
        runs.iter().rev().for_each(|run| assert_eq!(api.result(run)["subtype"], "success"));
    }
}
