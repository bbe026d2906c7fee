//! A board in a file, which shows what would have been posted.

use std::{fs, io, path::PathBuf};

use async_trait::async_trait;
use fleet_forge::{Anchor, Board, Comment, Draft, ForgeError, State, Suggestions, Thread};
use serde::{Deserialize, Serialize};

use crate::change::blocking;

pub(crate) struct Shadow {
    pub(crate) file: PathBuf,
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

impl Shadow {
    fn failed(&self, cause: &io::Error) -> ForgeError {
        ForgeError::Blocked(format!(
            "cannot use the shadow record {}: {cause}",
            self.file.display()
        ))
    }

    async fn read(&self) -> Result<Page, ForgeError> {
        match tokio::fs::read(&self.file).await {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Page::default()),
            read => (read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)))
                .map_err(|cause| self.failed(&cause)),
        }
    }

    async fn change(&self, change: impl FnOnce(&mut Page)) -> Result<(), ForgeError> {
        let mut page = Page { url: self.url.clone(), ..self.read().await? };
        change(&mut page);
        let (file, new) = (self.file.clone(), self.file.with_extension("new"));
        let writing = blocking(move || {
            fs::write(&new, serde_json::to_vec_pretty(&page)?)?;
            fs::rename(new, file)
        });
        writing.await.map_err(|cause| self.failed(&cause))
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

    async fn set_status(&self, head: &str, state: State, words: &str) -> Result<(), ForgeError> {
        let status = Status { head: head.to_owned(), state, description: words.to_owned() };
        self.change(|page| page.status = Some(status)).await
    }
}
