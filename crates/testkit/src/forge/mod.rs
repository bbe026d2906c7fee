//! A pull request on loopback: in a real Gitea, or in a strict imitation of GitHub or GitLab.
//!
//! It proposes the branch `change` of a local repository for its `main`. Every request passes one front, which keeps a
//! log and can break it. The imitations share no code with Fleet's clients.

mod gitea;
mod github;
mod gitlab;
mod http;
mod imitation;
mod repository;
mod service;
mod webhook;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;

pub use self::{
    gitea::GiteaServer,
    http::{Answer, Call},
    service::Service,
    webhook::{WEBHOOK_SECRET, Webhook},
};
use self::{http::Server, imitation::Imitation};

/// The token that the imitations take. It has no known shape, so only its value can give it away.
pub const TOKEN: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f0";

/// What the pull request's page shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown {
    /// The reviewer's comments on the whole.
    pub notes: Vec<String>,
    /// The reviewer's inline comments, oldest first.
    pub inline: Vec<Inline>,
    /// How many reviews they came in. GitLab has none.
    pub reviews: usize,
    /// The tip's latest status, in the forge's own word.
    pub status: String,
}

/// An inline comment.
#[derive(Clone, Debug, PartialEq)]
pub struct Inline {
    /// Such as `a.py:3`, `a.py:3-4`, or `a.py:-3` for a removed line.
    pub place: String,
    /// Its text.
    pub body: String,
    /// Whether its thread is resolved.
    pub is_resolved: bool,
}

/// What the front does instead of passing a request on and its answer back.
pub enum Fault {
    /// The forge never sees the request.
    Instead(Answer),
    /// The forge carries it out, and its answer is lost.
    After(Answer),
    /// The forge carries out this body instead, and its answer is lost.
    Partly(Value, Answer),
}

/// Someone on the forge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    /// May push.
    Owner,
    /// May only read.
    Outsider,
}

/// What people do on a pull request.
trait Backend: Send {
    fn answer(&mut self, call: &Call) -> Answer;
    /// Takes the local `main` and `change` as they now are.
    fn push(&mut self);
    fn shown(&self) -> Shown;
    fn comment_as_stranger(&mut self, body: &str);
    /// Resolves the inline comment with this index.
    fn resolve(&mut self, index: usize);
    /// Deletes the inline comment with this index.
    fn delete(&mut self, index: usize);
    /// Sets these fields of the pull request, in the forge's own words.
    fn edit(&mut self, fields: Value);
    /// Tells of the pull request with this number, or of a comment on it, unless the forge does that by itself.
    fn webhook(&mut self, number: u64, comment: Option<(Who, &str)>) -> Option<Webhook>;
    /// Has a forge that sends webhooks by itself send them to this server, and only then opens the pull request.
    fn subscribe(&mut self, _server: Option<&str>) {}
}

type Faults = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

struct Front {
    backend: Box<dyn Backend>,
    faults: Faults,
    calls: Vec<Call>,
}

impl Front {
    fn answer(&mut self, call: Call) -> Answer {
        let answer = match (self.faults)(&call) {
            None => self.backend.answer(&call),
            Some(Fault::Instead(answer)) => answer,
            Some(Fault::After(answer)) => {
                self.backend.answer(&call);
                answer
            }
            Some(Fault::Partly(body, answer)) => {
                self.backend.answer(&Call { body: body.to_string().into(), ..call.clone() });
                answer
            }
        };
        self.calls.push(call);
        answer
    }
}

/// One pull request on its forge.
pub struct TestForge {
    /// Its page.
    pub url: String,
    /// The variables that give Fleet the server and a credential.
    pub variables: Vec<(&'static str, String)>,
    front: Arc<Mutex<Front>>,
    _server: Server,
}

impl TestForge {
    fn start(
        backend: impl Backend + 'static,
        path: &str,
        server_variable: &'static str,
        mut variables: Vec<(&'static str, String)>,
    ) -> Self {
        let (backend, faults) = (Box::new(backend), Box::new(|_: &Call| None));
        let front = Arc::new(Mutex::new(Front { backend, faults, calls: Vec::new() }));
        let shared = front.clone();
        let server = Server::start(move |call| locked(&shared).answer(call));
        let origin = format!("http://127.0.0.1:{}", server.port);
        let url = format!("{origin}/{path}");
        variables.push((server_variable, origin));
        Self { url, variables, front, _server: server }
    }

    /// GitHub Enterprise Server, for a workflow's token.
    pub fn github(repository: &Path) -> Self {
        let github = Imitation::new(repository, github::GitHub::default());
        Self::start(github, github::PAGE, "GITHUB_SERVER_URL", vec![("GITHUB_TOKEN", TOKEN.into())])
    }

    /// The same for an App, whose tokens last for a number of requests.
    pub fn github_app(repository: &Path, requests_per_token: usize) -> Self {
        let (github, pem) = github::GitHub::with_app(requests_per_token);
        let app = vec![("GITHUB_APP_ID", github::APP.to_string()), ("GITHUB_APP_PRIVATE_KEY", pem)];
        Self::start(Imitation::new(repository, github), github::PAGE, "GITHUB_SERVER_URL", app)
    }

    /// A self-managed GitLab, with the project in a subgroup.
    pub fn gitlab(repository: &Path) -> Self {
        let gitlab = Imitation::new(repository, gitlab::GitLab);
        Self::start(gitlab, gitlab::PAGE, "GITLAB_URL", vec![("GITLAB_TOKEN", TOKEN.into())])
    }

    /// Has `faults` see each request from now on.
    pub fn break_with(&self, faults: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        locked(&self.front).faults = Box::new(faults);
    }

    /// Every request so far.
    pub fn calls(&self) -> Vec<Call> {
        locked(&self.front).calls.clone()
    }

    /// Force-pushes the local `main` and `change`.
    pub fn push(&self) {
        locked(&self.front).backend.push();
    }

    /// What the page shows.
    pub fn shown(&self) -> Shown {
        locked(&self.front).backend.shown()
    }

    /// Comments on the whole as another user.
    pub fn comment_as_stranger(&self, body: &str) {
        locked(&self.front).backend.comment_as_stranger(body);
    }

    /// Resolves an inline comment's thread, as the pull request's author. Gitea's API cannot.
    pub fn resolve(&self, index: usize) {
        locked(&self.front).backend.resolve(index);
    }

    /// Sets these fields of the pull request, in the forge's own words.
    pub fn edit(&self, fields: Value) {
        locked(&self.front).backend.edit(fields);
    }

    /// What an imitation would send about the pull request now. GitHub's also has one for each number past 7.
    pub fn webhook(&self, number: u64) -> Webhook {
        locked(&self.front).backend.webhook(number, None).expect("Gitea sends its own")
    }

    /// Comments, and gives the webhook that an imitation would send.
    pub fn comment(&self, who: Who, body: &str) -> Option<Webhook> {
        locked(&self.front).backend.webhook(7, Some((who, body)))
    }

    /// Opens a [prepared](GiteaServer::prepare) pull request, with a webhook to this server.
    pub fn propose(&self, server: Option<&str>) {
        locked(&self.front).backend.subscribe(server);
    }

    /// Deletes an inline comment. In Gitea its whole review goes.
    pub fn delete(&self, index: usize) {
        locked(&self.front).backend.delete(index);
    }
}

fn locked(front: &Mutex<Front>) -> MutexGuard<'_, Front> {
    front.lock().unwrap_or_else(PoisonError::into_inner)
}
