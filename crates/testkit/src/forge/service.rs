//! A fleet that reviews a forge's pull requests.

use std::{fs, path::Path};

use serde_json::Value;
use tempfile::TempDir;

use super::{TestForge, WEBHOOK_SECRET, Webhook};
use crate::{Api, NatsServer, Process, ScriptedModel, eventually};

/// Its processes. With NATS, only the workers have the forge's credential.
pub struct Service {
    /// An admin's way to the server.
    pub api: Api,
    /// Each is named by its place here.
    pub workers: Vec<Process>,
    /// The server.
    pub server: Process,
    /// There is none without workers.
    pub nats: Option<NatsServer>,
    _folder: TempDir,
}

impl Service {
    /// `file` is what follows the version in the operator's file, which is saved as on Windows.
    pub fn start(
        fleet: &Path,
        model: &ScriptedModel,
        forge: &TestForge,
        workers: usize,
        file: &str,
    ) -> Self {
        Self::start_with(fleet, model, forge, workers, file, &[])
    }

    /// As [`start`](Self::start), with these variables for every process.
    pub fn start_with(
        fleet: &Path,
        model: &ScriptedModel,
        forge: &TestForge,
        workers: usize,
        file: &str,
        variables: &[(&str, String)],
    ) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let (path, text) =
            (folder.path().join("reviews.toml"), format!("\u{feff}version = 1\n{file}\n"));
        fs::write(&path, text.replace('\n', "\r\n")).expect("it is writable");
        let nats = (workers > 0).then(|| NatsServer::start(""));
        let bus = nats.as_ref().map(|nats| ("FLEET_NATS_URL", nats.url()));
        let shared = Vec::from_iter(variables.iter().cloned().chain(bus));
        let (name, url) = forge.variables.last().expect("the server's variable");
        let secret = format!("{}_WEBHOOK_SECRET", name.split('_').next().unwrap_or_default());
        let flags = ["serve", "--listen=127.0.0.1:0", "--lease-secs=6"];
        let server = Process::start_with(fleet, model, &flags, |command| {
            command
                .envs(forge.variables.iter().filter(|_| workers == 0).cloned())
                .envs(shared.clone());
            command.env(name, url).env(secret, WEBHOOK_SECRET).env("FLEET_REVIEWS", &path)
        });
        let api = server.api();
        let worker = |number: usize| {
            Process::start_with(fleet, model, &["worker", &format!("--name={number}")], |command| {
                command.envs(forge.variables.clone()).envs(shared.clone())
            })
        };
        let workers: Vec<_> = (0..workers).map(worker).collect();
        api.await_workers(workers.len().max(1));
        Self { api, workers, server, nats, _folder: folder }
    }

    /// Kills the server as `kill -9` does, and starts it again.
    pub fn restart(&mut self) {
        self.server.restart();
        self.api = self.server.api();
    }

    /// Delivers a webhook, and gives the id of the review that covers it, if there is one.
    #[track_caller]
    pub fn hear(&self, webhook: &Webhook) -> Option<String> {
        let (status, receipt) = webhook.send(&self.api);
        assert_eq!(status, 202, "{receipt}");
        receipt["review"].as_str().map(str::to_owned)
    }

    /// Every review, oldest first.
    pub fn reviews(&self) -> Vec<Value> {
        let page = self.api.get("/v1/reviews?limit=1000");
        page["reviews"].as_array().into_iter().flatten().rev().cloned().collect()
    }

    /// Waits until there are so many reviews and no worker has anything to do, and gives the last in full.
    #[track_caller]
    pub fn settle(&self, count: usize) -> Value {
        let is_at_rest =
            |review: &Value| review["status"] != "queued" && review["status"] != "running";
        let reviews = eventually("the reviews are at rest", || {
            Some(self.reviews()).filter(|all| all.len() >= count && all.iter().all(is_at_rest))
        });
        assert_eq!(reviews.len(), count, "{reviews:#?}");
        self.api
            .get(&format!("/v1/reviews/{}", reviews[count - 1]["id"].as_str().unwrap_or_default()))
    }

    /// The status of each review, oldest first.
    pub fn statuses(&self) -> Vec<String> {
        self.reviews()
            .iter()
            .map(|it| it["status"].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    /// The worker that has the latest review.
    pub fn busy_worker(&mut self) -> &mut Process {
        let name = self.reviews().pop().and_then(|it| it["worker"].as_str()?.parse::<usize>().ok());
        &mut self.workers[name.expect("a worker has it")]
    }
}
