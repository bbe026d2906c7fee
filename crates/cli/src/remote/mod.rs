//! The commands that talk to the fleet at `FLEET_URL`. Each is a thin layer over its HTTP API.

mod admin;
mod commands;
mod logs;
mod reviews;
mod runs;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Context;
pub(crate) use commands::RemoteCommand;
use commands::WithJson;
use fleet_api::Client;
use fleet_sdk::Variables;
use serde::Serialize;

use crate::terminal::{table, write_json_line};

/// A fleet, and how to print what it says.
struct Remote {
    fleet: Client,
    json: bool,
}

pub(crate) async fn run(command: RemoteCommand) -> anyhow::Result<ExitCode> {
    let fleet = Variables::of_process().fleet()?;
    let fleet =
        fleet.context("set FLEET_URL to the fleet's address, which `fleet serve` prints")?;
    let to = |json| Remote { fleet, json };
    match command {
        RemoteCommand::Run(WithJson { command, json }) => return to(json).run(command).await,
        RemoteCommand::Ps(WithJson { command, json }) => to(json).ps(command).await,
        RemoteCommand::Logs(WithJson { command, json }) => to(json).logs(command).await,
        RemoteCommand::Patch(command) => to(false).patch(command).await,
        RemoteCommand::Send(WithJson { command, json }) => to(json).send(command).await,
        RemoteCommand::Cancel(WithJson { command, json }) => to(json).cancel(command).await,
        RemoteCommand::Resume(WithJson { command, json }) => to(json).resume(command).await,
        RemoteCommand::Approve(WithJson { command, json }) => to(json).approve(command).await,
        RemoteCommand::Reviews(WithJson { command, json }) => to(json).reviews(command).await,
        RemoteCommand::Usefulness(WithJson { command, json }) => to(json).usefulness(command).await,
        RemoteCommand::Budget(WithJson { command, json }) => to(json).budget(command).await,
        RemoteCommand::Token(WithJson { command, json }) => to(json).token(command).await,
        RemoteCommand::Pause(WithJson { command, json }) => to(json).pause(command).await,
        RemoteCommand::Workers(WithJson { json, .. }) => to(json).workers().await,
    }
    .map(|()| ExitCode::SUCCESS)
}

impl Remote {
    /// Prints a value for scripts, or its text for people.
    fn show<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
        Ok(if self.json {
            write_json_line(value)
        } else {
            io::stdout().write_all(text(value).as_bytes())
        }?)
    }
}

fn dollars(amount: f64) -> String {
    fleet_api::Dollars::try_from(amount)
        .map_or_else(|_| format!("${amount}"), |it| it.0.to_string())
}

fn time(millis: u64) -> String {
    let instant = jiff::Timestamp::from_millisecond(millis.cast_signed()).unwrap_or_default();
    instant.strftime("%F %T").to_string()
}

/// The query of a URL, with those of these fields that are given.
pub(crate) fn query<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let given = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}
