//! What the imitations of GitHub and GitLab both keep.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Answer, Backend, Call, Inline, Shown, repository::Repository};

/// One forge's routes.
pub(super) trait Api: Send {
    const GIT_PATH: &str;
    const HEAD_REF: &str;

    /// Whether git may fetch with this `user:password`.
    fn lets_fetch(&self, login: &str) -> bool;
    fn answer(&mut self, pull: &mut Pull, call: &Call) -> Answer;
}

pub(super) struct Comment {
    pub(super) id: u64,
    pub(super) is_ours: bool,
    pub(super) body: String,
    pub(super) place: Option<String>,
    pub(super) is_resolved: bool,
}

pub(super) struct Pull {
    pub(super) repository: Repository,
    /// The merge base and tip of each push, oldest first.
    pub(super) versions: Vec<(String, String)>,
    pub(super) comments: Vec<Comment>,
    pub(super) reviews: usize,
    /// Each status's commit and state, oldest first.
    pub(super) statuses: Vec<(String, String)>,
    last_id: u64,
}

impl Pull {
    pub(super) fn latest(&self) -> &(String, String) {
        self.versions.last().expect("it was pushed")
    }

    pub(super) fn status_of(&self, commit: &str) -> &str {
        self.statuses.iter().rfind(|(of, _)| of == commit).map_or("", |(_, state)| state)
    }

    pub(super) fn add(&mut self, is_ours: bool, body: &str, place: Option<String>) {
        self.last_id += 1;
        let (id, body) = (self.last_id, body.to_owned());
        self.comments.push(Comment { id, is_ours, body, place, is_resolved: false });
    }

    pub(super) fn own(&mut self, id: &str) -> Option<&mut Comment> {
        self.comments.iter_mut().find(|comment| comment.is_ours && comment.id.to_string() == id)
    }

    fn inline_at(&self, index: usize) -> usize {
        let inline = self.comments.iter().enumerate().filter(|(_, it)| it.place.is_some());
        inline.map(|(at, _)| at).nth(index).expect("there is such a comment")
    }
}

/// One page of a list. The link to the next leads nowhere, and a client that followed it would fail.
pub(super) fn page_of(call: &Call, usual: usize, items: Vec<Value>) -> Answer {
    let number = |name| call.parameter(name).and_then(|it| it.parse().ok());
    let (size, page) = (number("per_page").unwrap_or(usual).min(100), number("page").unwrap_or(1));
    let has_next = items.len() > page * size;
    let answer = Answer::new(200, &items.into_iter().skip((page - 1) * size).take(size).collect());
    if has_next { answer.header("link", "</nowhere>; rel=\"next\"") } else { answer }
}

pub(super) struct Imitation<A> {
    api: A,
    pull: Pull,
}

impl<A: Api> Imitation<A> {
    pub(super) fn new(repository: &Path, api: A) -> Self {
        let pull = Pull {
            repository: Repository(repository.to_owned()),
            versions: Vec::new(),
            comments: Vec::new(),
            reviews: 0,
            statuses: Vec::new(),
            last_id: 0,
        };
        let mut imitation = Self { api, pull };
        imitation.push();
        imitation
    }
}

impl<A: Api> Backend for Imitation<A> {
    fn answer(&mut self, call: &Call) -> Answer {
        let Some(path) = call.path().strip_prefix(A::GIT_PATH) else {
            return self.api.answer(&mut self.pull, call);
        };
        let login = call.header("authorization").strip_prefix("Basic ").unwrap_or_default();
        let login = BASE64_STANDARD.decode(login).unwrap_or_default();
        match self.api.lets_fetch(&String::from_utf8_lossy(&login)) {
            true => self.pull.repository.serve(call, path),
            false => Answer::error(401, "Log in").header("www-authenticate", "Basic realm=\"git\""),
        }
    }

    fn push(&mut self) {
        let git = |arguments: &[&str]| self.pull.repository.git(arguments);
        git(&["update-ref", A::HEAD_REF, "change"]);
        let version = (git(&["merge-base", "main", "change"]), git(&["rev-parse", "change"]));
        self.pull.versions.push(version);
    }

    fn shown(&self) -> Shown {
        let ours = || self.pull.comments.iter().filter(|comment| comment.is_ours);
        let inline = |Comment { place, body, is_resolved, .. }: &Comment| {
            Some(Inline { place: place.clone()?, body: body.clone(), is_resolved: *is_resolved })
        };
        Shown {
            notes: ours().filter(|it| it.place.is_none()).map(|it| it.body.clone()).collect(),
            inline: ours().filter_map(inline).collect(),
            reviews: self.pull.reviews,
            status: self.pull.status_of(&self.pull.latest().1).to_owned(),
        }
    }

    fn comment_as_stranger(&mut self, body: &str) {
        self.pull.add(false, body, None);
    }

    fn resolve(&mut self, index: usize) {
        let at = self.pull.inline_at(index);
        self.pull.comments[at].is_resolved = true;
    }

    fn delete(&mut self, index: usize) {
        self.pull.comments.remove(self.pull.inline_at(index));
    }
}
