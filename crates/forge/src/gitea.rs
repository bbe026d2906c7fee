//! Gitea and Forgejo.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    Board, Comment, Draft, ForgeError, Person, Pull, State, Suggestions, Thread,
    api::Api,
    rest::{self, Rest, is_by},
};

const PENDING: &str = "PENDING";

pub(crate) struct Gitea {
    api: Api,
    me: OnceCell<Person>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<Person>,
    state: String,
    comments_count: u64,
}

#[derive(Deserialize)]
struct Posted {
    id: u64,
    body: String,
    user: Option<Person>,
    resolver: Option<Person>,
}

impl Rest for Gitea {
    fn api(&self) -> &Api {
        &self.api
    }
}

impl Gitea {
    pub(crate) fn new(api: Api) -> Self {
        Self { api, me: OnceCell::new() }
    }

    async fn me(&self) -> Result<&str, ForgeError> {
        self.api.require_credential()?;
        Ok(&self.me.get_or_try_init(|| self.api.get("user")).await?.login)
    }

    async fn own_reviews(&self) -> Result<Vec<Review>, ForgeError> {
        let me = self.me().await?;
        let path = rest::in_pull(&self.api, "/reviews?limit=50");
        let mut reviews: Vec<Review> = self.api.list(&path).await?;
        reviews.retain(|review| is_by(review.user.as_ref(), me) && review.comments_count > 0);
        Ok(reviews)
    }

    async fn comments_of(&self, review: &Review) -> Result<Vec<Posted>, ForgeError> {
        self.api.get(&rest::in_pull(&self.api, &format!("/reviews/{}/comments", review.id))).await
    }

    /// Gitea stores a review's comments one by one in a draft, then publishes all that the draft holds. So what a
    /// broken request left there would appear twice, and a person's own draft would be published for them.
    async fn clear_draft(&self) -> Result<(), ForgeError> {
        for draft in self.own_reviews().await?.iter().filter(|review| review.state == PENDING) {
            let comments = self.comments_of(draft).await?;
            if !comments.iter().all(|comment| comment.body.starts_with(crate::MARKER)) {
                return Err(ForgeError::Blocked(
                    "the token's user has a review in draft here; submit or delete it".to_owned(),
                ));
            }
            let path = rest::in_pull(&self.api, &format!("/reviews/{}", draft.id));
            self.api.once(Method::DELETE, &path, None).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Board for Gitea {
    fn suggestions(&self) -> Suggestions {
        Suggestions::None
    }

    async fn own_comments(&self) -> Result<Vec<Comment>, ForgeError> {
        let me = self.me().await?;
        // Neither list of comments has pages.
        let notes: Vec<Posted> = self.api.get(&rest::notes(&self.api)).await?;
        let mut all: Vec<_> = notes.into_iter().map(|note| (None, note)).collect();
        for review in self.own_reviews().await?.iter().filter(|review| review.state != PENDING) {
            all.extend(self.comments_of(review).await?.into_iter().map(|comment| {
                let resolver = comment.resolver.as_ref().map(|it| it.login.clone());
                (Some(Thread { id: None, is_resolved: resolver.is_some(), resolver }), comment)
            }));
        }
        all.retain(|(_, it)| is_by(it.user.as_ref(), me));
        all.sort_by_key(|(_, it)| it.id);
        Ok(all
            .into_iter()
            .map(|(thread, it)| Comment { id: it.id, body: it.body, thread })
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
        self.clear_draft().await?;
        let comment = |Draft { anchor, body }: &Draft| match anchor.new_line {
            Some(line) => json!({"path": anchor.path, "body": body, "new_position": line}),
            None => json!({"path": anchor.path, "body": body, "old_position": anchor.old_line}),
        };
        rest::add_review(&self.api, head, heading, drafts.iter().map(comment).collect()).await
    }

    async fn edit(&self, comment: &Comment, body: &str) -> Result<(), ForgeError> {
        rest::edit(&self.api, "issues", comment.id, body).await
    }

    /// Gitea 1.25 has no way to do this.
    async fn set_resolved(&self, _: &Thread, _: bool) -> Result<(), ForgeError> {
        Ok(())
    }

    async fn set_status(&self, pull: &Pull, state: State, words: &str) -> Result<(), ForgeError> {
        rest::set_status(&self.api, pull, state, words).await
    }
}
