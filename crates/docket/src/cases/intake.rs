//! Whether news of a pull request needs a review that it does not have.

use fleet_api::{Receipt, ReviewStatus};
use fleet_forge::{Address, News, Pull};
use fleet_protocol::Moment;
use fleet_registry::Refusal;
use uuid::Uuid;

use super::{Cases, Change, pull_key};
use crate::{Cause, Outcome, Review, Signal, objection};

/// Forgetting one costs no more than that a request may have to be repeated.
const MAX_LEFT_OUT: usize = 50_000;

const MAX_TITLE_BYTES: usize = 300;

/// The head of a request that was written before Fleet heard of its pull request, and so allows no commit.
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// The most deliveries that a review remembers. Any other costs a look at the forge if it comes again.
const MAX_KEYS: usize = 20;

fn receipt(review: Option<&Review>, note: &str) -> Receipt {
    let listed = review.filter(|review| review.cause != Cause::Closing);
    Receipt { review: listed.map(|review| review.id.clone()), note: note.to_owned() }
}

pub(super) fn clipped(mut pull: Pull) -> Pull {
    pull.title.truncate(pull.title.floor_char_boundary(MAX_TITLE_BYTES));
    pull
}

impl Review {
    /// Whether it has dealt, or will deal, with an open pull request that stands like this.
    fn covers(&self, pull: &Pull) -> bool {
        let known = &self.pull;
        (&known.head, &known.base_branch) == (&pull.head, &pull.base_branch)
            && match self.status() {
                _ if self.cause == Cause::Closing => false,
                ReviewStatus::Cancelled | ReviewStatus::Superseded => false,
                // The filters may still turn it away, or have.
                _ if !self.is_announced && self.status() != ReviewStatus::Failed => {
                    (known.is_draft, &known.labels) == (pull.is_draft, &pull.labels)
                }
                _ => true,
            }
    }

    /// Anyone can write a comment, so one counts for nothing until its writer's rights are known.
    pub(super) fn counts(&self) -> bool {
        self.is_announced || !matches!(self.cause, Cause::Comment(_))
    }
}

impl Cases {
    pub(crate) fn hear(
        &mut self,
        Signal { address, news, key, received, written }: Signal,
    ) -> Result<Receipt, Refusal> {
        let Some(rules) = self.policy.rules_for(&address.repository_url()) else {
            return Ok(receipt(None, "This repository is not reviewed."));
        };
        let has_key = |review: &&Review| key.as_ref().is_some_and(|key| review.keys.contains(key));
        if let known @ Some(_) = self.history(&address).find(has_key) {
            return Ok(receipt(known, "This was delivered before."));
        }
        let last = self.history(&address).find(|review| review.counts());
        let is_busy = self.history(&address).any(Review::is_live);
        let (cause, pull) = match news {
            News::Asked(who) if let Some(written) = written => {
                let cause = Cause::Comment(who);
                if let known @ Some(_) = self
                    .history(&address)
                    .find(|it| it.cause == cause && it.created > written.after(1_000))
                {
                    return Ok(receipt(known, "Its writer has asked again since."));
                }
                let unknown = || Pull { head: NO_COMMIT.to_owned(), ..Pull::default() };
                (cause, self.seen_by(&address, written).unwrap_or_else(unknown))
            }
            News::Asked(who) => {
                (Cause::Comment(who), self.seen_by(&address, Moment(u64::MAX)).unwrap_or_default())
            }
            News::Changed(pull) if !pull.is_open => match self.awaits_close(&address) {
                true => (Cause::Closing, pull),
                false => return Ok(receipt(None, "It is closed.")),
            },
            News::Changed(pull) if last.is_some_and(|last| last.covers(&pull)) => {
                return Ok(receipt(last, "Nothing has changed that needs another review."));
            }
            // A review in flight must hear of a push even if the filters leave that out.
            News::Changed(pull) => match objection(&rules, &pull).filter(|_| !is_busy) {
                Some(objection) => {
                    self.note_left_out(&address, pull);
                    return Ok(receipt(None, objection));
                }
                None => (if key.is_some() { Cause::Webhook } else { Cause::Poll }, pull),
            },
        };
        let team = rules.team.unwrap_or_else(|| "default".to_owned());
        let queued = self.active.iter().filter(|number| self.reviews[number].team == team);
        if self.active.len() >= self.policy.max_queue && queued.count() >= self.policy.max_queue {
            return Err(Refusal::Full(format!(
                "team {team} has too many reviews queued; try later"
            )));
        }
        let note = if cause == Cause::Closing { "It is closed." } else { "A review is queued." };
        let number = self.open(team, address, cause, clipped(pull), key, received);
        Ok(receipt(self.reviews.get(&number), note))
    }

