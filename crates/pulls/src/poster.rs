//! Writes to a board so that each thing lands once. No forge takes an idempotency key, so every retry reads back first.

use std::collections::VecDeque;

use fleet_forge::{Board, Draft, Forge, ForgeError, Pull, Retries, State};
use fleet_review::{Report, Standing};

use crate::{
    comment,
    memory::{Memory, Recalled},
    secrets::{Secrets, clip},
    summary,
};

/// GitHub's limit.
const MAX_STATUS_BYTES: usize = 140;

pub(crate) struct Poster<'a> {
    pub(crate) board: &'a dyn Board,
    pub(crate) forge: &'a dyn Forge,
    pub(crate) pull: &'a Pull,
    pub(crate) secrets: &'a Secrets,
}

impl Poster<'_> {
    pub(crate) async fn recall(&self) -> Result<Recalled, ForgeError> {
        let (mut comments, author) = (self.board.own_comments().await?, &self.pull.author);
        // Forges let an author resolve threads, and an outsider must not dismiss what blocks their own change.
        let threads = comments.iter_mut().filter_map(|comment| comment.thread.as_mut());
        let theirs =
            Vec::from_iter(threads.filter(|it| it.resolver.as_ref() == Some(&author.login)));
        if !theirs.is_empty() {
            let counts = match self.forge.may_write(author).await {
                Err(ForgeError::Blocked(_)) => false,
                answer => answer?,
            };
            theirs.into_iter().for_each(|thread| thread.is_resolved &= counts);
        }
        Ok(Recalled::from(comments))
    }

    pub(crate) async fn set_status(&self, state: State, words: &str) -> Result<(), ForgeError> {
        self.board.set_status(self.pull, state, &clip(words, MAX_STATUS_BYTES)).await
    }

    /// Edits the summary that was `recalled`, or posts the first.
    pub(crate) async fn write_summary(
        &self,
        recalled: &Recalled,
        headline: &str,
        memory: &Memory,
        report: Option<&Report>,
    ) -> Result<(), ForgeError> {
        let memory = Memory { head: self.pull.head.clone(), ..memory.clone() };
        let body = summary::text(headline, &memory, report, self.secrets);
        let (mut existing, mut retries) = (recalled.summary.clone(), Retries::default());
        loop {
            if let Some(summary) = existing {
                return self.board.edit(&summary, &body).await;
            }
            let added = self.board.add_note(&body).await;
            let is_added = added.is_ok();
            if let Err(error) = added {
                retries.after(error).await?;
            }
            existing = self.recall().await?.summary;
            if is_added {
                // If Fleet cannot tell its own comments, every run would repeat them all.
                let cause = "the forge does not list the summary as by the token's user";
                return existing.map(drop).ok_or_else(|| ForgeError::Blocked(cause.to_owned()));
            }
        }
    }

    /// Posts the drafts that are not there yet, and gives the ids of those that the forge will not take.
    pub(crate) async fn post_inline(
        &self,
        recalled: &Recalled,
        drafts: &[(String, Draft)],
    ) -> Result<Vec<String>, ForgeError> {
        let heading = format!("Fleet's comments on `{}`.", comment::short(&self.pull.head));
        let mut batches: VecDeque<_> = drafts.chunks(self.board.drafts_per_review()).collect();
        let (mut present, mut refused) = (recalled.inline.clone(), Vec::new());
        let mut retries = Retries::default();
        while let Some(batch) = batches.pop_front() {
            let missing = batch.iter().filter(|(id, _)| !present.contains_key(id));
            let missing: Vec<_> = missing.map(|(_, draft)| draft.clone()).collect();
            if missing.is_empty() {
                continue;
            }
            let Err(error) = self.board.add_review(&self.pull.head, &heading, &missing).await
            else {
                retries = Retries::default();
                continue;
            };
            match batch {
                [(id, _)] if error.is_invalid() => refused.push(id.clone()),
                // One bad anchor fails a whole review, and the error does not say which.
                _ if error.is_invalid() => batches.extend(batch.chunks(batch.len().div_ceil(2))),
                _ => {
                    retries.after(error).await?;
                    batches.push_front(batch);
                }
            }
            present = self.recall().await?.inline;
        }
        refused.retain(|id| !present.contains_key(id));
        Ok(refused)
    }

    /// Makes each comment say whether it is fixed.
    ///
    /// An open comment in a resolved thread reads as dismissed, so the order never passes through that state.
    pub(crate) async fn settle(
        &self,
        recalled: &Recalled,
        memory: &mut Memory,
    ) -> Result<(), ForgeError> {
        for record in &mut memory.records {
            let Some((posted, shown)) = recalled.inline.get(&record.id) else { continue };
            let thread = posted.thread.clone().unwrap_or_default();
            let is_fixed = record.finding.standing == Standing::Fixed;
            if is_fixed != (*shown == Standing::Fixed) {
                if !is_fixed && thread.is_resolved {
                    self.board.set_resolved(&thread, false).await?;
                }
                self.board.edit(posted, &comment::text(record, &self.pull.head)).await?;
            }
            if is_fixed && !record.is_settled && !thread.is_resolved {
                self.board.set_resolved(&thread, true).await?;
            }
            record.is_settled = is_fixed;
        }
        Ok(())
    }
}
