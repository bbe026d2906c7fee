//! `fleet sessions`.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use fleet_review::{counted, visible};
use fleet_sdk::{Body, Variables, sessions};

use crate::{
    arguments::SessionsCommand,
    terminal::{write_block, write_json_line},
};

const SHOWN_PROMPT_CHARS: usize = 50;

pub(crate) async fn run(command: SessionsCommand) -> anyhow::Result<ExitCode> {
    let (state_dir, mut out) = (Variables::of_process().state_dir()?, io::stdout());
    match command {
        SessionsCommand::List { limit, json: true } => {
            write_json_line(&sessions::list(&state_dir, limit).await?)?
        }
        SessionsCommand::List { limit, json: false } => {
            writeln!(
                out,
                "{:36}  {:16}  {:10}  {:>8}  FOLDER AND FIRST PROMPT",
                "ID", "UPDATED (UTC)", "STATUS", "COST"
            )?;
            for sessions::Summary { session_id, updated, cwd, status, cost_usd, first_prompt } in
                sessions::list(&state_dir, limit).await?
            {
                let prompt: String = first_prompt
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .chars()
                    .take(SHOWN_PROMPT_CHARS)
                    .collect();
                let (updated, cost) = (
                    updated.get(..16).unwrap_or_default().replace('T', " "),
                    format!("${cost_usd:.4}"),
                );
                writeln!(
                    out,
                    "{session_id}  {updated}  {status:10}  {cost:>8}  {}",
                    visible(&format!("{}: {prompt}", cwd.display()))
                )?;
            }
        }
        SessionsCommand::Show { id, json } => {
            for message in sessions::show(&state_dir, &id).await? {
                match &message.body {
                    _ if json => write_json_line(&message)?,
                    Body::User { message, .. } => message
                        .content
                        .iter()
                        .try_for_each(|block| write_block("", "user", block))?,
                    Body::Assistant { message, .. } => {
                        write_block("", "assistant", &message.content[0])?
                    }
                    _ => {}
                }
            }
        }
        SessionsCommand::Prune { older_than, dry_run } => {
            let age = Duration::from_hours(24) * older_than;
            let pruned = sessions::prune(&state_dir, age, dry_run).await?;
            pruned.iter().try_for_each(|name| writeln!(out, "{name}"))?;
            writeln!(
                io::stderr(),
                "{} {}.",
                if dry_run { "Would delete" } else { "Deleted" },
                counted(pruned.len(), "item")
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
