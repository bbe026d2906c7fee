//! The hidden first line of a comment, which holds what Fleet must remember.
//!
//! Only the first line of Fleet's own comments is read, and no model writes that. So nobody else can forge one.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{
    Compression,
    read::{DeflateDecoder, DeflateEncoder},
};
use fleet_forge::MARKER;
use serde::{Serialize, de::DeserializeOwned};

const VERSION: &str = "1";
const MAX_JSON_BYTES: u64 = 4 << 20;

pub(crate) const SUMMARY: &str = "summary";
pub(crate) const FINDING: &str = "finding";

pub(crate) fn write(kind: &str, value: &impl Serialize) -> String {
    let (json, mut packed) = (serde_json::to_vec(value).expect("it is plain data"), Vec::new());
    (DeflateEncoder::new(json.as_slice(), Compression::default()).read_to_end(&mut packed))
        .expect("memory can be read");
    format!("{MARKER}{kind} {VERSION} {} -->", BASE64_STANDARD.encode(packed))
}

fn after_kind<'a>(kind: &str, body: &'a str) -> Option<&'a str> {
    body.strip_prefix(MARKER)?.strip_prefix(kind)?.strip_prefix(' ')
}

pub(crate) fn is(kind: &str, body: &str) -> bool {
    after_kind(kind, body).is_some()
}

/// Gives nothing for another kind or version, or if someone has edited it.
pub(crate) fn read<T: DeserializeOwned>(kind: &str, body: &str) -> Option<T> {
    let (text, _) =
        after_kind(kind, body)?.strip_prefix(VERSION)?.strip_prefix(' ')?.split_once(' ')?;
    let (packed, mut json) = (BASE64_STANDARD.decode(text).ok()?, Vec::new());
    DeflateDecoder::new(packed.as_slice()).take(MAX_JSON_BYTES).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_first_line_of_this_kind_and_version_is_read() {
        let marker = write(FINDING, &"--> @all");
        assert_eq!(read(FINDING, &format!("{marker}\r\ntext")), Some("--> @all".to_owned()));
        for body in [format!("text\n{marker}"), marker.replace(" 1 ", " 2 "), write(SUMMARY, &"a")]
        {
            assert_eq!(read::<String>(FINDING, &body), None, "{body}");
        }
    }
}
