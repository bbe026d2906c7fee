//! GitHub, with a token or as an App.

mod app;
mod checks;
mod threads;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub(crate) use self::app::App;
use crate::{
    Board, Comment, Draft, ForgeError, Person, Pull, State, Suggestions, Thread,
    api::{Api, Credential},
    rest::{self, Rest, is_by},
};

pub(crate) fn is_cloud(server: &str) -> bool {
    let is_its =
        |host: &str| host == "github.com" || (host.ends_with(".ghe.com") && !host.contains('/'));
    server.strip_prefix("https://").is_some_and(is_its)
}

pub(crate) fn api_root(server: &str) -> String {
    if is_cloud(server) { server.replacen("://", "://api.", 1) } else { format!("{server}/api/v3") }
}

pub(crate) struct GitHub {
    api: Api,
    me: OnceCell<Me>,
}

struct Me {
    login: String,
    app: Option<u64>,
}

#[derive(Deserialize)]
struct Posted {
    id: u64,
    #[serde(default)]
    node_id: String,
    body: Option<String>,
    user: Option<Person>,
    in_reply_to_id: Option<u64>,
}

impl Rest for GitHub {
    fn api(&self) -> &Api {
        &self.api
    }
}

impl GitHub {
    pub(crate) fn new(api: Api) -> Self {
        Self { api, me: OnceCell::new() }
    }

    async fn me(&self) -> Result<&Me, ForgeError> {
        self.me.get_or_try_init(|| self.ask_who()).await
    }

    async fn ask_who(&self) -> Result<Me, ForgeError> {
        self.api.require_credential()?;
        if let Credential::App(app) = &self.api.credential {
            let identity = app.identity(&self.api).await?;
            return Ok(Me { login: format!("{}[bot]", identity.slug), app: Some(identity.id) });
        }
        let login = match self.api.get::<Person>("user").await {
            Err(error) if error.is_denied() => threads::bot_login(&self.api).await?.ok_or(error)?,
            user => user?.login,
        };
        Ok(Me { login, app: None })
    }

    async fn own(&self, path: &str) -> Result<Vec<Posted>, ForgeError> {
        let me = self.me().await?;
        let mut all: Vec<Posted> = self.api.list(&format!("{path}?per_page=100")).await?;
        all.retain(|it| is_by(it.user.as_ref(), &me.login) && it.in_reply_to_id.is_none());
        Ok(all)
    }
}

fn review_comment(Draft { anchor, body }: &Draft) -> Value {
    let side = if anchor.new_line.is_some() { "RIGHT" } else { "LEFT" };
    let line = anchor.new_line.or(anchor.old_line);
    let mut comment = json!({"path": anchor.path, "body": body, "line": line, "side": side});
    if let Some(first) = anchor.first_line {
        (comment["start_line"], comment["start_side"]) = (first.into(), side.into());
    }
    comment
}

#[async_trait]
impl Board for GitHub {
    fn suggestions(&self) -> Suggestions {
        Suggestions::OnRange
    }

    async fn own_comments(&self) -> Result<Vec<Comment>, ForgeError> {
        let notes = self.own(&rest::notes(&self.api)).await?;
        let inline = self.own(&rest::in_pull(&self.api, "/comments")).await?;
        let mut threads =
            if inline.is_empty() { Default::default() } else { threads::list(&self.api).await? };
        let inline = inline
            .into_iter()
            .map(|it| (Some(threads.remove(&it.node_id).unwrap_or_default()), it));
        let all = notes.into_iter().map(|it| (None, it)).chain(inline);
        Ok(all
            .map(|(thread, it)| Comment { id: it.id, body: it.body.unwrap_or_default(), thread })
            .collect())
    }

    async fn add_note(&self, body: &str) -> Result<(), ForgeError> {
        rest::add_note(&self.api, body).await
    }

    async fn add_review(
        &self,
        head: &str,
        heading: &str,
        drafts: &[Draft],
    ) -> Result<(), ForgeError> {
        rest::add_review(&self.api, head, heading, drafts.iter().map(review_comment).collect())
            .await
    }

    async fn edit(&self, comment: &Comment, body: &str) -> Result<(), ForgeError> {
        let kind = if comment.thread.is_some() { "pulls" } else { "issues" };
        rest::edit(&self.api, kind, comment.id, body).await
    }

    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<(), ForgeError> {
        let Some(id) = &thread.id else { return Ok(()) };
        threads::set_resolved(&self.api, id, resolved).await
    }

    async fn set_status(&self, pull: &Pull, state: State, words: &str) -> Result<(), ForgeError> {
        match self.me().await?.app {
            Some(app) => checks::set(&self.api, app, pull, state, words).await,
            None => rest::set_status(&self.api, pull, state, words).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cloud_has_a_host_for_its_api_and_a_server_has_a_path() {
        let roots = ["https://github.com", "https://a.ghe.com", "https://h.test"].map(api_root);
        assert_eq!(
            roots,
            ["https://api.github.com", "https://api.a.ghe.com", "https://h.test/api/v3"]
        );
    }
}
