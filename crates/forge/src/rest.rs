//! The part of GitHub's API that Gitea has too.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{ForgeError, Pull, State, api::Api, board::STATUS_NAME};

#[derive(Deserialize)]
struct PullRequest {
    state: String,
    head: Tip,
    base: Tip,
    /// Only Gitea's. Its `base.sha` follows the branch.
    merge_base: Option<String>,
}

#[derive(Deserialize)]
struct Tip {
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
}

/// Whether `author` is the user with this login. A deleted user is null.
pub(crate) fn is_by(author: Option<&User>, login: &str) -> bool {
    author.is_some_and(|author| author.login == login)
}

/// A path under the repository.
pub(crate) fn in_repository(api: &Api, path: &str) -> String {
    format!("repos/{}/{path}", api.address.repository)
}

/// A path under the pull request.
pub(crate) fn in_pull(api: &Api, path: &str) -> String {
    in_repository(api, &format!("pulls/{}{path}", api.address.number))
}

/// The comments on the pull request as a whole.
pub(crate) fn notes(api: &Api) -> String {
    in_repository(api, &format!("issues/{}/comments", api.address.number))
}

pub(crate) async fn describe(api: &Api) -> Result<Pull, ForgeError> {
    let PullRequest { state, head, base, merge_base } = api.get(&in_pull(api, "")).await?;
    Ok(Pull {
        head: head.sha,
        base_branch: base.branch,
        recorded_base: merge_base.or(Some(base.sha)),
        is_open: state == "open",
    })
}

/// `kind` is `issues` or `pulls`.
pub(crate) async fn edit(api: &Api, kind: &str, id: u64, body: &str) -> Result<(), ForgeError> {
    let path = in_repository(api, &format!("{kind}/comments/{id}"));
    api.set(Method::PATCH, &path, json!({"body": body})).await
}

pub(crate) async fn set_status(
    api: &Api,
    head: &str,
    state: State,
    words: &str,
) -> Result<(), ForgeError> {
    let body = json!({
        "state": state, "context": STATUS_NAME, "description": words, "target_url": api.address.url,
    });
    api.set(Method::POST, &in_repository(api, &format!("statuses/{head}")), body).await
}
