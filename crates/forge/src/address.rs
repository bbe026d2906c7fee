//! What a pull request's URL says.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::ForgeError;

const MAX_URL_BYTES: usize = 2_000;

/// A family of forges with one API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// GitHub, Enterprise Cloud and Enterprise Server.
    GitHub,
    /// GitLab, in the cloud or self-managed.
    GitLab,
    /// Gitea and Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::GitLab, Self::GitHub, Self::Gitea];

    /// What stands between the repository and the number.
    fn infix(self) -> &'static str {
        match self {
            Self::GitHub => "/pull/",
            Self::GitLab => "/-/merge_requests/",
            Self::Gitea => "/pulls/",
        }
    }

    /// The text before the infix, and the number after it.
    pub(crate) fn split(self, url: &str) -> Option<(&str, u64)> {
        url.rmatch_indices(self.infix()).find_map(|(at, infix)| {
            let digits = url[at + infix.len()..].split('/').next()?;
            Some((&url[..at], digits.parse().ok().filter(|number| *number > 0)?))
        })
    }
}

/// An HTTP URL without its query, fragment and last slash. It may hold no user or password.
pub(crate) fn plain_url(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| {
        text.len() <= MAX_URL_BYTES
            && matches!(url.scheme(), "https" | "http")
            && url.username().is_empty()
            && url.password().is_none()
    })?;
    Some(format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')))
}

/// A pull request on a configured server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    pub(crate) kind: Kind,
    /// The server's URL.
    pub server: String,
    /// The owner, any subgroups and the name, which are safe in a URL as they are.
    pub repository: String,
    /// Its number there.
    pub number: u64,
    /// Its page.
    pub url: String,
}

/// Whether this can stand between two slashes of a URL as it is.
pub(crate) fn is_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl Address {
    /// Gives nothing unless `repository` is a name that this kind can have.
    pub(crate) fn new(kind: Kind, server: &str, repository: &str, number: u64) -> Option<Self> {
        let depth = repository.split('/').count();
        let is_sound = repository.split('/').all(is_name)
            && (depth == 2 || (depth > 2 && kind == Kind::GitLab))
            && repository.len() < MAX_URL_BYTES;
        is_sound.then(|| Self {
            kind,
            url: format!("{server}/{repository}{}{number}", kind.infix()),
            server: server.to_owned(),
            repository: repository.to_owned(),
            number,
        })
    }

    /// For requests that are about no repository.
    pub(crate) fn of_server(kind: Kind, server: &str) -> Self {
        let (url, server) = (server.to_owned(), server.to_owned());
        Self { kind, server, repository: String::new(), number: 0, url }
    }

    /// Gives nothing unless the [plain](plain_url) `url` has this kind's form and is under `server`.
    pub(crate) fn under(kind: Kind, server: &str, url: &str) -> Result<Option<Self>, ForgeError> {
        let named = kind.split(url).and_then(|(place, number)| {
            Some((place.strip_prefix(server)?.strip_prefix('/')?, number))
        });
        let address = |(repository, number)| Self::new(kind, server, repository, number);
        named.map(|named| address(named).ok_or(ForgeError::NotAPull)).transpose()
    }

    /// Its repository's page.
    pub fn repository_url(&self) -> String {
        format!("{}/{}", self.server, self.repository)
    }

    pub(crate) fn git_url(&self) -> String {
        format!("{}.git", self.repository_url())
    }
}
