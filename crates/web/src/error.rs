//! Why a fetch gave no page, in words for the model.

use std::{error::Error, io, iter, net::IpAddr};

use fleet_http::HttpError;
use fleet_protocol::ToolOutput;

use crate::{BadPrivateHost, limits::*};

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("Invalid URL: {0}. Give a whole http:// or https:// URL.")]
    BadUrl(#[from] url::ParseError),
    #[error("The URL is longer than {MAX_URL_BYTES} bytes.")]
    LongUrl,
    #[error("Only http and https URLs can be fetched, not {0}.")]
    Scheme(String),
    #[error("A URL with a user name or password cannot be fetched.")]
    Userinfo,
    #[error("{0} is not a public address, and the user has not listed it as a private host.")]
    PrivateAddress(IpAddr),
    #[error("{0} is a local name, and the user has not listed it as a private host.")]
    LocalName(String),
    #[error("Nothing can be fetched: {0}.")]
    Settings(#[from] BadPrivateHost),
    #[error("Cannot look up {0}: {1}")]
    Lookup(String, io::Error),
    #[error("Cannot connect: {0}")]
    Client(#[from] HttpError),
    #[error("The fetch failed: {}", root_cause(.0))]
    Transfer(#[from] reqwest::Error),
    #[error("The page redirects, and that cannot be followed. {0}")]
    Redirect(Box<Self>),
    #[error(
        "The page redirects to {0}\nThat was not followed. Fetch it if you still need the page."
    )]
    Elsewhere(String),
    #[error("The page redirects more than {MAX_REDIRECTS} times.")]
    TooManyRedirects,
    #[error("The fetch took more than {} seconds.", FETCH_TIMEOUT.as_secs())]
    Timeout,
    #[error("The page is larger than {MAX_BODY_BYTES} bytes.")]
    TooLarge,
    #[error("The content is {0}, not text. WebFetch reads only HTML and text.")]
    Binary(String),
    #[error("The page's HTML is too complex to convert.")]
    TooComplex,
    #[error("The page cannot be converted: {0}")]
    Conversion(io::Error),
    #[error("`offset` is past the end: the text has {0} bytes.")]
    PastTheEnd(usize),
    #[error("The fetch stopped unexpectedly.")]
    Stopped,
}

impl FetchError {
    fn is_denial(&self) -> bool {
        match self {
            Self::Redirect(cause) => cause.is_denial(),
            _ => matches!(self, Self::PrivateAddress(_) | Self::LocalName(_)),
        }
    }
}

impl From<FetchError> for ToolOutput {
    fn from(error: FetchError) -> Self {
        let mut text = error.to_string();
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        if error.is_denial() { Self::denied(text) } else { Self::failed(text) }
    }
}

/// The client's outer messages say only that something failed.
fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}
