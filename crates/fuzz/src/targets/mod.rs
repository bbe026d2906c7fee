//! The table of targets, with a module for each crate's parsers.

mod diff;
mod forge;
mod git;
mod guest;
mod journal;
mod model;
mod notebook;
mod policy;
mod protocol;
mod review;
mod settings;
mod shell;
mod web;

use std::borrow::Cow;

use crate::Target;

/// Every target.
pub const TARGETS: &[Target] = &[
    diff::PATCH,
    diff::GIT_OUTPUT,
    policy::RULES,
    policy::WILDCARD,
    policy::BASH,
    policy::HOOK_VERDICT,
    settings::JSON,
    settings::TOML,
    settings::FRONT_MATTER,
    settings::IMPORTS,
    protocol::MONEY,
    protocol::IDS,
    shell::EXPORTS,
    guest::CHANGES,
    guest::FRAMES,
    git::SNAPSHOT,
    git::LISTINGS,
    forge::WEBHOOK,
    forge::PULL_URL,
    review::MARKDOWN,
    review::MARKER,
    web::HTML,
    web::HOSTS,
    model::STREAM,
    notebook::NOTEBOOK,
    journal::AGENT,
    journal::LEDGER,
];

fn text(input: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(input)
}

/// The first line and the rest, for a target that takes two texts.
fn two(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Whether a relative path stays below its root, and is spelt in the only way.
fn is_plain(path: &[u8]) -> bool {
    path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}
