//! What servers and workers say to the docket, and hear back.

use std::collections::BTreeMap;

use fleet_forge::{Address, News, Pull};
use fleet_protocol::Moment;
use serde::{Deserialize, Serialize};

use crate::{Review, Rules};

/// News of a pull request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signal {
    /// Which.
    pub address: Address,
    /// What happened.
    pub news: News,
    /// Names the webhook or the comment that told of it.
    pub key: Option<String>,
    /// When that webhook reached a server.
    pub received: Option<Moment>,
    /// When a comment that a poll has found was written.
    pub written: Option<Moment>,
}

impl Signal {
    /// One that says nothing of where it came from.
    pub fn of(address: Address, news: News) -> Self {
        Self { address, news, key: None, received: None, written: None }
    }
}

/// A worker's call, which it repeats for as long as it lives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roll {
    /// Tells it from every other.
    pub worker: String,
    /// The forges that it has a credential for.
    pub servers: Vec<String>,
    /// How many reviews it takes at once.
    pub slots: usize,
    /// The reviews that it has, each with the newest of the same pull request that it knows of.
    pub held: BTreeMap<u64, u64>,
    /// Whether it can take a poll.
    pub can_poll: bool,
}

/// The answer to a [`Roll`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Orders {
    /// Reviews to take, each with its pull request.
    pub offers: Vec<(u64, Address)>,
    /// Reviews whose pull request has a newer one, with its number. Their workers should look at the forge.
    pub doubts: Vec<(u64, u64)>,
    /// A forge to look over.
    pub poll: Option<Poll>,
}

/// A look for what webhooks missed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Poll {
    /// The forge.
    pub server: String,
    /// Patterns of its repositories' names, each with the earliest activity that counts.
    pub patterns: Vec<(String, Moment)>,
    /// The pull requests whose close would matter.
    pub open: Vec<Address>,
    /// By each repository's name in lower case, the time before which its comments have been read.
    pub read_until: BTreeMap<String, Moment>,
}

/// How a [`Poll`] went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Polled {
    /// The forge.
    pub server: String,
    /// About how often it was asked.
    pub requests: u32,
    /// The next poll's [`Poll::read_until`].
    pub read_until: BTreeMap<String, Moment>,
}

/// One worker's try at a review.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The review.
    pub number: u64,
    /// Tells it from every other.
    pub token: String,
    /// The [`Roll::worker`].
    pub worker: String,
    /// That worker's name.
    pub name: String,
}

/// What an attempt needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The review.
    pub review: Review,
    /// The operator's rules, unless its repository is no longer reviewed.
    pub rules: Option<Rules>,
    /// The pull request as its summary now describes it, if that review came to an end.
    pub reviewed: Option<Pull>,
    /// Whether that review was complete, and the summary may since have said that another commit gets none.
    pub is_summary_stale: bool,
}

/// What an attempt has learnt from the forge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// The pull request.
    pub pull: Pull,
    /// Whether the review is only recorded.
    pub is_shadow: bool,
}
