//! The review service: a server and two workers on NATS, with an instant model and an imitation of GitHub.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::Result;
use fleet_testkit::{
    eventually,
    forge::{Service, TestForge},
};

use crate::{Measured, Options, reviews::model, workspace::Workspace};

pub(crate) const RULES: &str = "poll_secs = 0\n[[repositories]]\nmatch = '*'";
const FILES: usize = 10;
const SENDERS: usize = 16;
const PULLS: usize = 500;
const PUSHES: usize = 20;

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

pub(crate) fn burst(Options { fleet, .. }: &Options) -> Result<Vec<Measured>> {
    let (repository, model) = (Workspace::changed(FILES)?, model());
    let forge = TestForge::github(repository.root());
    let service = Service::start(fleet, &model, &forge, 2, RULES);
    let webhooks: Vec<_> =
        (7..7 + PULLS as u64).flat_map(|it| std::iter::repeat_n(forge.webhook(it), 2)).collect();
    let (api, began) = (&service.api, Instant::now());
    let mut times: Vec<_> = std::thread::scope(|scope| {
        let send = |first: usize| {
            let share = webhooks.iter().skip(first).step_by(SENDERS);
            scope.spawn(|| {
                Vec::from_iter(share.map(|webhook| {
                    let sent = Instant::now();
                    assert_eq!(webhook.send(api).0, 202);
                    sent.elapsed()
                }))
            })
        };
        let senders: Vec<_> = (0..SENDERS).map(send).collect();
        senders
            .into_iter()
            .flat_map(|sender| sender.join().expect("each is acknowledged"))
            .collect()
    });
    let (sending, mut done) = (began.elapsed(), 0);
    while done < PULLS {
        std::thread::sleep(Duration::from_millis(500));
        let ended = || {
            service
                .statuses()
                .iter()
                .filter(|it| !["queued", "running"].contains(&it.as_str()))
                .count()
        };
        done = eventually("another review ends", || Some(ended()).filter(|ended| *ended > done));
    }
    let (reviewing, statuses) = (began.elapsed(), service.statuses());
    let complete = statuses.iter().filter(|status| *status == "complete").count();
    let posted = forge.calls().iter().filter(|call| call.is_review()).count();
    let [median, p99] = [50, 99].map(|percent| percentile(&mut times, percent));
    let line = format!(
        "{} webhooks from {SENDERS} senders in {sending:.2?}, acknowledged in a median of {median:.1?} and a p99 of \
         {p99:.1?}; {} reviews, {complete} complete and {posted} posted, in {reviewing:.1?}",
        webhooks.len(),
        statuses.len(),
    );
    Ok(vec![(
        line,
        p99 < Duration::from_millis(100) && [statuses.len(), complete, posted] == [PULLS; 3],
    )])
}

/// From sending the webhook until the forge gets the final status, which follows the comments.
pub(crate) fn latency(Options { fleet, .. }: &Options) -> Result<Vec<Measured>> {
    let (repository, model) = (Workspace::changed(FILES)?, model());
    let (forge, (tell, posted)) = (TestForge::github(repository.root()), mpsc::channel());
    let service = Service::start(fleet, &model, &forge, 2, RULES);
    forge.break_with(move |call| {
        (call.json()["state"] == "success").then(|| tell.send(Instant::now()));
        None
    });
    let mut times = Vec::new();
    for round in 0..=PUSHES {
        repository.commit(round + 2)?;
        forge.push();
        let (webhook, sent) = (forge.webhook(7), Instant::now());
        service.hear(&webhook);
        let time = posted.recv_timeout(Duration::from_secs(120)).expect("it is posted") - sent;
        let review = service.settle(round + 1);
        assert_eq!(review["findings"]["posted"], 1, "{review:#}");
        times.extend((round > 0).then_some(time));
    }
    let [median, slowest] = [50, 100].map(|percent| percentile(&mut times, percent));
    let line = format!(
        "webhook to posted review: a median of {median:.0?} and at most {slowest:.0?}, over {PUSHES} pushes of ten files"
    );
    Ok(vec![(line, median < Duration::from_secs(1))])
}
