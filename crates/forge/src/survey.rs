//! Looking for pull requests that no webhook told of.

use serde::Deserialize;

use crate::{
    ForgeError, Kind, Pull,
    api::{Api, Credential},
    gitlab::{self, MergeRequest},
    rest::{self, PullRequest},
};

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
