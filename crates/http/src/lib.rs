//! The one HTTP client constructor.
//!
//! Proxies come from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Certificates come from the system's store, or from
//! `SSL_CERT_FILE` and `SSL_CERT_DIR`.

mod route;

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url, redirect};
pub use route::{Proxies, Route};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// No client can be made.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// The address is not an HTTP one. It is not repeated, as it may hold a password.
    #[error("it must be a URL that starts with https:// or http://")]
    BadUrl,
    /// The proxy is of no known kind. Its address is not repeated either.
    #[error("the proxy cannot be used; check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY")]
    BadProxy,
    /// TLS could not be set up.
    #[error(
        "TLS cannot be set up ({0:?}); install the system's CA certificates, or set SSL_CERT_FILE"
    )]
    Tls(reqwest::Error),
}

/// A client for the service at `url`. It follows no redirect, so a credential reaches no other host.
pub fn client_for(url: &str) -> Result<Client, HttpError> {
    builder_for(url)?.build().map_err(HttpError::Tls)
}

/// Chooses the process's cryptography, which any TLS client needs first.
pub fn prepare_tls() {
    // An error only says that a provider is already installed.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but the alternative is a large C build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn builder_for(url: &str) -> Result<ClientBuilder, HttpError> {
    prepare_tls();
    let builder =
        Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    match Url::parse(url).as_ref().map(Url::scheme) {
        Ok("https") => Ok(builder),
        // Plain HTTP must work on a machine that has no certificates.
        Ok("http") => Ok(builder.tls_certs_only([])),
        _ => Err(HttpError::BadUrl),
    }
}
