//! Running an agent: `fleet -p`, and the stdio protocol of the official Agent SDKs. Both are thin layers over the library.

mod control;
mod flags;
mod initialize;
mod peer;
mod stdio;
mod wire;

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::bail;
pub(crate) use flags::AgentFlags;
use flags::{InputFormat, OutputFormat};
use fleet_sdk::{Body, Controls, Error, Message, Query, System, query};
use tokio_util::sync::CancellationToken;
use wire::Output;

use crate::{
    on_signal,
    terminal::{for_stdout, prompt_from_stdin, tell},
};

pub(crate) async fn run(mut flags: AgentFlags) -> anyhow::Result<ExitCode> {
    if flags.version {
        writeln!(io::stdout(), "{} (Fleet)", env!("CARGO_PKG_VERSION"))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Removed with this guard, however the run ends.
    let scratch = flags.no_session_persistence.then(tempfile::tempdir).transpose()?;
    let (output, state_dir) = (Output::start(), scratch.as_ref().map(tempfile::TempDir::path));
    let done = match flags.input_format {
        InputFormat::StreamJson => {
            Box::pin(stdio::serve(flags.options(state_dir), flags.asks_the_host(), &output)).await
        }
        InputFormat::Text => Box::pin(answer_once(&mut flags, state_dir, &output)).await,
    };
    // An SDK shows its user a result's errors, and not standard error.
    if let Err(error) = &done
        && flags.output_format != OutputFormat::Text
        && (flags.input_format == InputFormat::StreamJson
            || matches!(error.downcast_ref(), Some(Error::UnknownSession(_))))
    {
        output.json(&wire::failure(&error.to_string())).await;
    }
    output.finish().await;
    done
}

async fn answer_once(
    flags: &mut AgentFlags,
    state_dir: Option<&Path>,
    output: &Output,
) -> anyhow::Result<ExitCode> {
    let options = flags.options(state_dir)?;
    let prompt = flags.prompt.take().map_or_else(prompt_from_stdin, Ok)?;
    let query = query(prompt, options).await?;
    let controls = query.controls().clone();
    until_stopped(output, || Some(controls.clone()), print(query, flags, output)).await
}

/// Runs `work`, and aborts the session on a signal or when nobody reads the output any more.
async fn until_stopped(
    output: &Output,
    controls: impl Fn() -> Option<Controls>,
    work: impl Future<Output = anyhow::Result<ExitCode>>,
) -> anyhow::Result<ExitCode> {
    let unstarted = CancellationToken::new();
    let abort = || controls().map_or_else(|| unstarted.cancel(), |controls| controls.abort());
    let abandoned = async {
        output.abandoned().await;
        abort();
        std::future::pending().await
    };
    tokio::select! {
        done = work => done,
        done = abandoned => done,
        () = unstarted.cancelled() => bail!("stopped before the session began"),
        never = on_signal(async { abort() })? => match never {},
    }
}

fn exit_code_after(message: &Message) -> Option<ExitCode> {
    let Body::Result(result) = &message.body else { return None };
    Some(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn print(mut query: Query, flags: &AgentFlags, output: &Output) -> anyhow::Result<ExitCode> {
    let (mut code, mut all) = (ExitCode::FAILURE, Vec::new());
    while let Some(message) = query.next_message().await {
        code = exit_code_after(&message).unwrap_or(code);
        match (flags.output_format, &message.body) {
            (OutputFormat::StreamJson, _) => output.message(&message, None).await,
            (OutputFormat::Json, _) if flags.verbose => all.push(message),
            (OutputFormat::Json, Body::Result(_)) => output.json(&message).await,
            (OutputFormat::Text, Body::Result(result)) => {
                let text = result
                    .result
                    .clone()
                    .unwrap_or_else(|| format!("Error: {}", result.errors.join("; ")));
                output.line(for_stdout(text).into_bytes()).await;
            }
            (_, Body::System(System::Informational { content })) => tell(content),
            (
                OutputFormat::Text,
                Body::System(System::ApiRetry { message, retry_delay_ms, .. }),
            ) => tell(&format!("{message}; trying again in {retry_delay_ms} ms")),
            (
                OutputFormat::Text,
                Body::System(System::PermissionDenied { tool_name, message, .. }),
            ) => tell(&format!("{tool_name} was denied: {message}")),
            _ => {}
        }
    }
    if !all.is_empty() {
        output.json(&all).await;
    }
    Ok(code)
}
