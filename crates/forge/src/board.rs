//! What every forge offers for one pull request.

use async_trait::async_trait;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::ForgeError;

/// The name of Fleet's status or check.
pub(crate) const STATUS_NAME: &str = "fleet/review";

/// Forges take names of up to 255.
const MAX_BRANCH_BYTES: usize = 240;

/// A user of a forge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Person {
    /// The forge's id.
    #[serde(default)]
    pub id: i64,
    /// The name, where it is known.
    pub login: String,
}

/// A pull request as it is now.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pull {
    /// The commit at its tip.
    pub head: String,
    /// The branch that it is meant for.
    pub base_branch: String,
    /// Whether that is not the repository's default branch. Only [`Forge::describe`] is sure to know.
    #[serde(default)]
    pub is_for_side_branch: bool,
    /// A commit of that branch which does not hold the change, even after a merge.
    pub recorded_base: Option<String>,
    /// Whether it is neither merged nor closed.
    pub is_open: bool,
    /// Its author's words.
    pub title: String,
    /// Who opened it.
    pub author: Person,
    /// Whether its author says that it is not ready.
    pub is_draft: bool,
    /// Whether a GitHub App opened it, from a branch of the repository itself.
    pub is_from_app: bool,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// The second of its last activity.
    pub updated: i64,
}

impl Pull {
    /// A status belongs to a commit, and a review to a commit and a base. Under one name, a review against a base
    /// that already has a fault would turn the same commit green against one that has not.
    pub(crate) fn status_name(&self) -> String {
        let branch = &self.base_branch[..self.base_branch.floor_char_boundary(MAX_BRANCH_BYTES)];
        match self.is_for_side_branch {
            true => format!("{STATUS_NAME} ({branch})"),
            false => STATUS_NAME.to_owned(),
        }
    }
}

/// Where git finds a pull request's commits.
#[derive(Debug)]
pub struct Remote {
    /// The base repository, which has a fork's commits too.
    pub url: String,
    /// The ref of the pull request's tip.
    pub head_ref: String,
    /// A user and password for that URL alone.
    pub login: Option<(&'static str, SecretString)>,
}

/// A row of the diff. An added one has only a new number, a removed one only an old one, and context has both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    /// The file.
    pub path: String,
    /// Its path before the change.
    pub old_path: String,
    /// The number before the change.
    pub old_line: Option<u32>,
    /// The number after it.
    pub new_line: Option<u32>,
    /// The first new line of a range in the same hunk that ends at this row.
    pub first_line: Option<u32>,
}

/// An inline comment to post.
#[derive(Clone, Debug)]
pub struct Draft {
    /// Its place.
    pub anchor: Anchor,
    /// Its Markdown.
    pub body: String,
}

/// A published comment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comment {
    /// The forge's id.
    pub id: u64,
    /// Its Markdown.
    pub body: String,
    /// Only an inline comment has one.
    pub thread: Option<Thread>,
}

/// The conversation that an inline comment opens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Thread {
    /// The id by which it is resolved, where the forge gives one.
    pub id: Option<String>,
    /// Whether someone has resolved it.
    pub is_resolved: bool,
    /// The login of who did, where the forge says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolver: Option<String>,
}

/// A commit's status. Only one is green.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The review has not ended.
    Pending,
    /// It is complete, and found nothing that blocks.
    Success,
    /// It is complete, and found something that blocks.
    Failure,
    /// It is partial, or failed.
    Error,
}

/// How a forge takes a replacement that the author can apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suggestions {
    /// It does not.
    None,
    /// It replaces the anchor's range.
    OnRange,
    /// The block's first line says how many lines above the anchor it replaces.
    ByOffset,
}

/// Where a review is shown.
///
/// The two `add` methods ask once. An error does not prove that nothing was stored, so read back before asking again.
#[async_trait]
pub trait Board: Send + Sync {
    /// How it takes suggestions.
    fn suggestions(&self) -> Suggestions;

    /// The most drafts that [`add_review`](Self::add_review) takes at once.
    fn drafts_per_review(&self) -> usize {
        usize::MAX
    }

    /// The comments by this credential's own user, without replies. Those of each kind come oldest first.
    async fn own_comments(&self) -> Result<Vec<Comment>, ForgeError>;

    /// Comments on the pull request as a whole.
    async fn add_note(&self, body: &str) -> Result<(), ForgeError>;

    /// Posts inline comments on a commit, under `heading` where the forge has reviews. It never approves or blocks.
    async fn add_review(
        &self,
        head: &str,
        heading: &str,
        drafts: &[Draft],
    ) -> Result<(), ForgeError>;

    /// Replaces a comment's text.
    async fn edit(&self, comment: &Comment, body: &str) -> Result<(), ForgeError>;

    /// Resolves or reopens a thread. Where the forge or the token cannot, it stays as it is.
    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<(), ForgeError>;

    /// Sets Fleet's status of its head, against its base. `words` has at most 140 characters.
    async fn set_status(&self, pull: &Pull, state: State, words: &str) -> Result<(), ForgeError>;
}

/// One pull request on its forge.
#[async_trait]
pub trait Forge: Board {
    /// Its page, in one spelling.
    fn url(&self) -> &str;

    /// Asks how it stands.
    async fn describe(&self) -> Result<Pull, ForgeError>;

    /// Where git finds it, with a fresh credential.
    async fn remote(&self) -> Result<Remote, ForgeError>;

    /// Whether this user may push to its repository.
    async fn may_write(&self, who: &Person) -> Result<bool, ForgeError>;
}

/// An object of which only the id matters.
#[derive(Deserialize)]
pub(crate) struct Id {
    pub(crate) id: i64,
}

pub(crate) fn second_of(time: Option<&str>) -> i64 {
    time.and_then(|time| time.parse().ok()).map_or(0, jiff::Timestamp::as_second)
}
