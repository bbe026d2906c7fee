//! Takes a file's byte order mark and UTF-16 off for editing, and puts them back.

use encoding_rs::{UTF_8, UTF_16BE};

/// How a file stores its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Encoding {
    /// What its byte order mark says, if it has one.
    marked: Option<&'static encoding_rs::Encoding>,
}

impl Encoding {
    /// A file's encoding and its text, in which bytes that are not UTF-8 stay. `None` for malformed UTF-16.
    pub(super) fn decode(mut bytes: Vec<u8>) -> Option<(Self, Vec<u8>)> {
        let Some((marked, mark_length)) = encoding_rs::Encoding::for_bom(&bytes) else {
            return Some((Self::default(), bytes));
        };
        bytes.drain(..mark_length);
        if marked != UTF_8 {
            let text = marked.decode_without_bom_handling_and_without_replacement(&bytes)?;
            bytes = text.into_owned().into_bytes();
        }
        Some((Self { marked: Some(marked) }, bytes))
    }

    /// The file's bytes for this text.
    pub(super) fn encode(self, text: Vec<u8>) -> Vec<u8> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        let Some(marked) = self.marked else { return text };
        let text = [MARK, &text].concat();
        if marked == UTF_8 {
            return text;
        }
        let to_bytes = if marked == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&text).encode_utf16().flat_map(to_bytes).collect()
    }

    /// Whether the file starts with a byte order mark.
    pub(super) fn has_mark(self) -> bool {
        self.marked.is_some()
    }
}
