//! `fleet review`.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{anyhow, ensure};
use fleet_diff::MAX_PATCH_BYTES;
use fleet_review::{
    DEFAULT_BUDGET, DEFAULT_MODEL, DEFAULT_PARALLEL, Options, Plan, Report, Severity, Source,
    Status,
};
use fleet_runtime::{Config, Fleet, Variables};
use fleet_settings::load_review_defaults;
use tokio_util::sync::CancellationToken;

use crate::{
    arguments::{ReviewArguments, ReviewFormat},
    on_signal,
    progress::ProgressTree,
    sandbox_flags::SandboxKind,
    text, write_json_line,
};

const HAS_FINDINGS: u8 = 1;
pub(crate) const BAD_USAGE: u8 = 2;
const INCOMPLETE: u8 = 3;

pub(crate) async fn run(arguments: ReviewArguments) -> anyhow::Result<ExitCode> {
    let source = match (arguments.patch, arguments.base) {
        (Some(file), _) => Source::Patch(
            read_patch(&file)
                .map_err(|cause| anyhow!("cannot read {}: {cause}", file.display()))?,
        ),
        (None, Some(base)) if !arguments.uncommitted => {
            Source::Range { base, head: arguments.head.unwrap_or_else(|| "HEAD".to_owned()) }
        }
        (None, base) => Source::Uncommitted { base },
    };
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
    let budget = arguments.max_budget_usd.or(file.max_budget_usd).unwrap_or(DEFAULT_BUDGET);
    let options = Options {
        model: arguments.model.or(file.model).unwrap_or_else(|| DEFAULT_MODEL.to_owned()),
        effort: arguments.effort.or(file.effort),
        budget,
        reviewers: arguments.reviewers.iter().map(|name| name.trim().to_owned()).collect(),
        reviewers_dir: arguments.reviewers_dir.or(file.reviewers_dir),
        parallel: arguments.parallel.or(file.parallel).unwrap_or(DEFAULT_PARALLEL),
        fresh: arguments.fresh,
    };
    let plan = Plan::new(&source, Some(Path::new(".")), options, &variables.catalog()?)?;
    if let Some(hint) = plan.hint() {
        writeln!(io::stderr(), "fleet: {hint}")?;
    }
    if arguments.dry_run {
        // An empty SARIF log would look like a clean review.
        ensure!(
            arguments.format != ReviewFormat::Sarif,
            "a dry run has no SARIF form; use --format text or json"
        );
        match arguments.format {
            ReviewFormat::Json => write_json_line(&plan.outline())?,
            _ => io::stdout().write_all(text::outline(&plan.outline()).as_bytes())?,
        }
        return Ok(ExitCode::SUCCESS);
    }

    let config = Config::from_variables(variables)?;
    let host = fleet_review::host(&config, sandbox).await?;
    let fleet = Fleet::embedded(&config, &plan.ledger(), host).await?;
    let (tree, interrupt) = (ProgressTree::new(budget), CancellationToken::new());
    let watcher = |progress| tree.update(progress);
    let report = tokio::select! {
        report = fleet_review::review(&plan, &fleet, &config, &watcher, &interrupt) => report,
        never = tree.animate() => match never {},
        never = on_signal(async { interrupt.cancel() })? => match never {},
    };
    tree.finish();
    fleet.shut_down().await;
    let report = report?;
    match arguments.format {
        ReviewFormat::Text => io::stdout().write_all(text::report(&report).as_bytes())?,
        ReviewFormat::Markdown => io::stdout().write_all(report.to_markdown().as_bytes())?,
        ReviewFormat::Json => write_json_line(&report)?,
        ReviewFormat::Sarif => write_json_line(&report.to_sarif())?,
    }
    Ok(exit_code(&report, arguments.fail_on).into())
}

fn read_patch(file: &Path) -> io::Result<Vec<u8>> {
    let from: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut patch = Vec::new();
    from.take(MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut patch)?;
    Ok(patch)
}

fn exit_code(report: &Report, fail_on: Option<Severity>) -> u8 {
    match (report.status, fail_on) {
        (Status::Partial | Status::Failed, _) => INCOMPLETE,
        (Status::Complete, Some(floor))
            if report.all_findings().any(|finding| finding.severity >= floor) =>
        {
            HAS_FINDINGS
        }
        (Status::Complete, _) => 0,
    }
}
