//! `fleet review`.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{anyhow, ensure};
use fleet_diff::MAX_PATCH_BYTES;
use fleet_forge::Forges;
use fleet_protocol::SandboxOptions;
use fleet_pulls::{Audience, Ceiling, Delivery, PullReview, Surroundings};
use fleet_review::{
    DEFAULT_BUDGET, DEFAULT_MODEL, DEFAULT_PARALLEL, Options, Plan, Report, Source, Status, counted,
};
use fleet_runtime::{Config, Fleet, Variables};
use fleet_settings::load_review_defaults;
use fleet_telemetry::{Span, within};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::{
    arguments::{ReviewArguments, ReviewFormat},
    on_signal,
    progress::ProgressTree,
    sandbox_flags::SandboxKind,
    terminal::{tell, write_json_line},
    text,
};

const HAS_FINDINGS: u8 = 1;
pub(crate) const BAD_USAGE: u8 = 2;
const INCOMPLETE: u8 = 3;

pub(crate) async fn run(arguments: ReviewArguments) -> anyhow::Result<ExitCode> {
    // An empty SARIF log would look like a clean review.
    ensure!(
        !arguments.dry_run || arguments.format != ReviewFormat::Sarif,
        "a dry run has no SARIF form; use --format text or json"
    );
    let variables = Variables::of_process();
    let file = variables
        .fleet_toml()?
        .map(|file| load_review_defaults(&file))
        .transpose()?
        .unwrap_or_default();
    let (is_sandboxed, flags) =
        (arguments.sandbox == SandboxKind::Docker, arguments.sandbox_flags.options());
    ensure!(
        is_sandboxed || flags == Default::default(),
        "the sandbox's options need --sandbox docker"
    );
    let sandbox = is_sandboxed.then(|| flags.over(file.sandbox));
    let options = Options {
        model: arguments.model.clone().or(file.model).unwrap_or_else(|| DEFAULT_MODEL.to_owned()),
        effort: arguments.effort.or(file.effort),
        budget: arguments.max_budget_usd.or(file.max_budget_usd).unwrap_or(DEFAULT_BUDGET),
        reviewers: arguments.reviewers.iter().map(|name| name.trim().to_owned()).collect(),
        reviewers_dir: arguments.reviewers_dir.clone().or(file.reviewers_dir),
        parallel: arguments.parallel.or(file.parallel).unwrap_or(DEFAULT_PARALLEL),
        fresh: arguments.fresh,
    };
    crate::start_tracing();
    let trace = fleet_telemetry::begin(fleet_telemetry::caller(&|name| variables.text(name)));
    let (span, interrupt) = (Span::under(trace, "review"), CancellationToken::new());
    let command = Command { arguments, variables, sandbox, interrupt, span };
    within(command.span.place(), async {
        match &command.arguments.url {
            Some(url) => command.review_pull(url, options).await,
            None => command.review_here(options).await,
        }
    })
    .await
    .inspect_err(|error| command.span.fail("failed", error))
}

struct Command {
    arguments: ReviewArguments,
    variables: Variables,
    sandbox: Option<SandboxOptions>,
    interrupt: CancellationToken,
    span: Span,
}

/// The JSON of a review that was posted.
#[derive(Serialize)]
struct Published<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    pull: Option<&'a Delivery>,
}

impl Command {
    async fn review_here(&self, options: Options) -> anyhow::Result<ExitCode> {
        let ReviewArguments { patch, base, head, uncommitted, .. } = &self.arguments;
        let source = match (patch, base.clone()) {
            (Some(file), _) => Source::Patch(
                read_patch(file)
                    .map_err(|cause| anyhow!("cannot read {}: {cause}", file.display()))?,
            ),
            (None, Some(base)) if !uncommitted => {
                Source::Range { base, head: head.clone().unwrap_or_else(|| "HEAD".to_owned()) }
            }
            (None, base) => Source::Uncommitted { base },
        };
        let plan = Plan::new(&source, Some(Path::new(".")), options, &self.variables.catalog()?)?;
        if let Some(hint) = plan.hint() {
            tell(hint);
        }
        if self.arguments.dry_run {
            return self.print_outline(&plan);
        }
        let report = self.hearing_signals(self.carry_out(&plan)).await?;
        self.print(&report, None)
    }

