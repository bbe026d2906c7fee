//! GitLab, where a pull request is a merge request and each inline comment is a request of its own.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    Board, Comment, Draft, Forge, ForgeError, Person, Pull, Remote, State, Suggestions, Thread,
    api::Api,
    board::{Id, second_of},
};

/// The least role that may push.
const DEVELOPER: u32 = 30;

pub(crate) struct GitLab {
    api: Api,
    project: String,
    request: String,
    me: OnceCell<Id>,
    details: OnceCell<Project>,
}

#[derive(Deserialize)]
pub(crate) struct MergeRequest {
    #[serde(default)]
    pub(crate) iid: u64,
    state: String,
    /// Null while its branch does not exist.
    sha: Option<String>,
    source_branch: String,
    target_branch: String,
    project_id: i64,
    diff_refs: Option<DiffRefs>,
    head_pipeline: Option<Pipeline>,
    title: Option<String>,
    author: Option<Author>,
    draft: Option<bool>,
    labels: Option<Vec<String>>,
    updated_at: Option<String>,
}

impl From<MergeRequest> for Pull {
    fn from(it: MergeRequest) -> Self {
        Self {
            head: it.sha.unwrap_or_default(),
            base_branch: it.target_branch,
            is_for_side_branch: false,
            recorded_base: it.diff_refs.and_then(|refs| refs.base_sha),
            is_open: it.state == "opened",
            title: it.title.unwrap_or_default(),
            author: it
                .author
                .map(|it| Person { id: it.id, login: it.username })
                .unwrap_or_default(),
            is_draft: it.draft == Some(true),
            is_from_app: false,
            labels: it.labels.unwrap_or_default(),
            updated: second_of(it.updated_at.as_deref()),
        }
    }
}

#[derive(Deserialize)]
struct Author {
    id: i64,
    username: String,
}

#[derive(Deserialize)]
struct Project {
    default_branch: Option<String>,
}

#[derive(Deserialize)]
struct Member {
    access_level: u32,
}

#[derive(Deserialize)]
struct DiffRefs {
    base_sha: Option<String>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    project_id: i64,
    sha: String,
    #[serde(rename = "ref")]
    reference: String,
}

#[derive(Deserialize)]
struct Version {
    head_commit_sha: Option<String>,
    base_commit_sha: Option<String>,
    start_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Option<Id>,
    #[serde(rename = "type")]
    kind: Option<String>,
    resolved: Option<bool>,
    resolved_by: Option<Author>,
}

pub(crate) fn project(api: &Api) -> String {
    format!("projects/{}", api.address.repository.replace('/', "%2F"))
}

impl GitLab {
    pub(crate) fn new(api: Api) -> Self {
        let project = project(&api);
        let request = format!("{project}/merge_requests/{}", api.address.number);
        Self { api, project, request, me: OnceCell::new(), details: OnceCell::new() }
    }

    /// A push's version appears some time after the push.
    async fn version_of(&self, head: &str) -> Result<Version, ForgeError> {
        let path = format!("{}/versions", self.request);
        let versions: Vec<Version> = self.api.get(&path).await?;
        let found = versions.into_iter().find(|it| it.head_commit_sha.as_deref() == Some(head));
        found.ok_or_else(|| ForgeError::Unavailable {
            request: format!("GET {}/{path}", self.api.root),
            cause: format!("GitLab has no diff for {head} yet"),
        })
    }
}

#[async_trait]
impl Forge for GitLab {
    fn url(&self) -> &str {
        &self.api.address.url
    }

    async fn describe(&self) -> Result<Pull, ForgeError> {
        let pull = Pull::from(self.api.get::<MergeRequest>(&self.request).await?);
        let Project { default_branch } =
            self.details.get_or_try_init(|| self.api.get(&self.project)).await?;
        Ok(Pull { is_for_side_branch: default_branch.as_ref() != Some(&pull.base_branch), ..pull })
    }

    async fn remote(&self) -> Result<Remote, ForgeError> {
        self.api.remote("oauth2", "merge-requests").await
    }

