//! The configured servers, each with its own credential.

use std::sync::Arc;

use reqwest::header::HeaderValue;

use crate::{
    Forge, ForgeError, Kind,
    address::{Address, plain_url},
    api::{Api, Credential},
    gitea::Gitea,
    github::{self, App, GitHub},
    gitlab::GitLab,
    pace::Pace,
};

/// The variables for a kind's server and token, and the server that is meant when none is named.
fn variables_of(kind: Kind) -> (&'static str, &'static str, Option<&'static str>) {
    match kind {
        Kind::GitHub => ("GITHUB_SERVER_URL", "GITHUB_TOKEN", Some("https://github.com")),
        Kind::GitLab => ("GITLAB_URL", "GITLAB_TOKEN", Some("https://gitlab.com")),
        Kind::Gitea => ("GITEA_URL", "GITEA_TOKEN", None),
    }
}

struct Host {
    kind: Kind,
    server: String,
    credential: Credential,
    pace: Arc<Pace>,
}

impl Host {
    fn new(
        kind: Kind,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, ForgeError> {
        let (server_name, token_name, usual) = variables_of(kind);
        let Some(server) = variable(server_name).or(usual.map(str::to_owned)) else {
            return Ok(None);
        };
        let wrong = |name, cause: &str| ForgeError::Variable(name, cause.to_owned());
        let server = plain_url(&server).ok_or_else(|| {
            wrong(server_name, "it must start with https:// or http://, and hold no password")
        })?;
        let app = if kind == Kind::GitHub { App::from_variables(variable)? } else { None };
        let credential = match (app, variable(token_name)) {
            (Some(app), _) => Credential::App(Arc::new(app)),
            (None, Some(token)) if HeaderValue::try_from(&token).is_err() => {
                return Err(wrong(token_name, "it holds a character that no token has"));
            }
            (None, Some(token)) => Credential::Token(token.into()),
            (None, None) => Credential::Missing(token_name),
        };
        Ok(Some(Self { kind, server, credential, pace: Arc::default() }))
    }

    fn open(&self, address: Address) -> Result<Arc<dyn Forge>, ForgeError> {
        let root = match self.kind {
            Kind::GitHub => github::api_root(&self.server),
            Kind::GitLab => format!("{}/api/v4", self.server),
            Kind::Gitea => format!("{}/api/v1", self.server),
        };
        let client = fleet_http::client_for(&root)
            .map_err(|cause| ForgeError::Variable(variables_of(self.kind).0, cause.to_string()))?;
        let (credential, pace) = (self.credential.clone(), self.pace.clone());
        let api = Api { client, root, credential, pace, address };
        Ok(match self.kind {
            Kind::GitHub => Arc::new(GitHub::new(api)),
            Kind::GitLab => Arc::new(GitLab::new(api)),
            Kind::Gitea => Arc::new(Gitea::new(api)),
        })
    }
}

/// One server of each kind. All that is opened on a server shares its rate limit and its App's tokens.
pub struct Forges(Vec<Host>);

impl Forges {
    /// Reads the servers and credentials. `variable` gives nothing for one that is unset or blank.
    pub fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, ForgeError> {
        let hosts = Kind::ALL.into_iter().filter_map(|kind| Host::new(kind, variable).transpose());
        hosts.collect::<Result<_, _>>().map(Self)
    }

    /// The pull request at `url`, which must be on a configured server. Nothing is sent yet.
    pub fn open(&self, url: &str) -> Result<Arc<dyn Forge>, ForgeError> {
        let (host, address) = self.find(url)?;
        host.open(address)
    }

    fn find(&self, url: &str) -> Result<(&Host, Address), ForgeError> {
        let url = plain_url(url).ok_or(ForgeError::NotAPull)?;
        for host in &self.0 {
            if let Some(address) = Address::under(host.kind, &host.server, &url)? {
                return Ok((host, address));
            }
        }
        let kind = Kind::ALL.into_iter().find(|kind| kind.split(&url).is_some());
        let (server_name, token_name, _) = variables_of(kind.ok_or(ForgeError::NotAPull)?);
        let advice = format!("set it to the server of {url}, as {token_name} goes to no other");
        Err(ForgeError::Variable(server_name, advice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(url: &str) -> Result<String, String> {
        let gitea = |name: &str| (name == "GITEA_URL").then(|| "https://h.test/git/".to_owned());
        let forges = Forges::from_variables(&gitea).unwrap();
        let (host, address) = forges.find(url).map_err(|error| error.to_string())?;
        Ok(format!("{:?} {} {}", host.kind, address.repository, address.number))
    }

    #[test]
    fn a_url_names_its_forge_repository_and_number() {
        for (url, expected) in [
            ("https://GitHub.com:443/a/b.rs/pull/7/files?w=1#r2", "GitHub a/b.rs 7"),
            ("https://github.com/pull/1/pull/2", "GitHub pull/1 2"),
            ("https://gitlab.com/a/b/c/-/merge_requests/8/", "GitLab a/b/c 8"),
            ("https://h.test/git/a/b/pulls/9", "Gitea a/b 9"),
        ] {
            assert_eq!(find(url).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn only_a_configured_server_is_opened() {
        for (url, cause) in [
            ("https://github.com.h.test/a/b/pull/1", "GITHUB_SERVER_URL"),
            ("http://github.com/a/b/pull/1", "GITHUB_SERVER_URL"),
            ("https://gitlab.com:8443/a/b/-/merge_requests/1", "GITLAB_URL"),
            ("https://h.test/gitx/a/b/pulls/1", "GITEA_URL"),
            ("https://h.test/git/../a/b/pulls/1", "GITEA_URL"),
            ("https://github.com@h.test/a/b/pull/1", "not a pull request"),
            ("https://github.com/a/b%2F..%2Fc/pull/1", "not a pull request"),
            ("https://github.com/a/b/c/pull/1", "not a pull request"),
            ("https://github.com/a/b/pull/0", "not a pull request"),
            ("main", "not a pull request"),
        ] {
            assert!(find(url).unwrap_err().contains(cause), "{url}");
        }
    }
}
