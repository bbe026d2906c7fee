//! Whether a URL may be fetched, given where its host is. Nothing here touches the network.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::{
    address::{host_and_port, is_public},
    error::FetchError,
    limits::MAX_URL_BYTES,
};

/// Endings that never name a host on the public internet.
const LOCAL_SUFFIXES: [&str; 5] =
    [".localhost", ".local", ".localdomain", ".internal", ".home.arpa"];

/// An entry that names no host.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the private host {0:?} must be a host, host:port or a CIDR range, with no wildcard")]
pub struct BadPrivateHost(String);

/// The hosts and addresses that may be fetched although they are not public.
#[derive(Debug)]
pub struct PrivateHosts(Vec<Entry>);

#[derive(Debug)]
enum Entry {
    Name(String, Option<u16>),
    Range(IpNet, Option<u16>),
}

impl PrivateHosts {
    /// Reads entries such as `wiki.corp`, `localhost:3000`, `[::1]:3000` and `10.1.0.0/16`.
    pub fn parse(entries: &[String]) -> Result<Self, BadPrivateHost> {
        let read =
            |text: &String| Entry::parse(text.trim()).ok_or_else(|| BadPrivateHost(text.clone()));
        entries.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Judges what the URL itself shows, before any look-up.
    pub(crate) fn check_url(&self, url: &Url) -> Result<(), FetchError> {
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(FetchError::LongUrl);
        }
        if !matches!(url.scheme(), "http" | "https") {
            return Err(FetchError::Scheme(url.scheme().to_owned()));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(FetchError::Userinfo);
        }
        self.check_addresses(url, literal_address(url).as_slice())
    }

    /// Judges the addresses of the URL's host. One that is refused refuses them all.
    pub(crate) fn check_addresses(
        &self,
        url: &Url,
        addresses: &[IpAddr],
    ) -> Result<(), FetchError> {
        let refused = |&&address: &&IpAddr| !is_public(address) && !self.lists(url, Some(address));
        addresses
            .iter()
            .find(refused)
            .map_or(Ok(()), |&found| Err(FetchError::PrivateAddress(found)))
    }

    /// Judges a name that only a proxy can look up.
    pub(crate) fn check_name(&self, url: &Url) -> Result<(), FetchError> {
        let name = url.host_str().unwrap_or_default().trim_end_matches('.');
        let is_local = !name.contains('.') || LOCAL_SUFFIXES.iter().any(|end| name.ends_with(end));
        if is_local && !self.lists(url, None) {
            return Err(FetchError::LocalName(name.to_owned()));
        }
        Ok(())
    }

    fn lists(&self, url: &Url, address: Option<IpAddr>) -> bool {
        let host = url.domain().map(|name| name.trim_end_matches('.'));
        let on = |port: &Option<u16>| port.is_none() || *port == url.port_or_known_default();
        self.0.iter().any(|entry| match entry {
            Entry::Name(name, port) => on(port) && host == Some(name),
            Entry::Range(range, port) => {
                on(port) && address.is_some_and(|address| range.contains(&address.to_canonical()))
            }
        })
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(range) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Some(Self::Range(range, None));
        }
        let (host, port) = host_and_port(text)?;
        Some(match host {
            Host::Domain(name) => Self::Name(name, port),
            Host::Ipv4(address) => Self::Range(IpAddr::V4(address).into(), port),
            Host::Ipv6(address) => Self::Range(IpAddr::V6(address).into(), port),
        })
    }
}

/// The parser has already reduced every spelling (decimal, octal, hex, short, escaped) to the address.
pub(crate) fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

#[cfg(test)]
mod tests;
