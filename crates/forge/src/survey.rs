//! Looking for what no webhook told of.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    ForgeError, Kind, Person, Pull,
    api::{Api, Credential},
    board::second_of,
    gitlab::{self, MergeRequest},
    rest::{self, PullRequest},
    webhook::{is_command, key_of_comment},
};

/// A comment that asks for a review.
pub struct Request {
    /// What its webhook is known by.
    pub key: String,
    /// Who wrote it.
    pub by: Person,
    /// The second in which they did.
    pub written: i64,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    #[serde(default)]
    body: Value,
    #[serde(alias = "author")]
    user: Option<Writer>,
    created_at: Option<String>,
}

/// Gitea gives both names.
#[derive(Deserialize)]
struct Writer {
    id: i64,
    login: Option<String>,
    username: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Repository {
    #[serde(alias = "path_with_namespace")]
    full_name: String,
    #[serde(default)]
    archived: bool,
    /// Gitea's count.
    open_pr_counter: Option<u64>,
    /// GitHub's counts pull requests too.
    open_issues_count: Option<u64>,
}

/// The repositories that the credential was given, less those that are known to have no open pull request.
pub(crate) async fn repositories(api: &Api) -> Result<Vec<String>, ForgeError> {
    let kind = api.address.kind;
    let all: Vec<Repository> = match (kind, &api.credential) {
        (_, Credential::App(app)) => app.repositories(api).await?,
        (Kind::GitHub, _) => api.list("user/repos?per_page=100").await?,
        (Kind::Gitea, _) => api.list("user/repos?limit=50").await?,
        (Kind::GitLab, _) => {
            api.list("projects?membership=true&archived=false&simple=true&per_page=100").await?
        }
    };
    let open = |it: &Repository| match kind {
        Kind::GitHub => it.open_issues_count,
        Kind::Gitea | Kind::GitLab => it.open_pr_counter,
    };
    Ok(all
        .into_iter()
        .filter(|it| !it.archived && open(it) != Some(0))
        .map(|it| it.full_name)
        .collect())
}

/// The open pull requests that were last active at or after the second `since`, by number.
pub(crate) async fn active(api: &Api, since: i64) -> Result<Vec<(u64, Pull)>, ForgeError> {
    let is_recent = move |(_, pull): &(u64, Pull)| pull.updated >= since;
    let query = match api.address.kind {
        Kind::GitHub => "sort=updated&direction=desc&per_page=100",
        Kind::Gitea => "sort=recentupdate&limit=50",
        Kind::GitLab => {
            let query = "state=opened&order_by=updated_at&sort=desc&per_page=100";
            let path = format!("{}/merge_requests?{query}", gitlab::project(api));
            let read =
                |page: Vec<MergeRequest>| page.into_iter().map(|it| (it.iid, it.into())).collect();
            return api.list_while(&path, read, is_recent).await;
        }
    };
    let read = |page: Vec<PullRequest>| page.into_iter().map(|it| (it.number, it.into())).collect();
    api.list_while(&rest::in_repository(api, &format!("pulls?state=open&{query}")), read, is_recent)
        .await
}

/// The requests that were written on one pull request at or after the second `since`, newest first.
pub(crate) async fn requests(api: &Api, since: i64) -> Result<Vec<Request>, ForgeError> {
    let written = |note: &Note| second_of(note.created_at.as_deref());
    let start = jiff::Timestamp::from_second(since).unwrap_or_default();
    let notes: Vec<Note> = match api.address.kind {
        Kind::GitHub => {
            api.list(&format!("{}?since={start}&per_page=100", rest::notes(api))).await?
        }
        // It has no pages.
        Kind::Gitea => api.get(&format!("{}?since={start}", rest::notes(api))).await?,
        Kind::GitLab => {
            let (project, number) = (gitlab::project(api), api.address.number);
            let path = format!(
                "{project}/merge_requests/{number}/notes?order_by=created_at&sort=desc&per_page=100"
            );
            api.list_while(&path, |page| page, |note| written(note) >= since).await?
        }
    };
    let request = |note: Note| {
        let (key, written) = (key_of_comment(note.id), written(&note));
        let Writer { id, login, username } = note.user?;
        Some(Request { key, by: Person { id, login: login.or(username)? }, written })
    };
    let asking = notes.into_iter().filter(|note| is_command(&note.body) && written(note) >= since);
    let mut requests = Vec::from_iter(asking.filter_map(request));
    requests.sort_by_key(|request| std::cmp::Reverse(request.written));
    Ok(requests)
}
