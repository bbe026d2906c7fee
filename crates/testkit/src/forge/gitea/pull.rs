//! A pull request in a real Gitea.

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::{GiteaServer, User, Users, wait_until};
use crate::forge::{
    Answer, Backend, Call, Inline, Shown, TestForge, WEBHOOK_SECRET, Webhook, Who,
    repository::Repository,
};

static REPOSITORIES: AtomicUsize = AtomicUsize::new(0);

struct Pull {
    users: Users,
    local: Repository,
    name: String,
    /// Who has the branch `change`.
    author: (&'static str, User),
}

impl GiteaServer {
    /// Opens a pull request in a new private repository, or from an outsider's fork of one.
    ///
    /// The reviewer has this `permission`: `read` or `write`.
    pub fn open(&self, repository: &Path, from_fork: bool, permission: &str) -> TestForge {
        let forge = self.prepare(repository, from_fork, permission);
        forge.propose(None);
        forge
    }

    /// The same, up to where the pull request would be [opened](TestForge::propose).
    pub fn prepare(&self, repository: &Path, from_fork: bool, permission: &str) -> TestForge {
        let Users { owner, outsider, reviewer } = &self.users;
        let name = format!("shop{}", REPOSITORIES.fetch_add(1, Ordering::Relaxed));
        let author = if from_fork { ("outsider", outsider) } else { ("owner", owner) };
        let (users, local) = (self.users.clone(), Repository(repository.to_owned()));
        let pull = Pull { users, local, name: name.clone(), author: (author.0, author.1.clone()) };
        owner.ask("POST", "user/repos", json!({"name": name, "private": true}));
        for (user, permission) in [("reviewer", permission), ("outsider", "read")] {
            let path = pull.path(&format!("collaborators/{user}"));
            owner.ask("PUT", &path, json!({"permission": permission}));
        }
        pull.push_branch(&("owner", owner.clone()), "main");
        if from_fork {
            outsider.ask("POST", &pull.path("forks"), json!({}));
        }
        pull.push_branch(&pull.author, "change");
        let token = vec![("GITEA_TOKEN", reviewer.token.clone())];
        TestForge::start(pull, &format!("owner/{name}/pulls/1"), "GITEA_URL", token)
    }
}

fn items(list: Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

impl Pull {
    fn path(&self, rest: &str) -> String {
        format!("repos/owner/{}/{rest}", self.name)
    }

    fn get(&self, rest: &str) -> Value {
        self.users.reviewer.get(&self.path(rest))
    }

    /// Gitea takes note of a push in the background.
    fn push_branch(&self, (name, user): &(&str, User), branch: &str) {
        let url = format!(
            "http://{name}:{}@127.0.0.1:{}/{name}/{}.git",
            user.token, user.port, self.name
        );
        self.local.git(&["push", "--quiet", "--force", &url, branch]);
        wait_until("Gitea has the push", || {
            user.get(&format!("repos/{name}/{}", self.name))["empty"] == false
        });
    }

    /// The published reviews.
    fn reviews(&self) -> Vec<Value> {
        let pages = (1..).map(|page| items(self.get(&format!("pulls/1/reviews?page={page}"))));
        let all = pages.take_while(|page| !page.is_empty()).flatten();
        all.filter(|review| review["state"] != "PENDING").collect()
    }

    fn inline(&self) -> Vec<Value> {
        let of =
            |review: &Value| items(self.get(&format!("pulls/1/reviews/{}/comments", review["id"])));
        let mut comments: Vec<_> = self.reviews().iter().flat_map(of).collect();
        comments.sort_by_key(|comment| comment["id"].as_u64());
        comments
    }
}

impl Backend for Pull {
    fn answer(&mut self, call: &Call) -> Answer {
        call.send_to(self.users.owner.port).unwrap_or_else(|it| Answer::error(502, &it.to_string()))
    }

    fn push(&mut self) {
        self.push_branch(&("owner", self.users.owner.clone()), "main");
        self.push_branch(&self.author, "change");
        let head = self.local.git(&["rev-parse", "change"]);
        wait_until("the pull request has the push", || {
            self.get("git/refs/pull/1/head")[0]["object"]["sha"] == head
                && self.get("pulls/1")["head"]["sha"] == head
        });
    }

    fn shown(&self) -> Shown {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let inline = |comment: Value| {
            // Gitea takes any anchor, and one that is wrong gets no hunk and is not shown on the diff.
            assert_ne!(comment["diff_hunk"], "", "{comment}");
            let line = match &comment["position"] {
                new if new != 0 => new.to_string(),
                _ => format!("-{}", comment["original_position"]),
            };
            let place = format!("{}:{line}", text(&comment["path"]));
            Inline {
                place,
                body: text(&comment["body"]),
                is_resolved: !comment["resolver"].is_null(),
            }
        };
        let notes = items(self.get("issues/1/comments")).into_iter();
        let head = text(&self.get("pulls/1")["head"]["sha"]);
        Shown {
            notes: notes
                .filter(|it| it["user"]["login"] == "reviewer")
                .map(|it| text(&it["body"]))
                .collect(),
            inline: self.inline().into_iter().map(inline).collect(),
            reviews: self.reviews().len(),
            status: text(&self.get(&format!("commits/{head}/status"))["statuses"][0]["status"]),
        }
    }

    fn comment_as_stranger(&mut self, body: &str) {
        self.webhook(1, Some((Who::Outsider, body)));
    }

    fn edit(&mut self, fields: Value) {
        self.users.owner.ask("PATCH", &self.path("pulls/1"), fields);
    }

    fn webhook(&mut self, _: u64, comment: Option<(Who, &str)>) -> Option<Webhook> {
        let (who, body) = comment?;
        let user = if who == Who::Owner { &self.users.owner } else { &self.users.outsider };
        user.ask("POST", &self.path("issues/1/comments"), json!({"body": body}));
        None
    }

    /// It sends every event that it has about pull requests, so the reviewer's own come back.
    fn subscribe(&mut self, server: Option<&str>) {
        if let Some(server) = server {
            let url = format!("{server}/webhooks/gitea");
            let config = json!({"url": url, "content_type": "json", "secret": WEBHOOK_SECRET});
            let events = ["push", "pull_request", "issue_comment"];
            let hook = json!({"type": "gitea", "active": true, "events": events, "config": config});
            self.users.owner.ask("POST", &self.path("hooks"), hook);
        }
        let (name, author) = &self.author;
        let new = json!({"base": "main", "head": format!("{name}:change"), "title": "Change"});
        author.ask("POST", &self.path("pulls"), new);
    }

    fn resolve(&mut self, _: usize) {
        panic!("Gitea's API cannot resolve a thread");
    }

    fn delete(&mut self, index: usize) {
        let review = format!("pulls/1/reviews/{}", self.inline()[index]["pull_request_review_id"]);
        self.users.reviewer.ask("DELETE", &self.path(&review), Value::Null);
    }
}
