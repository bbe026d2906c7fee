//! Looks over a forge for the pull requests that no webhook told of.

use std::sync::Arc;

use fleet_docket::{Poll, Signal, covers, desk};
use fleet_forge::News;
use fleet_telemetry::log;

use crate::{JobError, Shift};

/// One repository that cannot be read hides no other.
pub(crate) async fn run(shift: Arc<Shift>, Poll { server, patterns }: Poll) {
    let warn =
        |error: JobError| log::warn(None, format!("cannot look for missed pull requests: {error}"));
    let (wide, named): (Vec<_>, Vec<_>) =
        patterns.iter().map(|it| it.0.clone()).partition(|it| it.ends_with('*'));
    let mut repositories = named;
    if !wide.is_empty() {
        match shift.forges.repositories(&server).await {
            Ok(all) => repositories.extend(all),
            Err(error) => warn(error.into()),
        }
    }
    repositories.sort();
    repositories.dedup();
    let mut asked = 0;
    for repository in repositories {
        let covering = patterns.iter().filter(|(pattern, _)| covers(pattern, &repository));
        if let Some(since) = covering.map(|(_, since)| (since.0 / 1_000).cast_signed()).min() {
            asked += 1;
            report_on(&shift, &server, &repository, since).await.unwrap_or_else(warn);
        }
    }
    let _ = desk::POLLED.ask(shift.bus(), &(server, asked)).await;
}

/// What a full queue refuses is found again by the next poll.
async fn report_on(
    shift: &Shift,
    server: &str,
    repository: &str,
    since: i64,
) -> Result<(), JobError> {
    for (address, pull) in shift.forges.active_pulls(server, repository, since).await? {
        let _ = desk::HEAR
            .ask(
                shift.bus(),
                &Signal { address, news: News::Changed(pull), key: None, received: None },
            )
            .await?;
    }
    Ok(())
}
