//! Clients for URLs that nobody vouches for: they connect only where the caller has checked.

use std::{
    future,
    net::{IpAddr, SocketAddr},
};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{
    Client, Proxy, Url,
    dns::{Addrs, Name, Resolve, Resolving},
};

use crate::{HttpError, builder_for};

/// Which URLs go through which proxy.
pub struct Proxies(Matcher);

impl Proxies {
    /// What the proxy variables say.
    pub fn from_env() -> Self {
        Self(Matcher::from_env())
    }

    /// No proxy, whatever the variables say.
    pub fn none() -> Self {
        Self(Matcher::builder().build_lossy())
    }

    /// One proxy for every URL.
    pub fn all(proxy: &str) -> Result<Self, HttpError> {
        Matcher::builder().all(proxy).build_strict().map(Self).map_err(|_| HttpError::BadProxy)
    }

    /// The way to `url`.
    pub fn route(&self, url: &Url) -> Route {
        let proxy = url.origin().ascii_serialization().parse().ok();
        Route { url: url.clone(), proxy: proxy.and_then(|origin| self.0.intercept(&origin)) }
    }
}

/// The way to one URL: direct, or through a proxy.
pub struct Route {
    url: Url,
    proxy: Option<Intercept>,
}

impl Route {
    /// Whether a proxy makes the last connection, and so may look the host up again.
    pub fn is_proxied(&self) -> bool {
        self.proxy.is_some()
    }

    /// A client for this URL alone, which takes `addresses` for its host's and does not look it up.
    ///
    /// It follows no redirect and keeps no cookie. For HTTPS it reads the system's certificates, which blocks.
    pub fn client(&self, addresses: &[IpAddr]) -> Result<Client, HttpError> {
        // Port 0 stands for the URL's.
        let sockets: Vec<_> = addresses.iter().map(|&ip| SocketAddr::new(ip, 0)).collect();
        let builder = builder_for(self.url.as_str())?.no_proxy();
        let builder = match &self.proxy {
            None => builder.dns_resolver(Pinned(sockets)),
            // The proxy's own name needs a real look-up. Some SOCKS proxies are told the host's address by us.
            Some(proxy) => builder
                .proxy(to_reqwest(proxy)?)
                .resolve_to_addrs(self.url.host_str().unwrap_or_default(), &sockets),
        };
        builder.build().map_err(HttpError::Tls)
    }
}

fn to_reqwest(found: &Intercept) -> Result<Proxy, HttpError> {
    let proxy = Proxy::all(found.uri().to_string()).map_err(|_| HttpError::BadProxy)?;
    Ok(match (found.basic_auth(), found.raw_auth()) {
        (Some(header), _) => proxy.custom_http_auth(header.clone()),
        (None, Some((user, password))) => proxy.basic_auth(user, password),
        (None, None) => proxy,
    })
}

/// Gives the same answer for every name, so no spelling of one can reach DNS.
struct Pinned(Vec<SocketAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(future::ready(Ok(addresses)))
    }
}
