//! A board that only Fleet sees, which shows what would have been posted.

use std::{fmt::Display, io, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use fleet_forge::{Anchor, Board, Comment, Draft, ForgeError, Pull, State, Suggestions, Thread};
use serde::{Deserialize, Serialize};

/// Where one pull request's shadow is kept.
#[async_trait]
pub trait Drawer: Send + Sync {
    /// What was last written.
    async fn read(&self) -> io::Result<Option<String>>;

    /// Replaces that, or changes nothing.
    async fn write(&self, page: String) -> io::Result<()>;

    /// What people know it by.
    fn name(&self) -> String;
}

pub(crate) struct Shadow {
    pub(crate) drawer: Arc<dyn Drawer>,
    pub(crate) url: String,
    pub(crate) suggestions: Suggestions,
}

#[derive(Default, Serialize, Deserialize)]
struct Page {
    url: String,
    status: Option<Status>,
    comments: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Status {
    head: String,
    state: State,
    description: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    anchor: Option<Anchor>,
    #[serde(flatten)]
    comment: Comment,
}

impl Page {
    fn add(&mut self, anchor: Option<Anchor>, body: &str) {
        let (id, thread) = (self.comments.len() as u64, anchor.as_ref().map(|_| Thread::default()));
        self.comments
            .push(Entry { anchor, comment: Comment { id, body: body.to_owned(), thread } });
    }
}

#[async_trait]
impl Drawer for PathBuf {
    async fn read(&self) -> io::Result<Option<String>> {
        match tokio::fs::read_to_string(self).await {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    async fn write(&self, page: String) -> io::Result<()> {
        let new = self.with_extension("new");
        tokio::fs::write(&new, page).await?;
        tokio::fs::rename(new, self).await
    }

    fn name(&self) -> String {
        self.display().to_string()
    }
}

impl Shadow {
    fn failed(&self, cause: impl Display) -> ForgeError {
        ForgeError::Blocked(format!("cannot use the shadow record {}: {cause}", self.drawer.name()))
    }

    async fn read(&self) -> Result<Page, ForgeError> {
        let text = self.drawer.read().await.map_err(|cause| self.failed(cause))?;
        let page = text.as_deref().map(serde_json::from_str).transpose();
        Ok(page.map_err(|cause| self.failed(cause))?.unwrap_or_default())
    }

    async fn change(&self, change: impl FnOnce(&mut Page)) -> Result<(), ForgeError> {
        let mut page = Page { url: self.url.clone(), ..self.read().await? };
        change(&mut page);
        let text = serde_json::to_string_pretty(&page).map_err(|cause| self.failed(cause))?;
        self.drawer.write(text).await.map_err(|cause| self.failed(cause))
    }
}

#[async_trait]
impl Board for Shadow {
    fn suggestions(&self) -> Suggestions {
        self.suggestions
    }

    async fn own_comments(&self) -> Result<Vec<Comment>, ForgeError> {
        Ok(self.read().await?.comments.into_iter().map(|entry| entry.comment).collect())
    }

    async fn add_note(&self, body: &str) -> Result<(), ForgeError> {
        self.change(|page| page.add(None, body)).await
    }

    async fn add_review(&self, _: &str, _: &str, drafts: &[Draft]) -> Result<(), ForgeError> {
        self.change(|page| drafts.iter().for_each(|it| page.add(Some(it.anchor.clone()), &it.body)))
            .await
    }

    async fn edit(&self, comment: &Comment, body: &str) -> Result<(), ForgeError> {
        self.change(|page| {
            let entries = page.comments.iter_mut().filter(|it| it.comment.id == comment.id);
            entries.for_each(|entry| entry.comment.body = body.to_owned());
        })
        .await
    }

    /// Nobody talks here, so a thread has nothing to hide.
    async fn set_resolved(&self, _: &Thread, _: bool) -> Result<(), ForgeError> {
        Ok(())
    }

    async fn set_status(
        &self,
        Pull { head, .. }: &Pull,
        state: State,
        words: &str,
    ) -> Result<(), ForgeError> {
        let status = Status { head: head.to_owned(), state, description: words.to_owned() };
        self.change(|page| page.status = Some(status)).await
    }
}
