//! One attempt at a review, from its lease to its outcome.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use fleet_api::{FindingCounts, ReviewStatus};
use fleet_bus::{BusError, now};
use fleet_docket::{Attempt, Cause, Job, Outcome, Rules, Sighting, Tally, Wait, desk};
use fleet_forge::{Address, Forge, ForgeError, Pull, State};
use fleet_git::GitError;
use fleet_protocol::Money;
use fleet_pulls::{Audience, Ceiling, DEFAULT_MAX_COMMENTS, PullError, PullReview, Stage};
use fleet_review::{Earlier, FileStatus, Options, Standing, Status};
use fleet_runtime::MAX_DEATHS;
use fleet_telemetry::{metrics, within};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    JobError, Shift,
    diary::Diary,
    lease::Lease,
    purse::Shortage,
    steps::{self, Yield},
    triage::{self, Verdict},
};

/// A forge that is down is tried again after 15 s, and then after twice as long each time: for about four hours in all.
const FIRST_RETRY_MS: u64 = 15_000;
const MAX_SETBACKS: u32 = 10;

const OUTSIDER: &str = "Not reviewed, as its author has no write access. Someone who has can ask for a review by \
    commenting /fleet review. A request counts only if it comes after this notice.";

struct Case<'a> {
    shift: &'a Shift,
    attempt: &'a Attempt,
    job: Job,
    lease: Arc<Lease>,
    /// Changes when there is news of the pull request.
    doubts: watch::Receiver<u64>,
    sighting: Option<Sighting>,
    costs: BTreeMap<String, Money>,
}

pub(crate) async fn run(
    shift: Arc<Shift>,
    number: u64,
    address: Address,
    doubts: watch::Receiver<u64>,
) -> Result<(), BusError> {
    let taking = shift.stop.run_until_cancelled(Lease::take(shift.bus(), &address));
    let Some(lease) = taking.await else { return Ok(()) };
    let (worker, name) = (shift.id.clone(), shift.shop.name.clone());
    let attempt = Attempt { number, token: Uuid::new_v4().to_string(), worker, name };
    let Some(job) = desk::BEGIN.ask(shift.bus(), &attempt).await? else { return Ok(()) };
    let lease = match lease {
        Ok(lease) => Arc::new(lease),
        Err(error) => {
            let outcome = after(&error.into(), job.review.setbacks);
            return desk::END.ask(shift.bus(), &(attempt, None, outcome)).await;
        }
    };
    let mut case = Case {
        shift: &shift,
        attempt: &attempt,
        job,
        lease,
        doubts,
        sighting: None,
        costs: BTreeMap::new(),
    };
    let outcome = within(case.job.review.place(), Box::pin(case.decide())).await;
    let outcome = outcome.unwrap_or_else(|error| after(&error, case.job.review.setbacks));
    if case.job.review.deaths > 0 {
        let salvaged = Box::pin(steps::salvage(&shift, &case.job.review)).await;
        case.costs.extend(salvaged.unwrap_or_default());
    }
    // Once the attempt has ended, no other worker would export what this one dies with.
    fleet_telemetry::flush_briefly().await;
    let outcome = Outcome { costs: case.costs, ..outcome };
    desk::END.ask(shift.bus(), &(attempt.clone(), case.sighting, outcome)).await
}

fn ceiling(rules: Rules) -> Ceiling {
    let usual = Options::default();
    let options = Options {
        model: rules.model.unwrap_or(usual.model),
        effort: rules.effort,
        budget: rules.max_budget_usd.unwrap_or(usual.budget),
        reviewers: rules.reviewers.unwrap_or_default(),
        reviewers_dir: rules.reviewers_dir,
        ..usual
    };
    Ceiling {
        options,
        max_comments: rules.max_comments.unwrap_or(DEFAULT_MAX_COMMENTS),
        fail_on: rules.fail_on,
    }
}

fn tally(findings: &[Earlier], posted: usize) -> Tally {
    let mut tally =
        Tally { all: FindingCounts { posted, ..Default::default() }, ..Tally::default() };
    for finding in findings {
        let count = |counts: &mut FindingCounts| match finding.standing {
            Standing::Open => counts.open += 1,
            Standing::Fixed => counts.fixed += 1,
            Standing::Dismissed => counts.dismissed += 1,
        };
        count(&mut tally.all);
        finding
            .reviewers
            .iter()
            .for_each(|it| count(tally.by_reviewer.entry(it.clone()).or_default()));
    }
    tally
}

