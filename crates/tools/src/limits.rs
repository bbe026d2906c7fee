//! What keeps a call's memory and output bounded, whatever the input and the files.

const MIB: usize = 1 << 20;

/// The most text that one call returns, notes included.
pub const MAX_OUTPUT_BYTES: usize = 80_000;
/// The longest failure message. Libraries' messages quote the input, which may be any size.
pub const MAX_MESSAGE_BYTES: usize = 2_000;

/// The longest path, which is the system's own limit.
pub const MAX_PATH_BYTES: usize = if cfg!(target_os = "linux") { 4_096 } else { 1_024 };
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
/// The largest file that Read goes through to the end to count its lines and take its fingerprint.
pub const MAX_COUNTED_FILE_BYTES: u64 = 32 * MIB as u64;

/// The largest image: 5 MB once it is in Base64, which is the API's limit.
pub const MAX_IMAGE_FILE_BYTES: u64 = 5_000_000 / 4 * 3;
/// The most pixels along an image's side, which is the API's limit.
pub const MAX_IMAGE_SIDE: u32 = 8_000;
/// The largest PDF that Read opens.
pub const MAX_PDF_FILE_BYTES: u64 = 100 * MIB as u64;
/// The most that a compressed table of a PDF's objects may grow to.
pub const MAX_PDF_STREAM_BYTES: usize = 64 * MIB;
/// The most pages of a PDF that one call attaches.
pub const MAX_PDF_PAGES: u32 = 20;
/// The most bytes of PDF that one call attaches.
pub const MAX_PDF_BYTES: usize = 10_000_000;

/// The largest file that can be written or changed. Read takes a fingerprint only of files that it goes through.
pub const MAX_EDITED_FILE_BYTES: u64 = MAX_COUNTED_FILE_BYTES;

/// The longest task list.
pub const MAX_TODOS: usize = 200;
/// The longest text of one task.
pub const MAX_TODO_BYTES: usize = 2_000;

/// The longest skill, with its arguments filled in.
pub const MAX_SKILL_BYTES: usize = MAX_OUTPUT_BYTES - MAX_PATH_BYTES - 100;
/// The longest arguments of a skill.
pub const MAX_SKILL_ARGUMENT_BYTES: usize = 32_000;
/// How far arguments can grow the text of a skill or a command. The API takes no request this large.
pub const MAX_FILLED_BYTES: usize = 32 * MIB;
/// How much of one skill's description is listed.
pub const MAX_SKILL_SUMMARY_BYTES: usize = 1_024;
/// How much of all skills' descriptions is listed.
pub const MAX_SKILL_LIST_BYTES: usize = 16_000;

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
