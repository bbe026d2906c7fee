//! A commit of a pull request, and where what Fleet says of it is shown.

use std::sync::Arc;

use fleet_forge::{Board, Forge, ForgeError, Pull, State};
use fleet_review::Earlier;

use crate::{Drawer, Surroundings, poster::Poster, secrets::Secrets, shadow::Shadow};

/// Who is shown a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Only the caller. The whole change is reviewed.
    Caller,
    /// A record that stands in for the pull request.
    Shadow,
    /// The pull request, unless its repository asks for shadow mode.
    Pull,
}

/// A commit of a pull request, and where its review is shown.
pub struct Stage {
    pub(crate) forge: Arc<dyn Forge>,
    pub(crate) pull: Pull,
    pub(crate) audience: Audience,
    pub(crate) shadow: Shadow,
    pub(crate) name: Option<String>,
    secrets: Arc<Secrets>,
}

impl Stage {
    /// `shadow` is used only if the audience or the repository asks for it.
    pub fn new(
        forge: Arc<dyn Forge>,
        pull: Pull,
        around: &Surroundings,
        audience: Audience,
        shadow: Arc<dyn Drawer>,
    ) -> Self {
        let (url, suggestions) = (forge.url().to_owned(), forge.suggestions());
        let shadow = Shadow { drawer: shadow, url, suggestions };
        Self { forge, pull, audience, shadow, name: None, secrets: around.secrets.clone() }
    }

    /// Names the review, so that its cost counts once however often it is published.
    #[must_use]
    pub fn named(self, review: &str) -> Self {
        Self { name: Some(review.to_owned()), ..self }
    }

    /// Gives nothing if only the caller is shown the review.
    pub(crate) fn poster(&self) -> Option<Poster<'_>> {
        let board: &dyn Board = match self.audience {
            Audience::Caller => return None,
            Audience::Shadow => &self.shadow,
            Audience::Pull => &*self.forge,
        };
        Some(Poster { board, forge: &*self.forge, pull: &self.pull, secrets: &self.secrets })
    }

    /// Whether the pull request is left as it is.
    pub fn is_shadow(&self) -> bool {
        self.audience == Audience::Shadow
    }

    /// The findings of all its reviews, as they stand now.
    pub async fn findings(&self) -> Result<Vec<Earlier>, ForgeError> {
        let Some(poster) = self.poster() else { return Ok(Vec::new()) };
        Ok(poster.recall().await?.memory.findings())
    }

    /// Says why there is no result, in the summary and perhaps in a status. A status that cannot be set is not green either.
    pub async fn tell(&self, status: Option<(State, &str)>, why: &str) -> Result<(), ForgeError> {
        let Some(poster) = self.poster() else { return Ok(()) };
        if let Some((state, words)) = status {
            let _ = poster.set_status(state, words).await;
        }
        let recalled = poster.recall().await?;
        // The summary may be a newer commit's by now.
        let is_ours = |head: &String| *head == self.pull.head;
        if is_ours(&recalled.memory.head) || is_ours(&self.forge.describe().await?.head) {
            poster.write_summary(&recalled, why, &recalled.memory, None).await?;
        }
        Ok(())
    }

    /// Says that the review has failed, as far as the forge allows. The caller has an error to report already.
    pub async fn abandon(&self, cause: &str) {
        let why = format!("Review failed: {}.", cause.trim_end_matches('.'));
        let _ = self.tell(Some((State::Error, "Review failed.")), &why).await;
    }
}
