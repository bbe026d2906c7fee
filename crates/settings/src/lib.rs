//! Reads the files that users write.

mod front_matter;
mod text_file;

pub use front_matter::{FrontMatterError, parse_front_matter};
pub use text_file::{MAX_FILE_BYTES, decode_text, read_text_file};
