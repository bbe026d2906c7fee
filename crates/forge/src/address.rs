//! What a pull request's URL says.

use reqwest::Url;

use crate::ForgeError;

const MAX_URL_BYTES: usize = 2_000;

/// A family of forges with one API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// GitHub, Enterprise Cloud and Enterprise Server.
    GitHub,
    /// GitLab, in the cloud or self-managed.
    GitLab,
    /// Gitea and Forgejo.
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
#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) server: String,
    /// The owner, any subgroups and the name, which are safe in a URL as they are.
    pub(crate) repository: String,
    pub(crate) number: u64,
    pub(crate) url: String,
}

impl Address {
    /// Gives nothing unless the [plain](plain_url) `url` has this kind's form and is under `server`.
    pub(crate) fn under(kind: Kind, server: &str, url: &str) -> Result<Option<Self>, ForgeError> {
        let Some((repository, number)) = kind.split(url).and_then(|(place, number)| {
            Some((place.strip_prefix(server)?.strip_prefix('/')?, number))
        }) else {
            return Ok(None);
        };
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let depth = repository.split('/').count();
        if !repository.split('/').all(is_name) || depth < 2 || (depth > 2 && kind != Kind::GitLab) {
            return Err(ForgeError::NotAPull);
        }
        Ok(Some(Self {
            url: format!("{server}/{repository}{}{number}", kind.infix()),
            server: server.to_owned(),
            repository: repository.to_owned(),
            number,
        }))
    }

    pub(crate) fn git_url(&self) -> String {
        format!("{}/{}.git", self.server, self.repository)
    }
}
