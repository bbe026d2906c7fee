//! Fuzz targets for the parsers of outside input. `make fuzz` runs them.

#![expect(clippy::unwrap_used, reason = "a panic is how a target reports a fault")]

mod targets;

// Parsers that no public function reaches without a server or a process.
#[expect(dead_code, reason = "only the stream's reader asks how far it is")]
#[path = "../../model/src/assemble.rs"]
mod assemble;
#[expect(dead_code, reason = "only the proxy's variables ask for names")]
#[path = "../../sandbox/src/domains.rs"]
mod domains;
#[path = "../../shell/src/exports.rs"]
mod exports;
#[path = "../../web/src/html/mod.rs"]
mod html;
#[expect(dead_code, unreachable_pub, reason = "`html` needs only some")]
#[path = "../../web/src/limits.rs"]
mod limits;
#[path = "../../git/src/listings.rs"]
mod listings;
#[path = "../../pulls/src/marker.rs"]
mod marker;

/// What `html` needs of its own crate's errors.
mod error {
    #[derive(Debug)]
    pub(crate) enum FetchError {
        TooComplex,
        Conversion(#[expect(dead_code, reason = "it is only shown")] std::io::Error),
        Stopped,
    }
}

/// What `domains` needs of its own crate's errors.
#[derive(Debug)]
#[expect(dead_code, reason = "it is only shown")]
enum SandboxError {
    Option(&'static str, String),
}

pub use targets::TARGETS;

/// A parser, with what must hold for any input.
pub struct Target {
    /// What `make fuzz` calls it.
    pub name: &'static str,
    /// Panics on a fault.
    pub run: fn(&[u8]),
    /// Inputs to start from.
    pub seeds: &'static [&'static [u8]],
}
