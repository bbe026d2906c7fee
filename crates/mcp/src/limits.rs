//! What keeps a server from taking unbounded time, memory or context.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// How long a server may take to start and list its tools.
pub const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one tool call may take.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(600);
/// How long each polite step of closing may take.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How many requests may wait at once for an HTTP server to begin its answer. Others queue.
pub const MAX_HTTP_REQUESTS: usize = 64;
/// How many times running a broken HTTP stream is tried again.
pub const MAX_RECONNECTS: usize = 5;
/// Where the delay between those tries starts. It doubles each time.
pub const FIRST_RECONNECT_DELAY: Duration = Duration::from_millis(100);

/// The largest message from a server.
pub const MAX_MESSAGE_BYTES: usize = 16 * MIB;
/// The most text that one call returns, notes included.
pub const MAX_RESULT_BYTES: usize = 80_000;
/// The longest cause of a failure, and again the most of a server's standard error that follows it.
pub const MAX_ERROR_BYTES: usize = 1_000;

/// The most images in one result.
pub const MAX_IMAGES: usize = 10;

/// The longest name of a server. It is never shortened, since permission rules match on it.
pub const MAX_SERVER_NAME_CHARS: usize = 48;
/// The most tools that one server may list.
pub const MAX_TOOLS: usize = 2_000;
/// The most pages on which it may list them.
pub const MAX_TOOL_PAGES: usize = 500;
/// How much of a tool's description is kept.
pub const MAX_DESCRIPTION_BYTES: usize = 16_000;
/// The largest input schema.
pub const MAX_SCHEMA_BYTES: usize = 128 * 1024;
