//! Pull requests on GitHub, GitLab, Gitea and Forgejo.
//!
//! [`Forges`] knows the configured hosts, and opens a pull request's URL as a [`Forge`]. A credential goes only to its
//! own host: no redirect is followed, and no address is taken from an answer.

mod address;
mod answer;
mod api;
mod board;
mod error;
mod gitea;
mod github;
mod gitlab;
mod hosts;
mod pace;
mod rest;
mod survey;
mod webhook;

pub use address::{Address, Kind};
pub use board::{
    Anchor, Board, Comment, Draft, Forge, Person, Pull, Remote, State, Suggestions, Thread,
};
pub use error::ForgeError;
pub use hosts::Forges;
pub use pace::{Pacer, Paces, Retries};
pub use survey::Request;
pub use webhook::{Event, Headers, News, WebhookError, Webhooks};

/// How each of Fleet's comments begins.
pub const MARKER: &str = "<!-- fleet:";
