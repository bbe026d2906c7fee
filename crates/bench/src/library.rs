//! A program that embeds Fleet, and does one job.

use std::{ffi::OsStr, process::ExitCode};

use anyhow::{Context, Result};
use fleet_sdk::{Body, Options, Session, query};
use serde_json::json;

use crate::work::{ALLOWED, Job, MODEL};

/// The first argument that turns this program into that one. The job follows, as JSON.
pub(crate) const FLAG: &str = "--library";

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(job: &OsStr) -> Result<ExitCode> {
    let job: Job = serde_json::from_slice(job.as_encoded_bytes())?;
    let options = Options {
        model: Some(MODEL.into()),
        allowed_tools: ALLOWED.split(',').map(Into::into).collect(),
        session: job.resume.map_or(Session::New, Session::Resume),
        settings: job.hooks.map(|hooks| json!({"hooks": hooks}).to_string()),
        mcp_configs: Vec::from_iter(
            job.mcp_servers.map(|servers| json!({"mcpServers": servers}).to_string()),
        ),
        output_schema: job.schema,
        agent_teams: job.has_team,
        include_partial_messages: job.streams,
        ..Options::default()
    };
    let (mut run, mut result) = (Box::pin(query(job.prompt, options)).await?, None);
    while let Some(message) = run.next_message().await {
        result = matches!(message.body, Body::Result(_)).then_some(message).or(result);
    }
    println!("{}", serde_json::to_string(&result.context("there was no result")?)?);
    Ok(ExitCode::SUCCESS)
}