    async fn may_write(&self, who: &Person) -> Result<bool, ForgeError> {
        match self.api.get(&format!("{}/members/all/{}", self.project, who.id)).await {
            Ok(Member { access_level }) => Ok(access_level >= DEVELOPER),
            Err(ForgeError::Refused { status: 404, .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Board for GitLab {
    fn suggestions(&self) -> Suggestions {
        Suggestions::ByOffset
    }

    fn drafts_per_review(&self) -> usize {
        1
    }

    async fn own_comments(&self) -> Result<Vec<Comment>, ForgeError> {
        self.api.require_credential()?;
        let me = self.me.get_or_try_init(|| self.api.get("user")).await?.id;
        let path = format!("{}/discussions?per_page=100", self.request);
        let own = |Discussion { id, notes }| {
            let note = notes.into_iter().next()?;
            let resolver = note.resolved_by.map(|it| it.username);
            let thread =
                Thread { id: Some(id), is_resolved: note.resolved == Some(true), resolver };
            let thread = (note.kind.as_deref() == Some("DiffNote")).then_some(thread);
            (note.author?.id == me).then_some(Comment { id: note.id, body: note.body, thread })
        };
        Ok(self.api.list(&path).await?.into_iter().filter_map(own).collect())
    }

    async fn add_note(&self, body: &str) -> Result<(), ForgeError> {
        self.api.create(&format!("{}/notes", self.request), json!({"body": body})).await
    }

    async fn add_review(&self, head: &str, _: &str, drafts: &[Draft]) -> Result<(), ForgeError> {
        let version = self.version_of(head).await?;
        for Draft { anchor, body } in drafts {
            let mut position = json!({
                "position_type": "text", "old_path": anchor.old_path, "new_path": anchor.path,
                "base_sha": version.base_commit_sha, "start_sha": version.start_commit_sha, "head_sha": head,
            });
            for (name, line) in [("old_line", anchor.old_line), ("new_line", anchor.new_line)] {
                if let Some(line) = line {
                    position[name] = line.into();
                }
            }
            let path = format!("{}/discussions", self.request);
            self.api.create(&path, json!({"body": body, "position": position})).await?;
        }
        Ok(())
    }

    async fn edit(&self, comment: &Comment, body: &str) -> Result<(), ForgeError> {
        let path = format!("{}/notes/{}", self.request, comment.id);
        self.api.set(Method::PUT, &path, json!({"body": body})).await
    }

    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<(), ForgeError> {
        let is_id = |id: &&String| id.chars().all(|c| c.is_ascii_alphanumeric());
        let Some(id) = thread.id.as_ref().filter(is_id) else { return Ok(()) };
        let path = format!("{}/discussions/{id}", self.request);
        match self.api.set(Method::PUT, &path, json!({"resolved": resolved})).await {
            Err(error) if error.is_denied() => Ok(()),
            done => done,
        }
    }

    async fn set_status(&self, pull: &Pull, state: State, words: &str) -> Result<(), ForgeError> {
        let (request, head): (MergeRequest, _) = (self.api.get(&self.request).await?, &*pull.head);
        let name = match state {
            State::Pending => "running",
            State::Success => "success",
            State::Failure | State::Error => "failed",
        };
        let mut body = json!({
            "state": name, "name": pull.status_name(), "description": words,
            "target_url": self.url(), "ref": request.source_branch,
        });
        // Otherwise the status starts a pipeline of its own, which could stand in for the real one.
        let is_here = |it: &Pipeline| it.sha == head && it.project_id == request.project_id;
        if let Some(pipeline) = request.head_pipeline.filter(is_here) {
            (body["pipeline_id"], body["ref"]) = (pipeline.id.into(), pipeline.reference.into());
        }
        match self.api.set(Method::POST, &format!("{}/statuses/{head}", self.project), body).await {
            // GitLab refuses the state that a status already has.
            Err(ForgeError::Refused { message, .. })
                if message.contains(&format!("from :{name}")) =>
            {
                Ok(())
            }
            done => done,
        }
    }
}
