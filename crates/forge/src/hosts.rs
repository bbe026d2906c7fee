//! The configured servers, each with its own credential.

use std::sync::{Arc, OnceLock};

use reqwest::{Client, header::HeaderValue};

use crate::{
    Forge, ForgeError, Kind, Pacer, Paces, Pull,
    address::{Address, plain_url},
    api::{Api, Credential},
    gitea::Gitea,
    github::{self, App, GitHub},
    gitlab::GitLab,
    survey,
};

/// The variables for a kind's server and token, and the server that is meant when none is named.
fn variables_of(kind: Kind) -> (&'static str, &'static str, Option<&'static str>) {
    match kind {
        Kind::GitHub => ("GITHUB_SERVER_URL", "GITHUB_TOKEN", Some("https://github.com")),
        Kind::GitLab => ("GITLAB_URL", "GITLAB_TOKEN", Some("https://gitlab.com")),
        Kind::Gitea => ("GITEA_URL", "GITEA_TOKEN", None),
    }
}

pub(crate) fn server_of(
    kind: Kind,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<String>, ForgeError> {
    let (name, _, usual) = variables_of(kind);
    let cause = "it must start with https:// or http://, and hold no password";
    let plain = |url: String| plain_url(&url).ok_or(ForgeError::Variable(name, cause.to_owned()));
    variable(name).or(usual.map(str::to_owned)).map(plain).transpose()
}

struct Host {
    kind: Kind,
    server: String,
    credential: Credential,
    /// Made when it is first needed, as a machine may have no certificates for the hosts that it never asks.
    client: OnceLock<Client>,
}

impl Host {
    fn new(
        kind: Kind,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, ForgeError> {
        let Some(server) = server_of(kind, variable)? else { return Ok(None) };
        let token_name = variables_of(kind).1;
        let app = if kind == Kind::GitHub { App::from_variables(variable)? } else { None };
        let credential = match (app, variable(token_name)) {
            (Some(app), _) => Credential::App(Arc::new(app)),
            (None, Some(token)) if HeaderValue::try_from(&token).is_err() => {
                let cause = "it holds a character that no token has";
                return Err(ForgeError::Variable(token_name, cause.to_owned()));
            }
            (None, Some(token)) => Credential::Token(token.into()),
            (None, None) => Credential::Missing(token_name),
        };
        Ok(Some(Self { kind, server, credential, client: OnceLock::new() }))
    }

    fn api(&self, address: Address, pacer: &Arc<dyn Pacer>) -> Result<Api, ForgeError> {
        let root = match self.kind {
            Kind::GitHub => github::api_root(&self.server),
            Kind::GitLab => format!("{}/api/v4", self.server),
            Kind::Gitea => format!("{}/api/v1", self.server),
        };
        let client = (self.client.get().cloned().map_or_else(|| fleet_http::client_for(&root), Ok))
            .map_err(|cause| ForgeError::Variable(variables_of(self.kind).0, cause.to_string()))?;
        let client = self.client.get_or_init(|| client).clone();
        Ok(Api { client, root, credential: self.credential.clone(), pacer: pacer.clone(), address })
    }
}

/// One server of each kind. All that is opened on a server shares its rate limit and its App's tokens.
pub struct Forges {
    hosts: Arc<[Host]>,
    pacer: Arc<dyn Pacer>,
}

impl Forges {
    /// Reads the servers and credentials. `variable` gives nothing for one that is unset or blank.
    pub fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, ForgeError> {
        let hosts = Kind::ALL.into_iter().filter_map(|kind| Host::new(kind, variable).transpose());
        Ok(Self { hosts: hosts.collect::<Result<_, _>>()?, pacer: Arc::new(Paces::default()) })
    }

    /// The same servers, with rate limits that other processes share.
    pub fn paced_by(&self, pacer: Arc<dyn Pacer>) -> Self {
        Self { hosts: self.hosts.clone(), pacer }
    }

    /// Each server's URL, and whether there is a credential for it.
    pub fn servers(&self) -> impl Iterator<Item = (&str, bool)> {
        let hosts = self.hosts.iter();
        hosts.map(|host| (&*host.server, !matches!(host.credential, Credential::Missing(_))))
    }

    fn at(&self, server: &str) -> Result<&Host, ForgeError> {
        self.hosts.iter().find(|host| host.server == server).ok_or(ForgeError::NotAPull)
    }

    /// The repositories that a server's credential was given, less those that are known to have no open pull request.
    pub async fn repositories(&self, server: &str) -> Result<Vec<String>, ForgeError> {
        let host = self.at(server)?;
        survey::repositories(&host.api(Address::of_server(host.kind, server), &self.pacer)?).await
    }

    /// A repository's open pull requests that were last active at or after the second `since`.
    pub async fn active_pulls(
        &self,
        server: &str,
        repository: &str,
        since: i64,
    ) -> Result<Vec<(Address, Pull)>, ForgeError> {
        let host = self.at(server)?;
        let address = |number| Address::new(host.kind, server, repository, number);
        let api = host.api(address(0).ok_or(ForgeError::NotAPull)?, &self.pacer)?;
        let pulls = survey::active(&api, since).await?.into_iter();
        Ok(pulls.filter_map(|(number, pull)| Some((address(number)?, pull))).collect())
    }

    /// The `/fleet review` comments that were written on a pull request at or after the second `since`, newest first.
    pub async fn requests(
        &self,
        pull: &Address,
        since: i64,
    ) -> Result<Vec<survey::Request>, ForgeError> {
        survey::requests(&self.at(&pull.server)?.api(pull.clone(), &self.pacer)?, since).await
    }

    /// The pull request at `url`, which must be on a configured server. Nothing is sent yet.
    pub fn open(&self, url: &str) -> Result<Arc<dyn Forge>, ForgeError> {
        let (host, address) = self.find(url)?;
        let api = host.api(address, &self.pacer)?;
        Ok(match host.kind {
            Kind::GitHub => Arc::new(GitHub::new(api)),
            Kind::GitLab => Arc::new(GitLab::new(api)),
            Kind::Gitea => Arc::new(Gitea::new(api)),
        })
    }

    fn find(&self, url: &str) -> Result<(&Host, Address), ForgeError> {
        let url = plain_url(url).ok_or(ForgeError::NotAPull)?;
        for host in self.hosts.iter() {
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
