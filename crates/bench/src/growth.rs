//! A command's start as stored sessions pile up. The dashboard's benchmark times a server's.

use std::fs;

use anyhow::{Context, Result};

use crate::{
    Measured, Options,
    command::User,
    features::{self, MODULES},
    meter::Cost,
    workspace::Workspace,
};

const SESSIONS: usize = 10_000;

pub(crate) fn start_up(options: &Options) -> Result<Vec<Measured>> {
    let (work, workspace) = (features::reading(0), Workspace::generate(MODULES)?);
    let model = work.model();
    let user = User::new(&workspace, &model)?;
    let (first, _) = user.ask(&options.fleet, &work.job, &[])?;
    let id = first["session_id"].as_str().context("there is no session")?;
    let journals = user.home.path().join(".local/state/fleet/journals");
    let time = || {
        let ask = |more| user.ask(&options.fleet, &work.job, more).map(|(_, cost)| cost);
        Cost::medians(options.runs.get(), || Ok([ask(&[])?, ask(&["--continue"])?]))
            .map(|costs| costs.map(|it| it.cpu_ms))
    };
    let [new_at_first, continued_at_first] = time()?;
    for ending in ["jsonl", "ledger.jsonl"] {
        let text = fs::read_to_string(journals.join(format!("{id}.{ending}")))?;
        for number in 0..SESSIONS {
            let copy = format!("{number:08}{}", &id[8..]);
            fs::write(journals.join(format!("{copy}.{ending}")), text.replace(id, &copy))?;
        }
    }
    let [new, continued] = time()?;
    Ok(vec![
        (
            format!(
                "a new session: {new_at_first:.1} ms of CPU, and {new:.1} ms beside {SESSIONS} others"
            ),
            new <= new_at_first * 1.5,
        ),
        // It has to look at the time of each.
        (
            format!(
                "--continue: {continued_at_first:.1} ms of CPU, and {continued:.1} ms beside {SESSIONS} others"
            ),
            true,
        ),
    ])
}
