//! A fleet's HTTP API as any program would use it. It shares no code with Fleet's own client.

use std::time::Duration;

use reqwest::{Client, Method};
use serde_json::{Value, json};

use super::eventually;
use crate::relay::RUNTIME;

/// One token's way to one server.
#[derive(Clone)]
pub struct Api {
    /// The server's address.
    pub url: String,
    /// The token.
    pub token: String,
    /// How long a request may take.
    pub patience: Duration,
    client: Client,
}

/// One server-sent event with a message.
#[derive(Clone, Debug)]
pub struct Streamed {
    /// Its id, if it has one.
    pub id: Option<String>,
    /// The message.
    pub message: Value,
}

impl Api {
    /// Connects to nothing yet.
    pub fn new(url: &str, token: &str) -> Self {
        #[expect(deprecated, reason = "Fleet's own choice, and the only provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::builder().no_proxy().tls_certs_only([]).build().expect("a plain client");
        Self {
            url: url.to_owned(),
            token: token.to_owned(),
            patience: Duration::from_secs(120),
            client,
        }
    }

    /// The status and body of a request such as `GET /v1/runs`. The status is 0 if there was no whole answer.
    pub fn send(
        &self,
        request: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> (u16, String) {
        let (method, path) = request.split_once(' ').expect("a method and a path");
        let method = Method::try_from(method).expect("a method");
        let request =
            self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let answer = RUNTIME.block_on(async {
            let response = request.body(body.into()).timeout(self.patience).send().await?;
            Ok((response.status().as_u16(), response.text().await?))
        });
        answer.unwrap_or_else(|error: reqwest::Error| (0, error.to_string()))
    }

    /// The answer to a request that must succeed.
    #[track_caller]
    pub fn call(&self, request: &str, body: Value) -> Value {
        let (status, answer) = self.send(request, &[], body.to_string());
        assert_eq!(status, 200, "{request}: {answer}");
        serde_json::from_str(&answer).expect("the answer is JSON")
    }

    /// The same, for a GET.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null)
    }

    /// Starts a run, and gives its id.
    #[track_caller]
    pub fn submit(&self, prompt: &str, options: Value) -> String {
        let created = self.call("POST /v1/runs", json!({"prompt": prompt, "options": options}));
        created["id"].as_str().expect("an id").to_owned()
    }

    /// A run as it is now.
    #[track_caller]
    pub fn run(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}"))
    }

    /// Waits for a run's result.
    #[track_caller]
    pub fn result(&self, id: &str) -> Value {
        eventually("the run has a result", || {
            Some(self.run(id)["result"].take()).filter(|it| !it.is_null())
        })
    }

    /// A run's events after the one with this id, to its end.
    #[track_caller]
    pub fn events(&self, run: &str, after: &str) -> Vec<Streamed> {
        let (status, text) =
            self.send(&format!("GET /v1/runs/{run}/events"), &[("last-event-id", after)], "");
        assert!(status == 200 && text.contains("event: end\n"), "{status}: {text}");
        let message = |event: &str| {
            let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
            let message =
                serde_json::from_str(field("data: ").filter(|_| field("event: ").is_none())?);
            Some(Streamed {
                id: field("id: ").map(Into::into),
                message: message.expect("a message is JSON"),
            })
        };
        text.split("\n\n").filter_map(message).collect()
    }

    /// A scope's figures since it began.
    #[track_caller]
    pub fn standing(&self, scope: &str) -> Value {
        let scopes = self.get("/v1/budget")["scopes"].take();
        let is_it = |it: &&Value| it["scope"] == scope && it["period"] == "forever";
        scopes.as_array().into_iter().flatten().find(is_it).cloned().unwrap_or_default()
    }

    /// Makes a token, and gives a client with it.
    #[track_caller]
    pub fn as_new(&self, role: &str, team: &str) -> Self {
        let made = self.call("POST /v1/tokens", json!({"name": role, "role": role, "team": team}));
        Self { token: made["token"].as_str().expect("a token").to_owned(), ..self.clone() }
    }

    /// Waits until so many workers are listed.
    #[track_caller]
    pub fn await_workers(&self, count: usize) {
        let listed = || self.get("/v1/workers")["workers"].as_array().map(Vec::len);
        eventually("the workers are up", || listed().filter(|listed| *listed == count));
    }
}
