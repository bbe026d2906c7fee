//! A file as a stream of text. Every tool reads through this, so Grep matches exactly what Read shows.

use std::io::{self, BufRead, BufReader, Read};

use bstr::ByteSlice;
use cap_std::fs::File;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::blocking::Cancel;
use crate::fingerprint::Fingerprint;
use crate::page::show_path;
use crate::workspace::{FileError, RegularFile};

/// How much is read between checks for cancellation.
const CHUNK_BYTES: usize = 64 * 1024;
/// How much of a file's start decides whether it is binary.
const SAMPLE_BYTES: usize = 8 * 1024;
/// A sample with a NUL is still text with one unprintable character in this many, plus `STRAY_CHARACTERS`.
const CHARACTERS_PER_UNPRINTABLE: usize = 10;
const STRAY_CHARACTERS: usize = 2;

/// Memory for reading, kept from one file to the next.
pub(crate) struct Buffers {
    raw: Vec<u8>,
    decoded: Vec<u8>,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { raw: vec![0; CHUNK_BYTES], decoded: Vec::with_capacity(CHUNK_BYTES + 1) }
    }
}

/// A file's text in UTF-8, with no byte order mark and with LF for CRLF.
pub(crate) struct Text<'a> {
    decoder: DecodeReaderBytes<Source<'a>, &'a mut [u8]>,
    chunk: &'a mut Vec<u8>,
    consumed: usize,
    /// A CR that ended the last chunk waits to see whether its line ends there.
    held_cr: bool,
    ended: bool,
    cancel: &'a Cancel,
}

/// A file's bytes, which a fingerprint sees on their way to the decoder.
struct Source<'a> {
    /// Buffered, or the decoder's look for a byte order mark would cost each file a system call.
    bytes: BufReader<io::Take<File>>,
    fingerprint: Option<&'a mut Fingerprint>,
}

impl Read for Source<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.bytes.read(out)?;
        if let Some(fingerprint) = &mut self.fingerprint {
            fingerprint.add(&out[..amount]);
        }
        Ok(amount)
    }
}

impl<'a> Text<'a> {
    /// Starts reading `file`, unless it is binary. `fingerprint` takes in each byte that is read.
    pub(crate) fn open(
        file: RegularFile,
        fingerprint: Option<&'a mut Fingerprint>,
        buffers: &'a mut Buffers,
        cancel: &'a Cancel,
    ) -> Result<Self, FileError> {
        let failed = |error| FileError::from_io(&file.path, &error);
        // Stopping at the known size saves a system call per file, and a growing file cannot hold a call for ever.
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .strip_bom(true)
            .build_with_buffer(
                Source { bytes: BufReader::new(file.handle.take(file.size)), fingerprint },
                buffers.raw.as_mut_slice(),
            )
            .map_err(failed)?;
        let mut text = Self {
            decoder,
            chunk: &mut buffers.decoded,
            consumed: 0,
            held_cr: false,
            ended: false,
            cancel,
        };
        text.next_chunk().map_err(failed)?;
        if is_binary(text.chunk) { Err(FileError::Binary(show_path(&file.path))) } else { Ok(text) }
    }

    /// All the text, if it is so short that opening has read it.
    pub(crate) fn whole(&self) -> Option<&[u8]> {
        self.ended.then_some(self.chunk)
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        self.cancel.check()?;
        self.consumed = 0;
        self.chunk.clear();
        self.chunk.extend(self.held_cr.then_some(b'\r'));
        self.ended =
            self.decoder.by_ref().take(CHUNK_BYTES as u64).read_to_end(self.chunk)? < CHUNK_BYTES;
        self.held_cr = self.chunk.pop_if(|last| *last == b'\r').is_some();
        if self.chunk.find_byte(b'\r').is_some() {
            *self.chunk = self.chunk.replace("\r\n", "\n");
        }
        Ok(())
    }
}

impl BufRead for Text<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.chunk.len() && !self.ended {
            self.next_chunk()?;
        }
        Ok(&self.chunk[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl Read for Text<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(out)?;
        self.consume(amount);
        Ok(amount)
    }
}

/// All the text of a file that has at most `limit` bytes.
pub(crate) fn read_whole(file: RegularFile, limit: u64) -> Result<String, FileError> {
    let path = file.path.clone();
    if file.size > limit {
        return Err(FileError::TooLarge { path: show_path(&path), limit });
    }
    let mut bytes = Vec::new();
    Text::open(file, None, &mut Buffers::default(), &Cancel::default())?
        .read_to_end(&mut bytes)
        .map_err(|error| FileError::from_io(&path, &error))?;
    Ok(bytes.to_str_lossy().into_owned())
}

/// A NUL alone is not enough, or one byte in a comment would hide a source file from review.
pub(crate) fn is_binary(start: &[u8]) -> bool {
    let sample = &start[..start.len().min(SAMPLE_BYTES)];
    if sample.find_byte(0).is_none() {
        return false;
    }
    let is_unprintable =
        |c: &char| *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
    sample.chars().filter(is_unprintable).count()
        > STRAY_CHARACTERS + sample.len() / CHARACTERS_PER_UNPRINTABLE
}
