//! Gets a response, judging the address of every hop.

use std::net::IpAddr;

use fleet_http::{Proxies, Route};
use reqwest::{
    Response,
    header::{ACCEPT, LOCATION, USER_AGENT},
};
use url::Url;

use crate::{
    PrivateHosts, UrlFilter, error::FetchError, guard::literal_address, limits::MAX_REDIRECTS,
    redirect::stays_on_site,
};

const AGENT: &str = concat!("Fleet/", env!("CARGO_PKG_VERSION"));
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

pub(crate) struct Fetcher<'a> {
    pub(crate) private_hosts: &'a PrivateHosts,
    pub(crate) proxies: &'a Proxies,
    pub(crate) allowed: &'a UrlFilter,
}

impl Fetcher<'_> {
    /// The first response that is not a redirect. Its body has not been read.
    pub(crate) async fn get(&self, first: &Url) -> Result<Response, FetchError> {
        self.private_hosts.check_url(first)?;
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&url).await?;
            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = response.headers().get(LOCATION).filter(|_| is_redirect) else {
                return Ok(response);
            };
            let next = (self.target(&url, &String::from_utf8_lossy(location.as_bytes())))
                .map_err(|cause| FetchError::Redirect(cause.into()))?;
            // Against the first URL too, or each hop could shed one more `www.`.
            let stays = stays_on_site(&url, &next) && stays_on_site(first, &next);
            if !(stays && (self.allowed)(next.as_str())) {
                return Err(FetchError::Elsewhere(next.into()));
            }
            url = next;
        }
        Err(FetchError::TooManyRedirects)
    }

    fn target(&self, from: &Url, location: &str) -> Result<Url, FetchError> {
        let url = from.join(location)?;
        self.private_hosts.check_url(&url)?;
        Ok(url)
    }

    /// Each hop has a client of its own, which knows only the addresses that were judged.
    async fn send(&self, url: &Url) -> Result<Response, FetchError> {
        let route = self.proxies.route(url);
        let addresses = self.judged_addresses(url, &route).await?;
        let built = tokio::task::spawn_blocking(move || route.client(&addresses)).await;
        let request = built.map_err(|_| FetchError::Stopped)??.get(url.clone());
        Ok(request.header(USER_AGENT, AGENT).header(ACCEPT, ACCEPTED).send().await?)
    }

    async fn judged_addresses(&self, url: &Url, route: &Route) -> Result<Vec<IpAddr>, FetchError> {
        let host = url.host_str().unwrap_or_default();
        let addresses = match literal_address(url) {
            Some(address) => vec![address],
            None => match tokio::net::lookup_host((host, 0)).await {
                Ok(found) => found.map(|socket| socket.ip()).collect(),
                // On many networks only the proxy can look up public names.
                Err(_) if route.is_proxied() => {
                    self.private_hosts.check_name(url)?;
                    Vec::new()
                }
                Err(cause) => return Err(FetchError::Lookup(host.to_owned(), cause)),
            },
        };
        self.private_hosts.check_addresses(url, &addresses)?;
        Ok(addresses)
    }
}
