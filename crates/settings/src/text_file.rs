//! A settings file as text.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

/// The largest settings, agent or rules file.
pub const MAX_FILE_BYTES: usize = 256 << 10;

/// Reads a regular file of at most [`MAX_FILE_BYTES`].
pub fn read_text_file(path: &Path) -> io::Result<String> {
    // Without the flag, opening a FIFO waits for a writer.
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    decode_text(&bytes)
}

/// Decodes a file of at most [`MAX_FILE_BYTES`], with plain line endings. Editors may have added a byte order mark.
pub fn decode_text(bytes: &[u8]) -> io::Result<String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than {} KiB; shorten it",
            MAX_FILE_BYTES >> 10
        )));
    }
    Ok(encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n"))
}
