//! A fleet of real processes: one alone, or a server and workers on a real NATS server.

use std::{path::Path, process::Command};

use fleet_testkit::{Api, NatsServer, Process, ScriptedModel};
use serde_json::{Value, json};

use super::Machine;

pub(crate) fn start(model: &ScriptedModel, arguments: &[&str]) -> Process {
    Process::start(Path::new(env!("CARGO_BIN_EXE_fleet")), model, arguments)
}

fn on_nats(
    model: &ScriptedModel,
    nats: &NatsServer,
    arguments: &[&str],
    variables: &[(&str, String)],
) -> Process {
    Process::start_with(Path::new(env!("CARGO_BIN_EXE_fleet")), model, arguments, |command| {
        command.arg(format!("--nats={}", nats.url())).envs(variables.iter().cloned())
    })
}

/// `fleet serve` with no NATS.
pub(crate) fn alone(model: &ScriptedModel, flags: &[&str]) -> (Api, Process) {
    let server = start(model, &[&["serve", "--listen=127.0.0.1:0"], flags].concat());
    (server.api(), server)
}

pub(crate) struct Cluster<'a> {
    pub(crate) api: Api,
    /// Each is named by its place here.
    pub(crate) workers: Vec<Process>,
    pub(crate) server: Process,
    pub(crate) nats: NatsServer,
    model: &'a ScriptedModel,
    variables: Vec<(&'static str, String)>,
}

/// Short enough to wait out, and long enough for a busy machine.
pub(crate) const SHORT_LEASE: &str = "--lease-secs=4";

impl<'a> Cluster<'a> {
    pub(crate) fn start(model: &'a ScriptedModel, workers: usize, serve: &[&str]) -> Self {
        Self::start_with(model, workers, serve, Vec::new())
    }

    /// Every process gets the variables.
    pub(crate) fn start_with(
        model: &'a ScriptedModel,
        workers: usize,
        serve: &[&str],
        variables: Vec<(&'static str, String)>,
    ) -> Self {
        let nats = NatsServer::start("");
        let server = on_nats(
            model,
            &nats,
            &[&["serve", "--listen=127.0.0.1:0"], serve].concat(),
            &variables,
        );
        let mut cluster =
            Self { api: server.api(), workers: Vec::new(), server, nats, model, variables };
        (0..workers).for_each(|_| cluster.add_worker(&[]));
        cluster
    }

    pub(crate) fn join(&self, arguments: &[&str]) -> Process {
        on_nats(self.model, &self.nats, arguments, &self.variables)
    }

    pub(crate) fn add_worker(&mut self, flags: &[&str]) {
        let worker =
            self.join(&[&["worker", &*format!("--name={}", self.workers.len())], flags].concat());
        fleet_testkit::eventually("the worker is up", || {
            worker.log().contains("taking work").then_some(())
        });
        self.workers.push(worker);
    }

    /// The worker that has a run's root.
    pub(crate) fn worker_of(&mut self, run: &str) -> &mut Process {
        let place: usize = self.api.run(run)["worker"].as_str().unwrap().parse().unwrap();
        &mut self.workers[place]
    }
}

pub(crate) fn set_limit(api: &Api, scope: &str, period: &str, dollars: impl serde::Serialize) {
    api.call(
        "PUT /v1/budget/limits",
        json!({"scope": scope, "period": period, "limit_usd": dollars}),
    );
}

pub(crate) fn steer(api: &Api, run: &str, action: &str, body: Value) {
    api.call(&format!("POST /v1/runs/{run}/{action}"), body);
}

#[track_caller]
pub(crate) fn assert_refuses(api: &Api, request: &str, body: Value, status: u16, cause: &str) {
    let (given, text) = api.send(request, &[], body.to_string());
    let error: Value = serde_json::from_str(&text).unwrap_or_default();
    let names_it = error["error"].as_str().is_some_and(|error| error.contains(cause));
    assert!(given == status && names_it, "{request} {body}: {given} {text}");
}

pub(crate) trait Joining {
    /// Points a command at a fleet.
    fn at(&mut self, api: &Api) -> &mut Self;
}

impl Joining for Command {
    fn at(&mut self, api: &Api) -> &mut Self {
        self.env("FLEET_URL", &api.url).env("FLEET_TOKEN", &api.token)
    }
}

impl Machine {
    /// The options of a run on this machine's repository.
    pub(crate) fn on_repository(&self, mut options: Value) -> Value {
        options["repository"] = json!({"url": self.path("work"), "ref": "main"});
        options
    }

    pub(crate) fn allow_repository(&self) -> String {
        format!("--allow-repository={}", self.path("work").display())
    }
}
