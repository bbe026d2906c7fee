//! Reads unified diffs, as git, Mercurial, Subversion, Bazaar and `diff -u` write them.
//!
//! A patch is read whole or refused: no file and no changed line is dropped in silence.

mod announcement;
mod cursor;
mod error;
mod file;
mod git_section;
mod hunk;
mod mail;
mod names;
mod notice;
mod patch;
mod plain_section;
mod prose;
mod render;

use cursor::{Cursor, Source};
pub use error::{Flaw, PatchError};
pub use file::{Change, FileDiff, Hunk, Line, LineKind, Mode};
pub use names::path_label;
pub use render::render_patch;

/// The largest patch that [`parse_patch`] reads.
pub const MAX_PATCH_BYTES: usize = 64 << 20;

/// The most lines of a patch or a diff. However short, each takes some 70 bytes once it is read.
pub const MAX_LINES: usize = 5_000_000;

/// Reads a patch that a user supplies. A series of commits may list one path more than once.
pub fn parse_patch(bytes: &[u8]) -> Result<Vec<FileDiff>, PatchError> {
    if bytes.len() > MAX_PATCH_BYTES {
        return Err(PatchError::TooLarge);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = mail::decoded(&text)?.map_or(text, Into::into);
    if text.matches('\n').count() > MAX_LINES {
        return Err(PatchError::TooLarge);
    }
    patch::read(Cursor::new(&text, Source::User))
}

/// Reads git's own output, made with the `a/` and `b/` prefixes. The caller limits its size.
pub fn parse_git_output(bytes: &[u8]) -> Result<Vec<FileDiff>, PatchError> {
    patch::read(Cursor::new(&String::from_utf8_lossy(bytes), Source::Git))
}
