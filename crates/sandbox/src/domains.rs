//! The hosts that a sandbox may reach.

use url::{Host, Url};

use crate::SandboxError;

const MAX_DOMAINS: usize = 1_000;
const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Clone)]
pub(crate) struct Domains(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    /// With a leading dot, every host below it.
    host: String,
    port: Option<u16>,
}

/// How the list covers a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Listed {
    /// By a pattern. Others may choose such a name's address, so it must be a public one.
    ByPattern,
    /// By its own name, wherever that leads.
    ByName,
}

impl Domains {
    pub(crate) fn parse(entries: &[String]) -> Result<Self, SandboxError> {
        let bad = |problem| SandboxError::Option("domains", problem);
        if entries.len() > MAX_DOMAINS {
            return Err(bad(format!("there may be at most {MAX_DOMAINS}")));
        }
        let read = |text: &String| {
            Entry::parse(text.trim()).ok_or_else(|| {
                bad(format!(
                    "write `{text:.200}` as example.com, *.example.com or example.com:8443"
                ))
            })
        };
        entries.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn names(&self, host: &str) -> bool {
        self.0.iter().any(|entry| entry.host == host)
    }

    pub(crate) fn find(&self, url: &Url) -> Option<Listed> {
        let (host, port) = (url.host_str()?.trim_end_matches('.'), url.port_or_known_default()?);
        let covers = |entry: &Entry| {
            if !entry.port.map_or(WEB_PORTS.contains(&port), |listed| listed == port) {
                None
            } else if entry.host.starts_with('.') {
                host.ends_with(&entry.host).then_some(Listed::ByPattern)
            } else {
                (host == entry.host).then_some(Listed::ByName)
            }
        };
        self.0.iter().filter_map(covers).max()
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        let parent = text.strip_prefix("*.");
        let (host, port) = fleet_web::host_and_port(parent.unwrap_or(text))?;
        match host {
            Host::Domain(name) if parent.is_some() => Some(Self { host: format!(".{name}"), port }),
            _ if parent.is_some() => None,
            host => Some(Self { host: host.to_string(), port }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_its_host_on_the_web_ports_or_on_its_own_port() {
        let list = ["Example.com", "*.example.org", "mirror.test:8443"].map(String::from);
        let domains = Domains::parse(&list).unwrap();
        for (url, expected) in [
            ("https://example.com/", Some(Listed::ByName)),
            ("http://EXAMPLE.com./", Some(Listed::ByName)),
            ("https://a.b.example.org/", Some(Listed::ByPattern)),
            ("https://mirror.test:8443/", Some(Listed::ByName)),
            ("https://mirror.test/", None),
            ("https://example.com:22/", None),
            ("https://www.example.com/", None),
            ("https://example.org/", None),
            ("https://badexample.org/", None),
            ("https://example.com@other.test/", None),
        ] {
            assert_eq!(domains.find(&url.parse().unwrap()), expected, "{url}");
        }
        for bad in ["", "*", "*.", "https://example.com", "a.com,b.com", "a.*.com", "a.com:x"] {
            assert!(Domains::parse(&[bad.to_owned()]).is_err(), "{bad}");
        }
    }
}
