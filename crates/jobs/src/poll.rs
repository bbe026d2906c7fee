//! Looks over a forge for the pushes, comments and closes that no webhook told of.

use std::{collections::BTreeMap, sync::Arc};

use fleet_bus::now;
use fleet_docket::{Poll, Polled, Signal, covers, desk};
use fleet_forge::{Address, News, Request};
use fleet_protocol::Moment;
use fleet_telemetry::log;

use crate::{JobError, Shift};

/// How far a forge's clock, and its news of a comment, may lag.
const LAG_MS: u64 = 120_000;

struct Round<'a> {
    shift: &'a Shift,
    server: String,
    /// Those that were open, and have not been seen yet.
    missing: Vec<Address>,
    requests: u32,
}

/// One repository that cannot be read hides no other.
pub(crate) async fn run(shift: Arc<Shift>, Poll { server, patterns, open, mut read_until }: Poll) {
    let warn =
        |error: JobError| log::warn(None, format!("cannot look for missed webhooks: {error}"));
    let (wide, mut repositories): (Vec<_>, Vec<_>) =
        patterns.iter().map(|it| it.0.clone()).partition(|it| it.ends_with('*'));
    if !wide.is_empty() {
        match shift.forges.repositories(&server).await {
            Ok(all) => repositories.extend(all),
            Err(error) => warn(error.into()),
        }
    }
    // A repository whose last pull request was closed is not listed.
    repositories.extend(open.iter().map(|pull| pull.repository.clone()));
    let repositories =
        BTreeMap::from_iter(repositories.into_iter().map(|it| (it.to_lowercase(), it)));
    read_until.retain(|name, _| repositories.contains_key(name));
    let mut round = Round { shift: &shift, server, missing: open, requests: 0 };
    for (name, repository) in repositories {
        let covering = patterns.iter().filter(|(pattern, _)| covers(pattern, &repository));
        let Some(since) = covering.map(|(_, since)| *since).min() else { continue };
        let (began, read) = (now(), read_until.get(&name).map_or(since, |read| since.max(*read)));
        match round.report_on(&repository, since, read).await {
            Ok(()) => drop(read_until.insert(name, Moment(began.0.saturating_sub(LAG_MS)))),
            Err(error) => warn(error),
        }
    }
    let Round { server, requests, .. } = round;
    let _ = desk::POLLED.ask(shift.bus(), &Polled { server, requests, read_until }).await;
}

fn second(moment: Moment) -> i64 {
    (moment.0 / 1_000).cast_signed()
}

impl Round<'_> {
    /// Tells of the pull requests that were active `since`, and of the comments that came after those already `read`.
    ///
    /// Comments come last, so that a token that cannot read them still finds every push and close.
    async fn report_on(
        &mut self,
        repository: &str,
        since: Moment,
        read: Moment,
    ) -> Result<(), JobError> {
        self.requests += 1;
        let active =
            self.shift.forges.active_pulls(&self.server, repository, second(since)).await?;
        for (address, pull) in &active {
            self.missing.retain(|other| !other.url.eq_ignore_ascii_case(&address.url));
            self.tell(Signal::of(address.clone(), News::Changed(pull.clone()))).await?;
        }
        self.report_closes(repository).await?;
        for (address, _) in active.iter().filter(|(_, pull)| pull.updated >= second(read)) {
            self.report_comments(address, read).await?;
        }
        Ok(())
    }

    async fn report_closes(&mut self, repository: &str) -> Result<(), JobError> {
        let is_here = |pull: &mut Address| pull.repository.eq_ignore_ascii_case(repository);
        for address in Vec::from_iter(self.missing.extract_if(.., is_here)) {
            self.requests += 1;
            let pull = match self.shift.forges.open(&address.url)?.describe().await {
                // It was deleted.
                Err(error) if error.is_denied() => continue,
                pull => pull?,
            };
            if !pull.is_open {
                self.tell(Signal::of(address, News::Changed(pull))).await?;
            }
        }
        Ok(())
    }

    async fn report_comments(&mut self, address: &Address, since: Moment) -> Result<(), JobError> {
        self.requests += 1;
        for Request { key, by, written } in
            self.shift.forges.requests(address, second(since)).await?
        {
            let written = Some(Moment(written.cast_unsigned() * 1_000));
            let signal = Signal::of(address.clone(), News::Asked(by));
            self.tell(Signal { key: Some(key), written, ..signal }).await?;
        }
        Ok(())
    }

    /// What a full queue refuses is found again by the next poll.
    async fn tell(&self, signal: Signal) -> Result<(), JobError> {
        desk::HEAR.ask(self.shift.bus(), &signal).await?.map(drop).map_err(JobError::Refused)
    }
}