/// What has made a review of `then` pointless.
fn overtaken(then: &Pull, now: &Pull) -> Option<PullError> {
    let is_newer = now.head != then.head;
    (!now.is_open).then_some(PullError::Closed).or(is_newer.then_some(PullError::Superseded))
}

/// The outcome of an attempt that ended in an error.
fn after(error: &JobError, setbacks: u32) -> Outcome {
    let backoff = (setbacks < MAX_SETBACKS).then(|| FIRST_RETRY_MS << setbacks);
    let delay = match error {
        JobError::Pull(PullError::Closed) => {
            return Outcome::because(
                ReviewStatus::Cancelled,
                "Review cancelled: the pull request was closed.",
            );
        }
        JobError::Pull(PullError::Superseded) => {
            return Outcome::because(
                ReviewStatus::Superseded,
                "Review cancelled: there is a newer commit.",
            );
        }
        // A rate limit always ends, however many reviews are ahead.
        JobError::Pull(PullError::Forge(ForgeError::Exhausted { minutes })) => {
            Some(minutes * 60_000)
        }
        JobError::Pull(PullError::Forge(error)) => backoff.filter(|_| error.is_passing()),
        JobError::Pull(PullError::Git(GitError::Fetch { .. } | GitError::NotInRemote { .. }))
        | JobError::Bus(BusError::Nats(_) | BusError::Busy(_)) => backoff,
        _ => None,
    };
    let cause = error.to_string();
    let cause = cause.trim_end_matches('.');
    match delay {
        Some(delay) => Outcome {
            wait: Some(Wait::Until(now().after(delay))),
            is_setback: !matches!(
                error,
                JobError::Pull(PullError::Forge(ForgeError::Exhausted { .. }))
            ),
            ..Outcome::because(
                ReviewStatus::Deferred,
                format!("Review deferred, and will be tried again: {cause}."),
            )
        },
        None => Outcome::because(ReviewStatus::Failed, format!("Review failed: {cause}.")),
    }
}

