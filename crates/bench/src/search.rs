//! Grep and Glob beside `rg`, in a large tree.

use anyhow::{Result, ensure};

use crate::{
    Measured, Options,
    command::{self, User},
    features::{glob, grep},
    meter::{median, millis},
    work::{Step, Work},
    workspace::Workspace,
};

const FILES: usize = 50_000;

/// A call's time is that from one request to the next, so the whole turn counts against Fleet.
pub(crate) fn measure(options: &Options) -> Result<Vec<Measured>> {
    let workspace = Workspace::generate(FILES)?;
    let compare = |name: &str, step: fn(usize) -> Step, flags: &[&str]| {
        let (mut fleet, mut rg) = (Vec::new(), Vec::new());
        for round in 0..options.runs.get() * 3 {
            let step = step(round * 1_009 % FILES);
            let (_, model) = command::run(&options.fleet, &Work::of([step.clone()]), &workspace)?;
            fleet.push(millis(model.calls()[1].arrived - model.calls()[0].arrived));
            let pattern = step.input["pattern"].as_str().unwrap_or_default();
            let (found, cost) =
                User::new(&workspace, &model)?.run("rg", [flags, &[pattern, "."]].concat())?;
            ensure!(found.contains(&step.evidence), "rg did not find {}", step.evidence);
            rg.push(cost.wall_ms);
        }
        let (fleet, rg) = (median(fleet), median(rg));
        Ok((
            format!("{name} in {FILES} files: {fleet:.0} ms, beside {rg:.0} ms for rg"),
            fleet <= rg,
        ))
    };
    Ok(vec![
        compare("Grep", grep, &["--line-number"])?,
        compare("Glob", glob, &["--files", "--glob"])?,
    ])
}
