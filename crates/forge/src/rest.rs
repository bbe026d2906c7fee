//! The part of GitHub's API that Gitea has too.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Board, Forge, ForgeError, Kind, Person, Pull, Remote, State, address::is_name, api::Api,
    board::second_of,
};

const WRITERS: [&str; 3] = ["write", "admin", "owner"];

#[derive(Deserialize)]
pub(crate) struct PullRequest {
    #[serde(default)]
    pub(crate) number: u64,
    state: String,
    head: Tip,
    base: Tip,
    /// Only Gitea's. Its `base.sha` follows the branch.
    merge_base: Option<String>,
    title: Option<String>,
    user: Option<Person>,
    draft: Option<bool>,
    labels: Option<Vec<Label>>,
    updated_at: Option<String>,
}

#[derive(Deserialize)]
struct Tip {
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    id: i64,
    default_branch: Option<String>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Access {
    permission: String,
}

impl From<PullRequest> for Pull {
    fn from(it: PullRequest) -> Self {
        let usual_base = it.base.repo.as_ref().and_then(|repo| repo.default_branch.clone());
        let (author, repositories) = (it.user.unwrap_or_default(), it.head.repo.zip(it.base.repo));
        Self {
            head: it.head.sha,
            is_for_side_branch: usual_base.as_ref() != Some(&it.base.branch),
            base_branch: it.base.branch,
            recorded_base: it.merge_base.or(Some(it.base.sha)),
            is_open: it.state == "open",
            title: it.title.unwrap_or_default(),
            is_draft: it.draft == Some(true),
            is_from_app: author.login.ends_with("[bot]")
                && repositories.is_some_and(|(from, to)| from.id == to.id),
            author,
            labels: it.labels.into_iter().flatten().map(|label| label.name).collect(),
            updated: second_of(it.updated_at.as_deref()),
        }
    }
}

/// A forge that has this API.
pub(crate) trait Rest: Board {
    fn api(&self) -> &Api;
}

#[async_trait]
impl<T: Rest> Forge for T {
    fn url(&self) -> &str {
        &self.api().address.url
    }

    async fn describe(&self) -> Result<Pull, ForgeError> {
        Ok(self.api().get::<PullRequest>(&in_pull(self.api(), "")).await?.into())
    }

    /// Gitea takes any user's name with a token.
    async fn remote(&self) -> Result<Remote, ForgeError> {
        self.api().remote("x-access-token", "pull").await
    }

    async fn may_write(&self, Person { login, .. }: &Person) -> Result<bool, ForgeError> {
        if !is_name(login) {
            return Ok(false);
        }
        let api = self.api();
        match api.get(&in_repository(api, &format!("collaborators/{login}/permission"))).await {
            Ok(Access { permission }) => Ok(WRITERS.contains(&&*permission)),
            Err(ForgeError::Refused { status: 404, .. }) => Ok(false),
            Err(error) if error.is_denied() && api.address.kind == Kind::Gitea => {
                is_writer_by_assignees(api, login).await
            }
            Err(error) => Err(error),
        }
    }
}

/// Gitea tells a user's rights only to a repository's admins, but tells anyone who can be assigned. Those are its
/// writers, and the members of its read-only teams.
async fn is_writer_by_assignees(api: &Api, login: &str) -> Result<bool, ForgeError> {
    let assignees: Vec<Person> = api.get(&in_repository(api, "assignees")).await?;
    if assignees.iter().all(|it| it.login != login) {
        return Ok(false);
    }
    let teams: Vec<Value> = match api.get(&in_repository(api, "teams")).await {
        // It belongs to a user.
        Err(ForgeError::Refused { status: 405, .. }) => Vec::new(),
        teams => teams?,
    };
    let writes = |level: &Value| WRITERS.iter().any(|it| level == it);
    match teams.iter().all(|it| writes(&it["permission"]) || writes(&it["units_map"]["repo.code"])) {
        true => Ok(true),
        false => Err(ForgeError::Blocked(
            "Gitea does not tell writers from the members of a read-only team; make the token's user an admin of \
             the repository"
                .to_owned(),
        )),
    }
}

/// Whether `author` is the user with this login. A deleted user is null.
pub(crate) fn is_by(author: Option<&Person>, login: &str) -> bool {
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

pub(crate) async fn add_note(api: &Api, body: &str) -> Result<(), ForgeError> {
    api.create(&notes(api), json!({"body": body})).await
}

pub(crate) async fn add_review(
    api: &Api,
    head: &str,
    heading: &str,
    comments: Value,
) -> Result<(), ForgeError> {
    let review =
        json!({"commit_id": head, "event": "COMMENT", "body": heading, "comments": comments});
    api.create(&in_pull(api, "/reviews"), review).await
}

/// `kind` is `issues` or `pulls`.
pub(crate) async fn edit(api: &Api, kind: &str, id: u64, body: &str) -> Result<(), ForgeError> {
    let path = in_repository(api, &format!("{kind}/comments/{id}"));
    api.set(Method::PATCH, &path, json!({"body": body})).await
}

pub(crate) async fn set_status(
    api: &Api,
    pull: &Pull,
    state: State,
    words: &str,
) -> Result<(), ForgeError> {
    let body = json!({
        "state": state, "context": pull.status_name(), "description": words, "target_url": api.address.url,
    });
    api.set(Method::POST, &in_repository(api, &format!("statuses/{}", pull.head)), body).await
}