    /// The pull request as it was last known to stand at that time. A request allows that commit only.
    fn seen_by(&self, address: &Address, time: Moment) -> Option<Pull> {
        let reviewed =
            self.history(address).find(|it| it.updated <= time && !it.pull.head.is_empty());
        let left_out = self.left_out.get(&pull_key(address)).filter(|(since, _)| *since <= time);
        let sightings = reviewed
            .map(|it| (it.updated, &it.pull))
            .into_iter()
            .chain(left_out.map(|(since, pull)| (*since, pull)));
        sightings.max_by_key(|(at, _)| *at).map(|(_, pull)| pull.clone())
    }

    fn note_left_out(&mut self, address: &Address, pull: Pull) {
        if self.left_out.len() >= MAX_LEFT_OUT {
            self.left_out.clear();
        }
        let key = pull_key(address);
        if self.left_out.get(&key).is_none_or(|(_, known)| known.head != pull.head) {
            self.left_out.insert(key, (self.now, clipped(pull)));
        }
    }

    /// Whether a close would cancel a review, or have findings counted a last time.
    pub(super) fn awaits_close(&self, address: &Address) -> bool {
        let tally = self.history(address).find_map(|it| it.outcome.tally.as_ref());
        self.history(address).find(|it| it.counts()).is_none_or(|last| last.cause != Cause::Closing)
            && (self.history(address).any(Review::is_live)
                || tally.is_some_and(|it| !it.by_reviewer.is_empty()))
    }

    /// A review that has yet to begin will look at the forge, so it serves for later news too.
    pub(super) fn open(
        &mut self,
        team: String,
        address: Address,
        cause: Cause,
        pull: Pull,
        key: Option<String>,
        received: Option<Moment>,
    ) -> u64 {
        let is_comment = matches!(cause, Cause::Comment(_));
        let is_alike = |it: &&Review| if is_comment { it.cause == cause } else { it.counts() };
        let can_serve = |it: &&Review| {
            it.attempts == 0
                && (it.cause == cause || (it.is_automatic() && cause != Cause::Closing))
        };
        let waiting = self.history(&address).find(is_alike).filter(can_serve).map(|it| it.number);
        if let Some(number) = waiting {
            self.update(number, |review| {
                review.pull = pull;
                review.keys.extend(key);
                review.keys.truncate(MAX_KEYS);
            });
            return number;
        }
        // A deferred one has to say that it is over, or to go on at once if the news was stale.
        let is_outdated = |it: &&Review| it.status() == ReviewStatus::Deferred && !is_comment;
        for number in Vec::from_iter(self.history(&address).filter(is_outdated).map(|it| it.number))
        {
            self.wake(number);
        }
        let number = self.reviews.last_key_value().map_or(1, |(last, _)| last + 1);
        self.record(Change::Review(Box::new(Review {
            number,
            id: Uuid::new_v4().to_string(),
            team,
            address,
            pull,
            trace: fleet_telemetry::begin(None).filter(|_| cause != Cause::Closing),
            received,
            cause,
            keys: Vec::from_iter(key),
            outcome: Outcome::of(ReviewStatus::Queued),
            is_announced: false,
            is_shadow: false,
            attempt: None,
            attempts: 0,
            deaths: 0,
            setbacks: 0,
            created: self.now,
            updated: self.now,
        })));
        number
    }
}
