//! Tells text from binary data. No attribute has a say.

use bstr::ByteSlice;

/// How much of a file is looked at. Git looks at as much, so what it takes for text, we do too.
pub(crate) const SAMPLE_BYTES: u64 = 8000;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Text,
    Data,
    /// Something that may be run, in a form that a diff cannot show, such as UTF-16.
    OpaqueCode,
}

/// Judges a file by its first bytes. Code is never data, since a comment can hold any bytes.
pub(crate) fn kind_of(sample: &[u8], is_named_as_code: bool) -> Kind {
    let garbled: usize = sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    if is_text(sample) {
        Kind::Text
    } else if !is_named_as_code && !sample.starts_with(b"#!") {
        Kind::Data
    } else if (nul_runs(sample) + garbled) * 5 <= sample.len() {
        Kind::Text
    } else {
        Kind::OpaqueCode
    }
}

fn nul_runs(sample: &[u8]) -> usize {
    sample.chunk_by(|a, b| a == b).filter(|run| run[0] == 0).count()
}

/// Whether a file that starts with `sample` is text.
///
/// For git one NUL makes a file binary, though compilers and shells pass over it. That would let a
/// change hide a source file, so NULs are forgiven when the rest is plainly text.
fn is_text(sample: &[u8]) -> bool {
    let others = sample.iter().filter(|&&byte| byte != 0).count();
    if others == sample.len() {
        return true;
    }
    let is_odd = |byte: &&u8| matches!(byte, 0x01..=0x08 | 0x0e..=0x1a | 0x1c..=0x1f);
    let reads_as_lines = sample.contains(&b'\n') || (others >= 16 && sample.is_utf8());
    reads_as_lines
        && nul_runs(sample) <= 1 + others / 8
        && sample.iter().filter(is_odd).count() <= others / 50
}

#[cfg(test)]
mod tests {
    use super::is_text;

    #[test]
    fn stray_nuls_do_not_make_text_binary() {
        let padded = [b"#!/bin/sh\n# ".as_slice(), &[0; 7000]].concat();
        for text in
            [b"".as_slice(), b"caf\xe9\n", b"x = 1 # \0\n", b"/*\0*/ launch(everything)", &padded]
        {
            assert!(is_text(text), "{text:?}");
        }
    }

    #[test]
    fn data_is_binary() {
        let every_byte: Vec<u8> = (0..=255).collect();
        let wide = b"w\0i\0d\0e\0\n\0";
        for data in
            [b"\0".as_slice(), &[0; 500], b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", wide, &every_byte]
        {
            assert!(!is_text(data), "{data:?}");
        }
    }
}
