//! A server that is a program: a child process, or one that a launcher runs elsewhere.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use fleet_process::{Ending, Environment, GuardedChild};
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, DuplexStream};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::diagnosis::Diagnosis;
use crate::limits::{CLOSE_TIMEOUT, MAX_MESSAGE_BYTES};

const PIPE_BYTES: usize = 64 << 10;

type Output = Box<dyn AsyncRead + Send + Unpin>;
type Input = Box<dyn AsyncWrite + Send + Unpin>;
type Pipes = AsyncRwTransport<RoleClient, Output, Input>;

/// A program, its arguments and its variables.
type Program<'a> = (&'a str, &'a [String], &'a BTreeMap<String, String>);

/// Runs servers' programs somewhere other than this machine.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Runs a program to its end on `input` and `output`, or says how it failed. Dropping the future kills it.
    async fn run(
        &self,
        program: (String, Vec<String>, BTreeMap<String, String>),
        input: DuplexStream,
        output: DuplexStream,
        on_errors: &(dyn for<'a> Fn(&'a [u8]) + Sync),
    ) -> Result<(), String>;
}

/// Dropping it kills the server.
pub(crate) struct Process {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Process {
    /// Starts a server, whose standard error and end go to `diagnosis`.
    pub(crate) fn start(
        (program, args, variables): Program<'_>,
        folder: &Path,
        environment: &Environment,
        diagnosis: Arc<Diagnosis>,
    ) -> Result<(Self, Pipes), String> {
        let mut command = environment.clone().with(variables.clone()).command(program);
        command.args(args).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cannot_start = |error| format!("cannot start `{program}`: {error}");
        let mut child = GuardedChild::spawn(command).map_err(cannot_start)?;
        let (input, output, mut errors) = child.take_pipes().map_err(cannot_start)?;

        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        let task = Handle::current().spawn(async move {
            let _ended = diagnosis.ended.drop_guard_ref();
            let read_errors = async {
                let mut chunk = Vec::with_capacity(4_096);
                while errors.read_buf(&mut chunk).await? > 0 {
                    diagnosis.add_stderr(&chunk);
                    chunk.clear();
                }
                Ok(())
            };
            let _ = match child.run(read_errors, stopped).await {
                Ok(Ending::Exited { status, .. }) if !status.success() => {
                    diagnosis.exit.set(status.to_string())
                }
                Ok(Ending::Exited { .. } | Ending::Stopped) => Ok(()),
                Err(error) => diagnosis.exit.set(error.to_string()),
            };
        });
        let pipes = pipes(Box::new(output), Box::new(input));
        Ok((Self { stop, task: AbortOnDropHandle::new(task) }, pipes))
    }

    /// As [`start`](Self::start), through a launcher.
    pub(crate) fn launch(
        (program, args, variables): Program<'_>,
        launcher: Arc<dyn Launcher>,
        diagnosis: Arc<Diagnosis>,
    ) -> (Self, Pipes) {
        let program = (program.to_owned(), args.to_vec(), variables.clone());
        let [(input, its_input), (output, its_output)] = [PIPE_BYTES; 2].map(tokio::io::duplex);
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let task = Handle::current().spawn(async move {
            let _ended = diagnosis.ended.drop_guard_ref();
            let on_errors = |bytes: &[u8]| diagnosis.add_stderr(bytes);
            let life = launcher.run(program, its_input, its_output, &on_errors);
            if let Some(Err(cause)) = stopped.run_until_cancelled(life).await {
                let _ = diagnosis.exit.set(cause);
            }
        });
        (
            Self { stop, task: AbortOnDropHandle::new(task) },
            pipes(Box::new(output), Box::new(input)),
        )
    }

    /// Gives a server whose input has closed time to exit, and then stops it.
    pub(crate) async fn end(mut self) {
        if timeout(CLOSE_TIMEOUT, &mut self.task).await.is_err() {
            self.stop.cancel();
            let _ = self.task.await;
        }
    }
}

fn pipes(output: Output, input: Input) -> Pipes {
    AsyncRwTransport::new(output, input).with_max_line_length(MAX_MESSAGE_BYTES)
}
