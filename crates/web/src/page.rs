//! Reads a response's body as text, and cuts out the part that was asked for.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::{
    Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};

use crate::{
    error::FetchError,
    limits::{MAX_BODY_BYTES, MAX_OUTPUT_BYTES},
};

/// What is kept free for the note on how to read on.
const NOTE_BYTES: usize = 200;

/// The subtypes of `application` that are text, besides those that end in `+json`, `+xml` or `+yaml`.
const TEXT_APPLICATIONS: [&str; 14] = [
    "ecmascript",
    "graphql",
    "javascript",
    "json",
    "jsonl",
    "sql",
    "toml",
    "x-javascript",
    "x-ndjson",
    "x-sh",
    "x-tex",
    "x-yaml",
    "xml",
    "yaml",
];

pub(crate) struct Page {
    pub(crate) text: String,
    pub(crate) is_html: bool,
    /// The size of the body, after decompression.
    pub(crate) bytes: usize,
}

impl Page {
    pub(crate) async fn read(mut response: Response) -> Result<Self, FetchError> {
        let media = text_type(&response)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(FetchError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        let charset = media.get_param(mime::CHARSET);
        let encoding = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
        Ok(Self {
            text: encoding.unwrap_or(UTF_8).decode(&body).0.into_owned(),
            is_html: matches!(media.subtype().as_str(), "html" | "xhtml"),
            bytes: body.len(),
        })
    }
}

/// The response's media type, if it is one for text. With none, it counts as plain text.
fn text_type(response: &Response) -> Result<Mime, FetchError> {
    let header =
        |name| response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    // The client removes this header when it decompresses.
    let is_packed = |coding: &str| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity");
    if let Some(coding) = header(CONTENT_ENCODING).filter(|coding| is_packed(coding)) {
        return Err(FetchError::Binary(format!("compressed with {coding}")));
    }
    let Some(declared) = header(CONTENT_TYPE) else { return Ok(mime::TEXT_PLAIN) };
    let is_text = |media: &Mime| {
        media.type_() == mime::TEXT
            || media.suffix().is_some_and(|end| matches!(end.as_str(), "json" | "xml" | "yaml"))
            || media.type_() == mime::APPLICATION
                && TEXT_APPLICATIONS.contains(&media.subtype().as_str())
    };
    // A malformed parameter, such as an empty charset, does not hide the type.
    let essence = declared.split(';').next().unwrap_or_default().trim();
    let media = declared.parse().or_else(|_| essence.parse());
    media.ok().filter(is_text).ok_or_else(|| FetchError::Binary(declared.into_owned()))
}

/// As much of `text` from `offset` as one call returns.
pub(crate) fn window(text: &str, offset: usize) -> Result<String, FetchError> {
    let total = text.len();
    if offset > 0 && offset >= total {
        return Err(FetchError::PastTheEnd(total));
    }
    if text.trim().is_empty() {
        return Ok("[The page has no text.]".to_owned());
    }
    let start = text.floor_char_boundary(offset);
    if total - start <= MAX_OUTPUT_BYTES {
        return Ok(text[start..].to_owned());
    }
    let end = text.floor_char_boundary(start + MAX_OUTPUT_BYTES - NOTE_BYTES);
    Ok(format!(
        "{}\n\n[Bytes {start} to {end} of {total}. For the rest, call WebFetch again with offset {end}.]",
        &text[start..end]
    ))
}
