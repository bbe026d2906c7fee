//! A server that is a child process.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use fleet_process::{Ending, Environment, GuardedChild};
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::diagnosis::Diagnosis;
use crate::limits::{CLOSE_TIMEOUT, MAX_MESSAGE_BYTES};

type Pipes = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

/// Dropping it kills the server.
pub(crate) struct Process {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Process {
    /// Starts a server, whose standard error and end go to `diagnosis`.
    pub(crate) fn start(
        (program, args, variables): (&str, &[String], &BTreeMap<String, String>),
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
        let pipes = AsyncRwTransport::new(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
        Ok((Self { stop, task: AbortOnDropHandle::new(task) }, pipes))
    }

    /// Gives a server whose input has closed time to exit, and then stops it.
    pub(crate) async fn end(mut self) {
        if timeout(CLOSE_TIMEOUT, &mut self.task).await.is_err() {
            self.stop.cancel();
            let _ = self.task.await;
        }
    }
}
