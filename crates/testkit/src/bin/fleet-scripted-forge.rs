//! The imitation of GitHub for tests in other languages. It stops when its input ends.
//!
//! Its arguments are a repository with the branches `main` and `change`, and the pull request's title. It prints one line of
//! JSON: the `variables` that Fleet needs, and the `headers` and `body` of the pull request's webhook.

use std::io::{self, Read, Write};

use anyhow::Context;
use fleet_testkit::forge::{TestForge, WEBHOOK_SECRET, Webhook};
use serde_json::{Value, json};

fn main() -> anyhow::Result<()> {
    let argument =
        |place| std::env::args().nth(place).context("usage: fleet-scripted-forge REPOSITORY TITLE");
    let forge = TestForge::github(argument(1)?.as_ref());
    forge.edit(json!({"title": argument(2)?}));
    let Webhook { headers, body, .. } = forge.webhook(7);
    let mut variables = Value::from_iter(forge.variables.clone());
    variables["GITHUB_WEBHOOK_SECRET"] = WEBHOOK_SECRET.into();
    writeln!(
        io::stdout(),
        "{}",
        json!({"variables": variables, "headers": Value::from_iter(headers), "body": body})
    )?;
    Ok(io::stdin().read_to_end(&mut Vec::new()).map(drop)?)
}
