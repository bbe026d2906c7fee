//! Places in distributed traces.

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A span that others hang under. It is stored and shown as a W3C `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Trace {
    /// The trace's id.
    pub id: u128,
    /// The span's id. What hangs under 0 is at the top of the trace.
    pub span: u64,
    /// Whether the trace is recorded.
    pub is_sampled: bool,
}

impl Trace {
    /// Reads a caller's `traceparent`. The standard has one that is malformed ignored.
    pub fn from_header(text: &str) -> Option<Self> {
        Self::read(text.trim()).filter(|trace| trace.span != 0)
    }

    fn read(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let mut hex = |digits| {
            let is_hex =
                |field: &&str| field.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
            let field = fields.next().filter(|field| field.len() == digits).filter(is_hex)?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, id, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        let is_valid = id != 0 && version != 0xff && (version != 0 || fields.next().is_none());
        is_valid.then_some(Self { id, span: span.try_into().ok()?, is_sampled: flags & 1 == 1 })
    }

    /// The span below this one with this key. Every process and every build arrives at the same id, so one can close a
    /// span that another opened.
    #[must_use]
    pub fn child(self, key: &str) -> Self {
        Self { span: xxh3_64_with_seed(key.as_bytes(), self.span).max(1), ..self }
    }

    /// The trace's id, as Jaeger and logs show it.
    pub fn hex_id(self) -> String {
        format!("{:032x}", self.id)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "00-{:032x}-{:016x}-{:02x}", self.id, self.span, u8::from(self.is_sampled))
    }
}

impl From<Trace> for String {
    fn from(trace: Trace) -> Self {
        trace.to_string()
    }
}

impl TryFrom<String> for Trace {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::read(&text).ok_or("not a traceparent")
    }
}
