//! What keeps a call's memory and output bounded, whatever the input and the files.

const MIB: usize = 1 << 20;

/// The most text that one call returns, notes included.
pub const MAX_OUTPUT_BYTES: usize = 80_000;
/// The longest failure message. Libraries' messages quote the input, which may be any size.
pub const MAX_MESSAGE_BYTES: usize = 2_000;

/// The longest path.
pub const MAX_PATH_BYTES: usize = 4_096;
/// The deepest nesting of folders. Each level holds a file descriptor.
pub const MAX_FOLDER_DEPTH: usize = 128;
/// The most symbolic links followed for one path.
pub const MAX_LINKS: usize = 40;
/// The largest file that [`Workspace::read_text`](crate::Workspace::read_text) returns.
pub const MAX_WHOLE_FILE_BYTES: u64 = 8 * MIB as u64;
/// The largest ignore file that has any effect.
pub const MAX_IGNORE_FILE_BYTES: u64 = 256 * 1024;

/// How many lines Read returns unless told otherwise.
pub const DEFAULT_READ_LINES: usize = 2_000;
/// How much of one line Read shows.
pub const MAX_READ_LINE_BYTES: usize = 16_000;
/// The largest file that Read goes through to the end only to count its lines.
pub const MAX_COUNTED_FILE_BYTES: u64 = 32 * MIB as u64;

/// The longest glob pattern.
pub const MAX_GLOB_BYTES: usize = 4_096;
/// The most paths that Glob lists.
pub const MAX_GLOB_PATHS: usize = 1_000;

/// How many lines Grep returns unless told otherwise.
pub const DEFAULT_GREP_LINES: usize = 250;
/// How much of one line Grep shows.
pub const MAX_GREP_LINE_BYTES: usize = 2_000;
/// The most context lines on either side of a match.
pub const MAX_CONTEXT_LINES: usize = 1_000;
/// The longest regular expression.
pub const MAX_REGEX_BYTES: usize = 16_000;
/// The most memory for a compiled regular expression, and again for each thread's cache of its states.
pub const MAX_COMPILED_REGEX_BYTES: usize = 10 * MIB;
/// How much of one line Grep searches.
pub const MAX_SEARCHED_LINE_BYTES: usize = 8 * MIB;
/// The most text that a searching thread holds: a line with its context, or a whole file in multiline mode.
pub const MAX_SEARCH_BUFFER_BYTES: usize = 32 * MIB;
/// The most matching files that `offset` can page through.
pub const MAX_PAGED_FILES: usize = 100_000;
