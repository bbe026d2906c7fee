//! What keeps a fetch's time, memory and output bounded, whatever the server sends.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// The most text that one call returns, notes included.
pub const MAX_OUTPUT_BYTES: usize = 100_000;
/// The longest URL, also in a redirect.
pub const MAX_URL_BYTES: usize = 8_192;
/// The longest failure message. It has room for a URL.
pub const MAX_MESSAGE_BYTES: usize = MAX_URL_BYTES + 1_000;
/// The most redirects that are followed.
pub const MAX_REDIRECTS: usize = 10;
/// The largest body, after decompression.
pub const MAX_BODY_BYTES: usize = 10 * MIB;
/// How long a call may take, with its look-ups, redirects and conversion.
pub const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// How many pages one tool converts at once. Others wait.
pub const MAX_CONVERSIONS: usize = 4;
/// How many elements may be open. Tags deeper than that are dropped, and their text is kept.
pub const MAX_OPEN_ELEMENTS: usize = 256;
/// The longest attribute that is kept. Longer ones are mostly images in Base64.
pub const MAX_ATTRIBUTE_BYTES: usize = 2_048;
/// The most that a page's markup may grow to, by estimate: about a million elements.
pub const MAX_MARKUP_BYTES: usize = 64 * MIB;
