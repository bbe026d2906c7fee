//! A fleet with default settings: one process, or a server and workers on one NATS server.

use std::path::Path;

use anyhow::Result;
use fleet_testkit::{Api, NatsServer, Process, ScriptedModel};

use crate::meter::cpu_ms_of;

pub(crate) struct Cluster {
    pub(crate) api: Api,
    pub(crate) workers: Vec<Process>,
    pub(crate) server: Process,
    /// There is none without workers.
    pub(crate) nats: Option<NatsServer>,
}

impl Cluster {
    pub(crate) fn start(
        fleet: &Path,
        model: &ScriptedModel,
        workers: usize,
        slots: usize,
        serve: &[&str],
    ) -> Self {
        Self::start_with(fleet, model, workers, slots, serve, &[])
    }

    pub(crate) fn start_with(
        fleet: &Path,
        model: &ScriptedModel,
        workers: usize,
        slots: usize,
        serve: &[&str],
        variables: &[(&str, String)],
    ) -> Self {
        let nats = (workers > 0).then(|| NatsServer::start(""));
        let start = |arguments: &[&str]| {
            Process::start_with(fleet, model, arguments, |command| {
                command.envs(nats.as_ref().map(|nats| ("FLEET_NATS_URL", nats.url())));
                command.envs(variables.iter().cloned()).env("FLEET_SLOTS", slots.to_string())
            })
        };
        let server = start(&[&["serve", "--listen=127.0.0.1:0"], serve].concat());
        let api = server.api();
        let workers = Vec::from_iter(
            (0..workers).map(|number| start(&["worker", &format!("--name={number}")])),
        );
        api.await_workers(workers.len().max(1));
        Self { api, workers, server, nats }
    }

    /// Of all its processes so far.
    pub(crate) fn cpu_ms(&self) -> Result<f64> {
        cpu_ms_of_all(&self.server, &self.workers, self.nats.as_ref())
    }
}

pub(crate) fn cpu_ms_of_all(
    server: &Process,
    workers: &[Process],
    nats: Option<&NatsServer>,
) -> Result<f64> {
    workers
        .iter()
        .chain([server])
        .map(Process::id)
        .chain(nats.map(NatsServer::id))
        .map(cpu_ms_of)
        .sum()
}
