//! Measures the review service against its targets.

#![expect(clippy::print_stdout, reason = "the report is this program's output")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    sync::mpsc,
    time::{Duration, Instant},
};

use clap::Parser;
use fleet_testkit::{
    Reply, ScriptedModel, eventually,
    forge::{Service, TestForge},
};
use serde_json::json;
use tempfile::TempDir;

const RULES: &str = "poll_secs = 0\n[[repositories]]\nmatch = '*'";
const SENDERS: usize = 16;

/// Measure one server and two workers on NATS, with an instant model and an imitation of GitHub. Exits with 1 if they miss
/// a target.
#[derive(Parser)]
struct Options {
    /// The `fleet` binary, built for release
    #[arg(long, value_name = "PATH")]
    fleet: PathBuf,
    /// How many pull requests the burst has
    #[arg(long, value_name = "N", default_value_t = 500)]
    pulls: u64,
    /// How many pushes are timed
    #[arg(long, value_name = "N", default_value_t = 20)]
    pushes: usize,
}

/// A repository whose branch `change` alters ten files.
struct Repository(TempDir);

impl Repository {
    fn new() -> Self {
        let repository = Self(TempDir::new().expect("a temporary folder"));
        repository.git("init --initial-branch=main");
        repository.commit(0);
        repository.git("switch --create change");
        repository.commit(1);
        repository
    }

    fn git(&self, arguments: &str) {
        let mut git = Command::new("git");
        git.current_dir(self.0.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(arguments.split(' '));
        assert!(git.output().expect("git starts").status.success(), "git {arguments}");
    }

    fn commit(&self, round: usize) {
        for file in 0..10 {
            let line = |line| {
                format!("step({file}, {line}, {})\n", if line % 20 == 10 { round } else { 0 })
            };
            let text: String = (1..=100).map(line).collect();
            fs::write(self.0.path().join(format!("f{file}.py")), text).expect("it is writable");
        }
        self.git("add --all");
        self.git("commit --message=Change");
    }
}

/// Each reviewer reports the first added line, and the verifier agrees.
fn model() -> ScriptedModel {
    ScriptedModel::start(|request| {
        let prompt = request.prompt();
        let added = prompt.lines().find_map(|row| Some(row.strip_prefix('+')?.split_once('|')?.1));
        match added.filter(|_| request.turn() == 0) {
            None => Reply::text("Done."),
            Some(_) if request.tool_names().contains(&"Verdict") => {
                Reply::tool("Verdict", json!({"confirmed": true, "reason": "Checked."}))
            }
            Some(quote) => {
                let title = format!("Fault{}", quote.replace(|c: char| !c.is_ascii_digit(), ""));
                let finding = json!({"path": "f0.py", "line": 10, "quote": quote, "severity": "high", "title": title, "body": "It fails."});
                Reply::tool("ReportFinding", finding)
            }
        }
    })
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

fn burst(fleet: &Path, pulls: u64) -> bool {
    let (repository, model) = (Repository::new(), model());
    let forge = TestForge::github(repository.0.path());
    let service = Service::start(fleet, &model, &forge, 2, RULES);
    let webhooks: Vec<_> =
        (7..7 + pulls).flat_map(|it| std::iter::repeat_n(forge.webhook(it), 2)).collect();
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
    while done < pulls as usize {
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
    println!(
        "burst: {} webhooks from {SENDERS} senders in {sending:.2?}, acknowledged in a median of {median:.1?} and a p99 of \
         {p99:.1?}; {} reviews, {complete} complete and {posted} posted, in {reviewing:.1?}",
        webhooks.len(),
        statuses.len(),
    );
    p99 < Duration::from_millis(100) && [statuses.len(), complete, posted] == [pulls as usize; 3]
}

/// From sending the webhook until the forge gets the final status, which follows the comments.
fn latency(fleet: &Path, pushes: usize) -> bool {
    let (repository, model) = (Repository::new(), model());
    let (forge, (tell, posted)) = (TestForge::github(repository.0.path()), mpsc::channel());
    let service = Service::start(fleet, &model, &forge, 2, RULES);
    forge.break_with(move |call| {
        (call.json()["state"] == "success").then(|| tell.send(Instant::now()));
        None
    });
    let mut times = Vec::new();
    for round in 0..=pushes {
        repository.commit(round + 2);
        forge.push();
        let (webhook, sent) = (forge.webhook(7), Instant::now());
        service.hear(&webhook);
        let time = posted.recv_timeout(Duration::from_secs(120)).expect("it is posted") - sent;
        let review = service.settle(round + 1);
        assert_eq!(review["findings"]["posted"], 1, "{review:#}");
        times.extend((round > 0).then_some(time));
    }
    let [median, slowest] = [50, 100].map(|percent| percentile(&mut times, percent));
    println!(
        "webhook to posted review: a median of {median:.0?} and at most {slowest:.0?}, over {pushes} pushes of ten files"
    );
    median < Duration::from_secs(1)
}

fn main() -> ExitCode {
    let Options { fleet, pulls, pushes } = Options::parse();
    let fleet = std::path::absolute(fleet).expect("the binary's path");
    if latency(&fleet, pushes) & burst(&fleet, pulls) {
        return ExitCode::SUCCESS;
    }
    println!(
        "MISSED: the targets are a second, a p99 of 100 ms, and one review for each pull request"
    );
    ExitCode::FAILURE
}
