//! The scripted model: the handle that tests hold, and the thread behind it.

mod answer;
mod api;
mod cache;
mod catalog;
mod content;
mod delivery;
mod error;
mod events;
mod log;
mod prompt;
mod reply;
mod request;
mod rules;
mod server;
mod signature;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use log::{Call, Ending, Usage};
pub use reply::{Gate, Reply};
pub use request::{Request, ToolResult};

use api::Api;
use log::Log;
use server::Server;

/// The only key that the scripted model accepts, as `x-api-key` or as a bearer token.
pub const API_KEY: &str = "sk-ant-scripted-model-dummy-key";

const PATIENCE: Duration = Duration::from_secs(60);

/// A Messages API server on loopback whose replies come from a script. Dropping it stops it.
pub struct ScriptedModel {
    address: SocketAddr,
    log: Arc<Log>,
    server: Server,
}

impl ScriptedModel {
    /// Starts a server on a free port.
    ///
    /// The script sees each valid request, one at a time and in order, so it must not block: use [`Reply::delay`]
    /// or a [`Gate`]. If it panics the client gets a 500, and the panic is raised again when the model is dropped.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> ScriptedModel {
        let log = Arc::new(Log::default());
        let api = Api::new(Box::new(script), Arc::clone(&log));
        let (server, address) =
            Server::start(api).expect("the scripted model should be able to listen on loopback");
        ScriptedModel { address, log, server }
    }

    /// The base URL, for `ANTHROPIC_BASE_URL`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every `/v1/messages` request in order of arrival, refused ones included.
    pub fn calls(&self) -> Vec<Call> {
        self.log.lock().calls.clone()
    }

    /// The message of each 400 that an invalid request earned. Scripted errors are not among them.
    pub fn rejections(&self) -> Vec<String> {
        self.log.lock().rejections.clone()
    }

    /// How many `count_tokens` requests have come.
    pub fn token_counts(&self) -> usize {
        self.log.lock().token_counts
    }

    /// The cost of all calls in nano-dollars. A call is billed in full as soon as it is accepted.
    pub fn bill(&self) -> u64 {
        self.log.lock().calls.iter().map(|call| call.cost).sum()
    }

    /// The most calls that have been open at once.
    pub fn most_overlapping(&self) -> usize {
        self.log.lock().most_open
    }

    /// Blocks the thread until `done` holds, and panics naming `what` after 60 seconds.
    ///
    /// `done` runs with the record locked, so it must not call this model's methods.
    #[track_caller]
    pub fn wait_until(&self, what: &str, done: impl Fn(&[Call]) -> bool) {
        if !self.log.wait_until(PATIENCE, done) {
            let endings: Vec<_> = self.calls().iter().map(|call| call.ending).collect();
            panic!(
                "gave up waiting until {what}; calls: {endings:?}; rejections: {:?}",
                self.rejections()
            );
        }
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.stop();
        let script_panic = self.log.lock().script_panic.take();
        if let Some(panic) = script_panic
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
