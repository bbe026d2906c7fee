//! What the imitations of GitHub and GitLab both keep.

use std::{collections::HashMap, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Answer, Backend, Call, Inline, Shown, Webhook, Who, repository::Repository};

/// Each pull request has this many ids for its comments.
const IDS: u64 = 100_000;

/// One forge's routes.
pub(super) trait Api: Send {
    const GIT_PATH: &str;
    const HEAD_REF: &str;

    /// Whether git may fetch with this `user:password`.
    fn lets_fetch(&self, login: &str) -> bool;
    fn answer(&mut self, pull: &mut Pull, call: &Call) -> Answer;
    fn webhook(&self, pull: &Pull, comment: Option<(Who, &str)>) -> Webhook;
}

pub(super) struct Comment {
    pub(super) id: u64,
    /// Who wrote it, unless Fleet did.
    pub(super) by: Option<Who>,
    pub(super) written: Timestamp,
    pub(super) body: String,
    pub(super) place: Option<String>,
    pub(super) is_resolved: bool,
}

impl Who {
    /// Its id and login.
    pub(super) fn account(self) -> (u64, &'static str) {
        if self == Self::Owner { (2, "owner") } else { (1, "stranger") }
    }
}

pub(super) struct Pull {
    pub(super) number: u64,
    pub(super) repository: Repository,
    /// The merge base and tip of each push, oldest first.
    pub(super) versions: Vec<(String, String)>,
    pub(super) comments: Vec<Comment>,
    pub(super) reviews: usize,
    /// Each status's commit and state, oldest first.
    pub(super) statuses: Vec<(String, String)>,
    pub(super) last_id: u64,
    edits: Map<String, Value>,
    updated: Timestamp,
}

impl Pull {
    fn new(repository: &Path, number: u64) -> Self {
        Self {
            number,
            repository: Repository(repository.to_owned()),
            versions: Vec::new(),
            comments: Vec::new(),
            reviews: 0,
            statuses: Vec::new(),
            last_id: (number - 7) * IDS,
            edits: Map::new(),
            updated: Timestamp::now(),
        }
    }

    /// Its usual description, as people have since changed it.
    pub(super) fn edited(&self, mut usual: Value) -> Value {
        usual["updated_at"] = self.updated.to_string().into();
        self.edits.iter().for_each(|(key, value)| usual[key] = value.clone());
        usual
    }

    pub(super) fn latest(&self) -> &(String, String) {
        self.versions.last().expect("it was pushed")
    }

    pub(super) fn status_of(&self, commit: &str) -> &str {
        self.statuses.iter().rfind(|(of, _)| of == commit).map_or("", |(_, state)| state)
    }

    pub(super) fn add(&mut self, by: Option<Who>, body: &str, place: Option<String>) {
        (self.last_id, self.updated) = (self.last_id + 1, Timestamp::now());
        let (id, body, written) = (self.last_id, body.to_owned(), self.updated);
        self.comments.push(Comment { id, by, written, body, place, is_resolved: false });
    }

    pub(super) fn own(&mut self, id: &str) -> Option<&mut Comment> {
        self.comments
            .iter_mut()
            .find(|comment| comment.by.is_none() && comment.id.to_string() == id)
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
    /// Further pull requests of the same commit, by number.
    copies: HashMap<u64, Pull>,
}

impl<A: Api> Imitation<A> {
    pub(super) fn new(repository: &Path, api: A) -> Self {
        let mut imitation = Self { api, pull: Pull::new(repository, 7), copies: HashMap::new() };
        imitation.push();
        imitation
    }

    fn with<T>(&mut self, number: u64, work: impl FnOnce(&mut A, &mut Pull) -> T) -> T {
        let Self { api, pull, copies } = self;
        if number == 7 {
            return work(api, pull);
        }
        let copy = || {
            let name = A::HEAD_REF.replace('7', &number.to_string());
            pull.repository.git(&["update-ref", &name, &pull.latest().1]);
            Pull {
                versions: pull.versions.clone(),
                edits: pull.edits.clone(),
                ..Pull::new(&pull.repository.0, number)
            }
        };
        work(api, copies.entry(number).or_insert_with(copy))
    }
}

/// The pull request that a request to GitHub is about.
fn number_in(call: &Call) -> u64 {
    let named = match Vec::from_iter(call.path().split('/').skip(6))[..] {
        ["issues" | "pulls", "comments", id] => id.parse().ok().map(|id: u64| 7 + id / IDS),
        ["issues" | "pulls", number, ..] => number.parse().ok(),
        _ => call.json()["variables"]["number"].as_u64(),
    };
    named.unwrap_or(7)
}

impl<A: Api> Backend for Imitation<A> {
    fn answer(&mut self, call: &Call) -> Answer {
        let Some(path) = call.path().strip_prefix(A::GIT_PATH) else {
            let number = number_in(call);
            let target =
                ["/issues/", "/pulls/"].iter().fold(call.target.clone(), |target, kind| {
                    target.replace(&format!("{kind}{number}"), &format!("{kind}7"))
                });
            let call = Call { target, ..call.clone() };
            return self.with(number, |api, pull| api.answer(pull, &call));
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
        self.pull.updated = Timestamp::now();
    }

    fn shown(&self) -> Shown {
        let ours = || self.pull.comments.iter().filter(|comment| comment.by.is_none());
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
        self.pull.add(Some(Who::Outsider), body, None);
    }

    fn resolve(&mut self, index: usize) {
        let at = self.pull.inline_at(index);
        self.pull.comments[at].is_resolved = true;
    }

    fn delete(&mut self, index: usize) {
        self.pull.comments.remove(self.pull.inline_at(index));
    }

    fn edit(&mut self, fields: Value) {
        self.pull.edits.extend(fields.as_object().cloned().expect("fields"));
        self.pull.updated = Timestamp::now();
    }

    fn webhook(&mut self, number: u64, comment: Option<(Who, &str)>) -> Option<Webhook> {
        self.with(number, |api, pull| {
            comment.iter().for_each(|(who, body)| pull.add(Some(*who), body, None));
            Some(api.webhook(pull, comment))
        })
    }
}
