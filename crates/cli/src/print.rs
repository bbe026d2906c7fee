//! `fleet -p`: one agent, one result.

use std::{
    io::{self, IsTerminal, Read, Write},
    process::ExitCode,
};

use anyhow::ensure;
use fleet_review::visible;
use fleet_sdk::{Body, MAX_PROMPT_BYTES, Message, Options, Query, System, query};

use crate::{
    arguments::{OutputFormat, PrintArguments},
    on_signal, write_json_line,
};

pub(crate) async fn run(arguments: PrintArguments) -> anyhow::Result<ExitCode> {
    let options = Options {
        model: Some(arguments.model).filter(|model| !model.is_empty()),
        effort: arguments.effort,
        max_turns: arguments.max_turns,
        max_budget_usd: arguments.max_budget_usd,
        allowed_tools: arguments.allowed_tools,
        permission_mode: arguments.permission_mode,
        ..Options::default()
    };
    let query = query(arguments.prompt.map_or_else(prompt_from_stdin, Ok)?, options).await?;
    let interrupter = query.interrupter();
    tokio::select! {
        done = print_messages(query, arguments.output_format, arguments.verbose) => done,
        never = on_signal(interrupter.interrupt())? => match never {},
    }
}

fn prompt_from_stdin() -> anyhow::Result<String> {
    ensure!(!io::stdin().is_terminal(), "give a prompt after -p, or pipe one in");
    let mut bytes = Vec::new();
    io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn print_messages(
    mut query: Query,
    format: OutputFormat,
    verbose: bool,
) -> anyhow::Result<ExitCode> {
    let (mut code, mut all) = (ExitCode::FAILURE, Vec::new());
    while let Some(message) = query.next().await? {
        let is_result = matches!(message.body, Body::Result(_));
        if matches!(&message.body, Body::Result(result) if !result.is_error) {
            code = ExitCode::SUCCESS;
        }
        match format {
            OutputFormat::Text => print_text(&message)?,
            OutputFormat::Json if verbose => all.push(message),
            OutputFormat::Json if !is_result => {}
            OutputFormat::Json | OutputFormat::StreamJson => write_json_line(&message)?,
        }
    }
    if !all.is_empty() {
        write_json_line(&all)?;
    }
    Ok(code)
}

fn print_text(message: &Message) -> io::Result<()> {
    match &message.body {
        Body::Result(result) => {
            let text = result
                .result
                .clone()
                .unwrap_or_else(|| format!("Error: {}", result.errors.join("; ")));
            // A program gets the answer as it is. A terminal would obey the escapes in it.
            let shown = if io::stdout().is_terminal() {
                text.lines().map(visible).collect::<Vec<_>>().join("\n")
            } else {
                text
            };
            writeln!(io::stdout(), "{shown}")
        }
        Body::System(System::ApiRetry { error, retry_delay_ms, .. }) => {
            writeln!(io::stderr(), "fleet: {}; trying again in {retry_delay_ms} ms", visible(error))
        }
        _ => Ok(()),
    }
}