impl Case<'_> {
    /// Tells the pull request of an error. If that fails too, its status stays pending.
    async fn report(&self, stage: &Stage, error: &JobError) -> Outcome {
        let outcome = after(error, self.job.review.setbacks);
        let status = match outcome.status {
            ReviewStatus::Deferred => (State::Pending, "Review deferred."),
            ReviewStatus::Failed => (State::Error, "Review failed."),
            _ => (State::Error, "Review cancelled."),
        };
        let _ = stage.tell(Some(status), outcome.reason.as_deref().unwrap_or_default()).await;
        outcome
    }

    fn stage(&self, forge: &Arc<dyn Forge>, pull: Pull) -> Stage {
        let Job { review, rules, .. } = &self.job;
        let is_shadow =
            review.is_shadow || rules.as_ref().is_some_and(|it| it.shadow == Some(true));
        let audience = if is_shadow { Audience::Shadow } else { Audience::Pull };
        Stage::new(forge.clone(), pull, &self.shift.shop.around, audience, self.lease.clone())
            .named(&review.id)
    }

    async fn decide(&mut self) -> Result<Outcome, JobError> {
        let review = self.job.review.clone();
        let forge = self.shift.forges.open(&review.address.url)?;
        steps::bury_earlier_attempts(self.shift, &review).await?;
        let as_announced = self.stage(&forge, review.pull.clone());
        if review.deaths >= MAX_DEATHS {
            let cause = format!("{MAX_DEATHS} workers died while they ran it");
            if review.is_announced && review.deaths == MAX_DEATHS {
                as_announced.abandon(&cause).await;
            }
            return Ok(Outcome::because(ReviewStatus::Failed, format!("Review failed: {cause}.")));
        }
        if review.cause == Cause::Closing {
            let findings = as_announced.findings().await?;
            let tally = (!findings.is_empty()).then(|| tally(&findings, 0));
            return Ok(Outcome { tally, ..Outcome::of(ReviewStatus::Complete) });
        }
        let pull = triage::look(&*forge, &self.job).await?;
        if review.is_announced
            && let Some(error) = overtaken(&review.pull, &pull)
        {
            return Ok(self.report(&as_announced, &error.into()).await);
        }
        if !pull.is_open {
            return Err(PullError::Closed.into());
        }
        let stage = self.stage(&forge, pull.clone());
        self.sighting = Some(Sighting { pull: pull.clone(), is_shadow: stage.is_shadow() });
        let Some(rules) = self.job.rules.clone() else {
            return Ok(Outcome::because(
                ReviewStatus::Skipped,
                "This repository is no longer reviewed.",
            ));
        };
        let verdict = triage::judge(&*forge, &self.job, &rules, &pull).await?;
        if let Verdict::Unwanted(why) = verdict {
            return Ok(Outcome::because(ReviewStatus::Skipped, why));
        }

        // Only the base branch can say whether anything may be posted, even for an outsider.
        let planned = Box::pin(stage.prepare(&self.shift.shop.around, ceiling(rules))).await;
        let planned = match planned.map_err(|failure| *failure) {
            Ok(planned) => planned,
            Err((_, error)) if matches!(verdict, Verdict::Outsider) => return Err(error.into()),
            Err((stage, error)) => return Ok(self.report(&stage, &error.into()).await),
        };
        let sighting = Sighting { pull: pull.clone(), is_shadow: planned.stage().is_shadow() };
        self.sighting = Some(sighting.clone());
        if let Verdict::Outsider = verdict {
            planned.stage().tell(None, OUTSIDER).await?;
            return Ok(Outcome::because(ReviewStatus::Skipped, OUTSIDER));
        }
        desk::ANNOUNCE.ask(self.shift.bus(), &(self.attempt.clone(), sighting)).await?;
        match Box::pin(self.review(&planned, &*forge, &pull)).await {
            Err(error) => Ok(self.report(planned.stage(), &error).await),
            outcome => outcome,
        }
    }

    async fn review(
        &mut self,
        planned: &PullReview,
        forge: &dyn Forge,
        pull: &Pull,
    ) -> Result<Outcome, JobError> {
        let (shift, review, interrupt) = (self.shift, &self.job.review, CancellationToken::new());
        let (announced, diary) = tokio::join!(planned.announce(), Diary::open(shift.bus(), review));
        let diary = diary?;
        announced?;
        let mut overtaken_by = None;
        let watching = async {
            while overtaken_by.is_none() && self.doubts.changed().await.is_ok() {
                overtaken_by = forge.describe().await.ok().and_then(|now| overtaken(pull, &now));
            }
            interrupt.cancel();
            std::future::pending::<Infallible>().await
        };
        let Yield { mut report, shortage, costs } = tokio::select! {
            done = Box::pin(steps::carry_out(shift, review, planned.plan(), &diary, &interrupt)) => done?,
            never = watching => match never {},
        };
        self.costs = costs;
        if let Some(error) = overtaken_by {
            return Err(error.into());
        }
        if report.status != Status::Complete {
            if shift.stop.is_cancelled() {
                return Ok(Outcome::of(ReviewStatus::Queued));
            } else if let Some(shortage) = shortage {
                return defer(planned.stage(), shortage).await;
            }
        }
        let published = planned.publish(&mut report).await;
        diary.keep(&report).await?;
        report.all_findings().for_each(|finding| metrics::finding_reported(finding.severity));
        let status = match report.status {
            Status::Complete => ReviewStatus::Complete,
            Status::Partial => ReviewStatus::Partial,
            Status::Failed => ReviewStatus::Failed,
        };
        let tally = published?.map(|delivery| tally(&delivery.findings, delivery.posted));
        let missed = report.files.iter().find(|file| file.status == FileStatus::Unreviewed);
        let cause =
            missed.and_then(|file| Some(format!(" {}: {}", file.path, file.reason.as_ref()?)));
        Ok(Outcome {
            tally,
            ..Outcome::because(status, report.headline() + &cause.unwrap_or_default())
        })
    }
}

/// The pull request may be public, so it is not told the figures.
async fn defer(
    stage: &Stage,
    Shortage { scope, reason, needed }: Shortage,
) -> Result<Outcome, JobError> {
    let whose = scope.as_str().split(':').next().unwrap_or_default();
    let why = format!(
        "Review deferred: the {whose}'s budget has no room for it. It goes on by itself when there is."
    );
    stage.tell(Some((State::Pending, "Review deferred until the budget has room.")), &why).await?;
    let outcome = Outcome::because(ReviewStatus::Deferred, format!("Review deferred: {reason}."));
    Ok(Outcome { wait: Some(Wait::Room(needed)), ..outcome })
}

#[test]
fn a_rate_limit_uses_up_none_of_the_tries_that_an_outage_gets() {
    let limited = JobError::Pull(PullError::Forge(ForgeError::Exhausted { minutes: 20 }));
    let outcomes = [limited, JobError::Bus(BusError::Nats("down".into()))].map(|it| after(&it, 0));
    assert_eq!(
        outcomes.map(|it| (it.status, it.is_setback)),
        [(ReviewStatus::Deferred, false), (ReviewStatus::Deferred, true)]
    );
}
