//! The two endpoints: check a request, ask the script, bill the call and send the reply.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::response::Response;
use serde_json::json;

use super::answer::Answer;
use super::cache::{Cache, Writes};
use super::catalog::Model;
use super::error::ApiError;
use super::events::Message;
use super::log::{Call, Ending, Log, Usage};
use super::prompt::Prompt;
use super::reply::{Fault, Reply};
use super::request::Request;
use super::rules::{self, Endpoint};
use super::{content, delivery};

type Script = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

/// A request's number on this server.
#[derive(Clone, Copy)]
pub(super) struct Serial(pub(super) u64);

impl Serial {
    pub(super) fn request_id(self) -> String {
        format!("req_{:06}", self.0)
    }
}

pub(super) struct Api {
    script: Script,
    log: Arc<Log>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    cache: Cache,
    /// The fingerprint of the last block of each paused reply.
    paused: HashSet<u64>,
}

struct Accepted {
    message: Message,
    writes: Writes,
    cost: u64,
}

impl Api {
    pub(super) fn new(script: Script, log: Arc<Log>) -> Api {
        Api { script, log, memory: Mutex::default() }
    }

    pub(super) fn count_tokens(&self, request: &Request, serial: Serial) -> Response {
        self.log.lock().token_counts += 1;
        let prompt = Prompt::of(request);
        match self.check(request, &prompt, Endpoint::CountTokens) {
            Ok(_) => delivery::json(&json!({"input_tokens": prompt.tokens()})),
            Err(error) => delivery::error(&error, &serial.request_id()),
        }
    }

    pub(super) async fn messages(&self, request: Request, serial: Serial) -> Response {
        let arrived = Instant::now();
        let streamed = request.body()["stream"] == true;
        let (reply, outcome) = self.decide(&request, serial, arrived);
        let (usage, cost) = match &outcome {
            Ok(accepted) => (accepted.message.usage(), accepted.cost),
            Err(_) => (Usage::default(), 0),
        };
        let call = self.log.open(Call { request, usage, cost, ending: Ending::Open, arrived });

        delivery::pause(reply.delay).await;
        let mut response = match outcome {
            Ok(Accepted { message, writes, .. }) => {
                self.memory().cache.write(writes);
                if streamed {
                    delivery::streamed(&message, &reply, call, &serial.request_id())
                } else {
                    delivery::unstreamed(&message, &reply, call).await
                }
            }
            Err(error) => {
                delivery::hold(&reply).await;
                call.end(Ending::Failed(error.status));
                delivery::error(&error, &serial.request_id())
            }
        };
        response.headers_mut().extend(reply.headers);
        response
    }

    fn decide(
        &self,
        request: &Request,
        serial: Serial,
        now: Instant,
    ) -> (Reply, Result<Accepted, ApiError>) {
        let prompt = Prompt::of(request);
        let model = match self.check(request, &prompt, Endpoint::Messages) {
            Ok(model) => model,
            Err(error) => return (Reply::empty(), Err(error)),
        };
        let reply = self.ask_script(request);
        let outcome = match &reply.fault {
            Some(Fault::ErrorStatus(error)) => Err(error.clone()),
            Some(Fault::ErrorEvent(error)) if request.body()["stream"] != true => {
                Err(error.clone())
            }
            Some(Fault::ErrorEvent(_) | Fault::Cut | Fault::Stall) | None => {
                let answer = Answer::compose(&reply, request, &prompt, &model, serial.0);
                let mut memory = self.memory();
                if answer.is_paused() {
                    memory.paused.extend(answer.blocks.last().map(content::fingerprint));
                }
                let (input, writes) = memory.cache.read(request, &prompt, &model, now);
                let us_only = reply.us_only || request.body()["inference_geo"] == "us";
                let cost = model.cost(input, answer.tokens, us_only);
                let message = Message { model: request.model().into(), input, answer, us_only };
                Ok(Accepted { message, writes, cost })
            }
        };
        (reply, outcome)
    }

    fn check(
        &self,
        request: &Request,
        prompt: &Prompt,
        endpoint: Endpoint,
    ) -> Result<Model, ApiError> {
        let verdict = rules::check(request, prompt, endpoint, &self.memory().paused);
        if let Err(ApiError { status: 400, message, .. }) = &verdict {
            self.log.lock().rejections.push(message.clone());
        }
        verdict
    }

    fn ask_script(&self, request: &Request) -> Reply {
        catch_unwind(AssertUnwindSafe(|| (self.script)(request))).unwrap_or_else(|panic| {
            self.log.lock().script_panic.get_or_insert(panic);
            Reply::error(500, "api_error")
                .message("the script panicked")
                .header("x-should-retry", "false")
        })
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
