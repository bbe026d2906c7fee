//! Runs the command of a hook.

use std::future::pending;
use std::io;
use std::path::Path;

use fleet_process::{Ending, Environment, GuardedChild};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::interpreter::Interpreter;
use crate::limits::MAX_HOOK_OUTPUT_BYTES;

/// What a hook's command did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookRun {
    /// `None` if a signal ended it.
    pub exit_code: Option<i32>,
    /// All of its standard output.
    pub stdout: String,
    /// All of its standard error.
    pub stderr: String,
}

/// Runs `command` in `folder`, with `input` as one line on its standard input.
///
/// Too much output is an error, so that a verdict is never read in part. There is no timeout: dropping the
/// future kills the hook. So does its exit, for anything that it left running.
pub async fn run_hook(
    command: &str,
    input: &Value,
    folder: &Path,
    environment: &Environment,
) -> io::Result<HookRun> {
    let mut shell = Interpreter::find(environment).command(command, folder, environment);
    shell.env("CLAUDE_PROJECT_DIR", folder);
    let mut child = GuardedChild::spawn(shell).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot start a shell in {}: {error}", folder.display()),
        )
    })?;
    let (mut input_pipe, output_pipe, error_pipe) = child.take_pipes()?;
    let send = async move {
        // A hook need not read its input.
        let _ = input_pipe.write_all(format!("{input}\n").as_bytes()).await;
        Ok(())
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let streams = async {
        tokio::try_join!(send, collect(output_pipe, &mut stdout), collect(error_pipe, &mut stderr))
            .map(drop)
    };
    let exit_code = match child.run(streams, pending()).await? {
        Ending::Exited { status, .. } => status.code(),
        Ending::Stopped => None,
    };
    Ok(HookRun {
        exit_code,
        stdout: String::from_utf8_lossy(&stdout).into_owned(),
        stderr: String::from_utf8_lossy(&stderr).into_owned(),
    })
}

async fn collect(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    if pipe.take(MAX_HOOK_OUTPUT_BYTES as u64 + 1).read_to_end(bytes).await? > MAX_HOOK_OUTPUT_BYTES
    {
        return Err(io::Error::other(format!(
            "it printed more than {MAX_HOOK_OUTPUT_BYTES} bytes"
        )));
    }
    Ok(())
}
