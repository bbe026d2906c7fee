//! The hosts that a `WebFetch(domain:...)` rule covers.

use url::{Host, Url};

/// What follows `domain:`.
#[derive(Debug)]
pub(crate) enum DomainPattern {
    Any,
    Exactly(String),
    /// Hosts that end with this, which starts with a dot.
    Below(String),
}

impl DomainPattern {
    pub(crate) fn parse(pattern: &str) -> Result<Self, String> {
        let parsed = pattern.strip_prefix("domain:").map(str::trim).and_then(|domain| match domain
            .strip_prefix("*.")
        {
            Some(parent) => Some(Self::Below(format!(".{}", plain_host(parent)?))),
            None if domain == "*" => Some(Self::Any),
            None => plain_host(domain).map(Self::Exactly),
        });
        parsed.ok_or_else(|| "write domain:example.com or domain:*.example.com".into())
    }

    /// Whether it covers a host that [`host_of`] gave.
    pub(crate) fn covers(&self, host: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(name) => host == name,
            Self::Below(suffix) => host.ends_with(suffix),
        }
    }
}

/// The host that a fetch of `url` would reach.
pub(crate) fn host_of(url: &str) -> Option<String> {
    plain_host(Url::parse(url).ok()?.host_str()?)
}

/// One spelling for each host.
fn plain_host(host: &str) -> Option<String> {
    Some(match Host::parse(host).ok()? {
        Host::Domain(name) if name.contains('*') || name.starts_with('.') => return None,
        Host::Domain(name) => name.trim_end_matches('.').to_owned(),
        Host::Ipv6(address) => {
            address.to_ipv4_mapped().map_or(Host::<String>::Ipv6(address), Host::Ipv4).to_string()
        }
        Host::Ipv4(address) => address.to_string(),
    })
}