    async fn review_pull(&self, url: &str, options: Options) -> anyhow::Result<ExitCode> {
        let Self { arguments, variables, .. } = self;
        let forge = Forges::from_variables(&|name| variables.text(name))?.open(url)?;
        let (state_dir, catalog) = (variables.state_dir()?, variables.catalog()?.into());
        let around = Surroundings::open(&state_dir, std::env::vars_os().collect(), catalog)?;
        let audience = match (arguments.shadow, arguments.post) {
            (true, _) => Audience::Shadow,
            (false, true) => Audience::Pull,
            (false, false) => Audience::Caller,
        };
        let ceiling =
            Ceiling { options, max_comments: arguments.max_comments, fail_on: arguments.fail_on };
        let review = Box::pin(PullReview::prepare(forge, &around, ceiling, audience)).await?;
        if arguments.dry_run {
            return self.print_outline(review.plan());
        }
        self.hearing_signals(self.carry_out_and_publish(&review)).await
    }

    async fn carry_out_and_publish(&self, review: &PullReview) -> anyhow::Result<ExitCode> {
        let reviewing = async {
            review.announce().await?;
            self.carry_out(review.plan()).await
        };
        let mut report = match reviewing.await {
            Ok(report) => report,
            Err(error) => {
                review.abandon(&error.to_string()).await;
                return Err(error);
            }
        };
        match review.publish(&mut report).await {
            Ok(delivery) => self.print(&report, delivery.as_ref()),
            Err(error) => {
                review.abandon(&error.to_string()).await;
                self.print(&report, None)?;
                tell(&format!("the review was not posted in full: {error}"));
                Ok(INCOMPLETE.into())
            }
        }
    }

    async fn hearing_signals<T>(
        &self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        tokio::select! {
            done = Box::pin(work) => done,
            never = on_signal(async { self.interrupt.cancel() })? => match never {},
        }
    }

    async fn carry_out(&self, plan: &Plan) -> anyhow::Result<Report> {
        let config = Config::from_variables(self.variables.clone())?;
        let host = fleet_review::host(&config, self.sandbox.clone()).await?;
        let fleet = Fleet::embedded(&config, &plan.ledger(), host).await?;
        let tree = ProgressTree::new(plan.budget());
        let watcher = |progress| tree.update(progress);
        let report = tokio::select! {
            report = fleet_review::review(plan, &fleet, &config, &watcher, &self.interrupt) => report,
            never = tree.animate() => match never {},
        };
        tree.finish();
        fleet.shut_down().await;
        Ok(report?)
    }

    fn print_outline(&self, plan: &Plan) -> anyhow::Result<ExitCode> {
        match self.arguments.format {
            ReviewFormat::Json => write_json_line(&plan.outline())?,
            _ => io::stdout().write_all(text::outline(&plan.outline()).as_bytes())?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print(&self, report: &Report, pull: Option<&Delivery>) -> anyhow::Result<ExitCode> {
        self.span.set("fleet.cost_usd", report.cost.total.dollars());
        if report.status != Status::Complete {
            self.span.fail("incomplete", report.headline());
        }
        match self.arguments.format {
            ReviewFormat::Text => io::stdout().write_all(text::report(report).as_bytes())?,
            ReviewFormat::Markdown => io::stdout().write_all(report.to_markdown().as_bytes())?,
            ReviewFormat::Json => write_json_line(&Published { report, pull })?,
            ReviewFormat::Sarif => write_json_line(&report.to_sarif())?,
        }
        if let Some(Delivery { url, posted, open, fixed, dismissed, shadow, .. }) = pull {
            let place = shadow.as_ref().unwrap_or(url);
            let new = counted(*posted, "new comment");
            tell(&format!("{new} in {place}; {open} open, {fixed} fixed, {dismissed} dismissed"));
        }
        Ok(ExitCode::from(match report.status {
            Status::Partial | Status::Failed => INCOMPLETE,
            Status::Complete if report.reaches(self.arguments.fail_on) => HAS_FINDINGS,
            Status::Complete => 0,
        }))
    }
}

fn read_patch(file: &Path) -> io::Result<Vec<u8>> {
    let from: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut patch = Vec::new();
    from.take(MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut patch)?;
    Ok(patch)
}
