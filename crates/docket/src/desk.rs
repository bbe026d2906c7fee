//! Everything that can be asked of the docket. Each question may be repeated without harm.

use std::time::Duration;

use fleet_api::{Receipt, ReviewFilter, Usefulness, UsefulnessFilter};
use fleet_bus::Service;
use fleet_registry::{Refusal, Target};

use crate::{Attempt, Job, Orders, Outcome, Polled, Review, Roll, Sighting, Signal};

/// Takes news of a pull request, and answers once any review for it is stored.
pub const HEAR: Service<Signal, Result<Receipt, Refusal>> = Service::named("v1-docket-hear");

/// Gives a worker its orders, and waits a little if there are none.
pub const ROLL: Service<Roll, Orders> = Service::named("v1-docket-roll");

/// Starts an attempt, unless the review no longer needs one. The caller has its pull request's journal.
pub const BEGIN: Service<Attempt, Option<Job>> = Service::named("v1-docket-begin");

/// Settles which commit is reviewed, before the pull request is told.
pub const ANNOUNCE: Service<(Attempt, Sighting), ()> = Service::named("v1-docket-announce");

/// Ends an attempt.
pub const END: Service<(Attempt, Option<Sighting>, Outcome), ()> = Service::named("v1-docket-end");

/// Says that a poll has ended.
pub const POLLED: Service<Polled, ()> = Service::named("v1-docket-polled");

/// How long a request to this forge, which may create something, must wait.
pub const TURN: Service<(String, bool), Duration> = Service::named("v1-docket-turn");

/// Says that a forge wants to be left alone.
pub const PAUSE: Service<(String, Duration), ()> = Service::named("v1-docket-pause");

/// One review.
pub const FIND: Service<Target, Result<Review, Refusal>> = Service::named("v1-docket-find");

/// A page of reviews, and where the next begins.
pub const LIST: Service<ReviewFilter, (Vec<Review>, Option<u64>)> =
    Service::named("v1-docket-list");

/// How many reviews wait for a worker, and how many have one.
pub const QUEUED: Service<(), (usize, usize)> = Service::named("v1-docket-queued");

/// What came of each reviewer's findings.
pub const USEFULNESS: Service<UsefulnessFilter, Usefulness> =
    Service::named("v1-docket-usefulness");
