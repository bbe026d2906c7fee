//! Fleet beside a bare HTTP client that sends the same requests, as the history grows.

use std::{ffi::OsStr, fs, path::Path, process::ExitCode};

use anyhow::Result;
use fleet_testkit::API_KEY;

use crate::{
    Measured, Options,
    command::{self, User},
    features::{self, MODULES},
    meter::Cost,
    work::Work,
    workspace::Workspace,
};

/// The first argument that turns this program into the bare client. A URL and a file with a body on each line follow.
pub(crate) const FLAG: &str = "--replay";

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(url: &OsStr, file: &Path) -> Result<ExitCode> {
    let url = format!("{}/v1/messages", url.display());
    let client = fleet_http::client_for(&url)?;
    for body in std::io::BufRead::split(std::io::BufReader::new(fs::File::open(file)?), b'\n') {
        let request = client
            .post(&url)
            .header("x-api-key", API_KEY)
            .header("anthropic-version", "2023-06-01");
        let request = request.header("content-type", "application/json").body(body?);
        request.send().await?.error_for_status()?.bytes().await?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The CPU of Fleet, and of the bare client.
fn both(work: &Work, runs: usize, options: &Options) -> Result<[f64; 2]> {
    let workspace = Workspace::generate(MODULES)?;
    let costs = Cost::medians(runs, || {
        let (fleet, model) = command::run(&options.fleet, work, &workspace)?;
        let user = User::new(&workspace, &model)?;
        let file = user.home.path().join("requests");
        fs::write(
            &file,
            String::from_iter(
                model.calls().iter().map(|call| format!("{}\n", call.request.body())),
            ),
        )?;
        Ok([
            fleet,
            user.run(std::env::current_exe()?, [FLAG, &model.url(), &file.to_string_lossy()])?.1,
        ])
    });
    Ok(costs?.map(|cost| cost.cpu_ms))
}

pub(crate) fn measure(options: &Options) -> Result<Vec<Measured>> {
    let runs = options.runs.get();
    let start = both(&Work::of([]), runs, options)?;
    let each_turn = |work: Work, runs| -> Result<[f64; 2]> {
        let (whole, turns) = (both(&work, runs, options)?, work.turns.len() as f64);
        Ok([0, 1].map(|side| (whole[side] - start[side]) / turns))
    };
    let line = |name: &str, [fleet, floor]: [f64; 2]| {
        format!(
            "{name}: {fleet:.2} ms of CPU a turn, beside {floor:.2} ms; {:.2} ms more",
            fleet - floor
        )
    };
    let (short, long) =
        (each_turn(features::listing(100), runs)?, each_turn(features::listing(1_000), 1)?);
    Ok(vec![
        (line("30 turns of Read and Grep", each_turn(features::reading(30), runs)?), true),
        (line("100 turns of Glob", short), true),
        // Each request holds the whole history, so the floor grows too.
        (line("1,000 turns of Glob", long), long[0] / long[1] <= short[0] / short[1]),
    ])
}
